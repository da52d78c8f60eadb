"""The shared probes of `probe=linear` and `probe=paper`, on one layer of each part of SmolVLM-256M, for node colour."""

import argparse
from time import process_time

import torch
from torch import Tensor

import diagram_probe as dp
from diagram_probe.data_gen import Dataset
from diagram_probe.models.vlm import Vlm
from diagram_probe.probing.codes import credit, encode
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
            hits = credit(encode(probe.logits(test[component]).numpy(), labels=int(y.max())), labels.numpy(), absent=0)
            best = hits.reshape(args.layouts, -1, hits.shape[1]).mean(1).max(1).mean()
            print(
                f"{component} {layer}, {recipe.name}: paper_max_acc {best:.1%}, {seconds:.2f} s of CPU",
                flush=True,
            )


if __name__ == "__main__":
    main()
