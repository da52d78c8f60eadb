"""`probe=linear` beside `probe=paper` on one layer of each component of SmolVLM-256M, for node colour."""

import argparse
from time import process_time

import torch
from torch import Tensor

import diagram_probe as dp
from diagram_probe.data_gen import Dataset
from diagram_probe.models.vlm import Vlm
from diagram_probe.probing.max_accuracy import max_accuracy
from diagram_probe.probing.positions import encode, outcomes
from diagram_probe.probing.recipes import LinearRecipe, PaperRecipe

LAYERS = {"vision": 9, "lm_image": 15, "lm_text": 15}
LABELS = ["red", "green", "yellow", "blue", "brown", "orange", "pink", "purple", None]
QUESTION = "What color is node A?"
MESSAGE = f"{QUESTION}\nChoices: {', '.join(map(str, LABELS[:-1]))}.\nAnswer with one of the choices."


def states(model: Vlm, data: Dataset) -> tuple[dict[str, Tensor], Tensor]:
    layers = model.extract([sample.image for sample in data]).layers(model.prompt(QUESTION, MESSAGE), LAYERS)
    kept = {found.component: found.states.clone() for found in layers if LAYERS[found.component] == found.layer}
    return kept, torch.tensor([LABELS.index(sample.label) for sample in data])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--per-class", type=int, default=10)
    parser.add_argument("--layouts", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=1000)
    args = parser.parse_args()
    model = dp.load_model("smolvlm")
    train, y = states(model, dp.make_dataset("node_color", per_class=args.per_class))
    test, labels = states(
        model, dp.make_dataset("node_color", split="test", per_class=args.per_class, layouts=args.layouts)
    )
    for component, layer in reversed(LAYERS.items()):
        for recipe in (LinearRecipe("linear", l2=None), PaperRecipe("paper", epochs=args.epochs, trials=3)):
            start = process_time()
            probe = recipe.fit(train[component], y, per_position=component == "lm_text", seed=0, device="cpu")
            seconds = process_time() - start
            subsets = zip(test[component].chunk(args.layouts), labels.chunk(args.layouts), strict=True)
            best = max_accuracy(
                [
                    (
                        outcomes(encode(probe.logits(x).numpy(), labels=int(y.max())), truth.numpy()).correct,
                        truth.numpy(),
                    )
                    for x, truth in subsets
                ]
            )
            found = best.cross_fitted
            print(
                f"{component} {layer}, {recipe.name}: max_acc {found.value:.1%} ({found.low:.1%} to {found.high:.1%}), "
                f"paper_max_acc {best.paper:.1%}, {seconds:.2f} s of CPU",
                flush=True,
            )


if __name__ == "__main__":
    main()
