"""`patch_from_twins` beside one forward pass per patch in nnsight, on SmolVLM-256M.

The twins differ in node A's colour, and six regions are patched at each language layer. One peer reuses the image
features and runs the language model alone. The other starts from pixels: its passes all cost the same, so it is timed
on a sample of the patches. Run it on an idle machine: `make bench`.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import torch
from nnsight import NNsight
from PIL import Image
from torch import Tensor
from transformers import AutoModelForImageTextToText

import diagram_probe as dp
from diagram_probe.data_gen import REGIONS
from diagram_probe.data_gen.style import COLORS
from diagram_probe.interventions.activation_patching import (
    answer_region,
    image_region,
    patch_from_twins,
    question_region,
)
from diagram_probe.models.prompts import stock_inputs

QUESTION = "What color is node A?"
MESSAGE = f"{QUESTION}\nChoices: {', '.join(COLORS)}.\nAnswer with one of the choices."
IMAGE_REGIONS = ("target_node", "other_nodes", "other_edges", "background")
# In logits. bfloat16 rounds differently in every kernel, so only float32 can show that the results are equal.
TOLERANCE = {"float32": 1e-3, "bfloat16": 1.5}
REQUIRED = 3


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = perf_counter()
    return work(), perf_counter() - start


def recoloured(sample: Any) -> Any:
    nodes = sample.diagram.nodes
    spare = next(color for color in COLORS if color not in {node.color for node in nodes})
    colors = [spare if node.name == "A" else node.color for node in nodes]
    return replace(sample, diagram=sample.diagram.with_nodes("color", colors), label=spare)


class Peer:
    """nnsight on a stock model of its own, with no gradients, no cache, and logits at the last position only."""

    def __init__(self, model: Any) -> None:
        network, self.processor = model.adapter.network, model.processor
        self.stock: Any = AutoModelForImageTextToText.from_pretrained(network.name_or_path, dtype=network.dtype)
        self.traced = NNsight(self.stock.requires_grad_(False))
        spelt = [[f" {color}", f" {color.capitalize()}"] for color in COLORS]
        encode = self.processor.tokenizer.encode
        self.tokens = torch.tensor([[encode(text, add_special_tokens=False)[0] for text in both] for both in spelt])

    def from_pixels(self, image: Image.Image) -> dict[str, Any]:
        inputs = stock_inputs(self.processor, image, MESSAGE).to(dtype=self.stock.dtype)
        return {**inputs, "use_cache": False, "logits_to_keep": 1}

    def from_features(self, image: Image.Image) -> dict[str, Any]:
        inputs = self.from_pixels(image)
        pixels = {name: inputs.pop(name) for name in ("pixel_values", "pixel_attention_mask")}
        return inputs | {"mm_encoder_outputs": {"image": self.stock.get_image_features(**pixels, return_dict=True)}}

    def sweep(self, base: dict[str, Any], twin: dict[str, Any], patches: list[tuple[int, Tensor]]) -> Tensor:
        """One pass for the twin's states, then one for each (layer, positions)."""
        text_model = self.traced.model.text_model
        entries, donors, found = [*text_model.layers, text_model.norm], [], []
        with self.traced.trace(**twin):
            for entry in entries:
                donors.append(entry.input)
        for layer, positions in patches:
            with self.traced.trace(**base):
                entries[layer].input[:, positions] = donors[layer][:, positions]
                found.append(self.traced.lm_head.output[0, -1, self.tokens])
        return torch.stack(found).float().logsumexp(-1)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=2)
    parser.add_argument("--layer-step", type=int, default=1)
    parser.add_argument("--pixel-patches", type=int, default=16, help="how many patches the peer runs from pixels")
    parser.add_argument("--dtype", choices=TOLERANCE, default="float32")
    args = parser.parse_args()
    model = dp.load_model("smolvlm", dtype=args.dtype, device="cpu")
    prompt, grid, peer = model.prompt(QUESTION, MESSAGE), model.grid("lm_image"), Peer(model)
    bases = dp.make_dataset("node_color", split="test", per_class=1, layouts=args.pairs)[:: len(COLORS)]
    images = [sample.image for sample in bases], [recoloured(sample).image for sample in bases]
    maps = np.stack([sample.regions(grid.rows, grid.cols).ravel() for sample in bases])
    regions = [image_region(model, prompt, maps == REGIONS.index(name)) for name in IMAGE_REGIONS]
    regions += [question_region(prompt, args.pairs), answer_region(prompt, args.pairs)]
    regions = [replace(region, patches=None) for region in regions]  # the peers patch language layers only
    layers = range(0, model.adapter.depth("lm_text") + 1, args.layer_step)
    patches = [
        [(layer, torch.as_tensor(region.positions[pair])) for layer in layers for region in regions]
        for pair in range(args.pairs)
    ]
    count = args.pairs * len(patches[0])
    print(f"{args.pairs} pairs × {len(layers)} layers × {len(regions)} regions, {prompt.length} tokens, {args.dtype}")

    (base_streams, twin_streams), encoding = timed(lambda: [model.projector_inputs(side) for side in images])
    features = [(peer.from_features(base), peer.from_features(twin)) for base, twin in zip(*images, strict=True)]
    peer.sweep(*features[0], patches[0][:1])  # nnsight compiles a trace on first use

    logits, ours = timed(
        lambda: patch_from_twins(model, prompt, list(COLORS), base_streams, twin_streams, regions, layers=layers)
    )
    patched = logits.patched[:, 1:].flatten(1, 2)
    print(f"patching moves a logit by up to {(patched - logits.base[:, None]).abs().max():.2f}")
    print(f"{'patch_from_twins, from image features':<42}{ours:7.1f} s")
    print(f"{'patch_from_twins, from pixels':<42}{encoding + ours:7.1f} s")

    def show(name: str, seconds: float, against: float, gap: Tensor) -> None:
        error = float(gap.abs().max())
        print(
            f"{name:<42}{seconds:7.1f} s  {seconds / against:5.1f}× ours (needs {REQUIRED}×)  logits within {error:.1e}"
        )
        if not error <= TOLERANCE[args.dtype]:
            raise SystemExit(f"the results differ by more than {TOLERANCE[args.dtype]}")

    found, theirs = timed(lambda: [peer.sweep(*pair, cells) for pair, cells in zip(features, patches, strict=True)])
    show("nnsight, from image features", theirs, ours, torch.stack(found) - patched)

    sample = np.random.default_rng(0).permutation(len(patches[0]))[: args.pixel_patches]
    base, twin = (peer.from_pixels(side[0]) for side in images)
    sampled, theirs = timed(lambda: peer.sweep(base, twin, [patches[0][cell] for cell in sample]))
    whole = theirs / (len(sample) + 1) * (count + args.pairs)  # each twin takes a pass too
    show(f"nnsight, from pixels (scaled from {len(sample)})", whole, encoding + ours, sampled - patched[0, sample])


if __name__ == "__main__":
    main()
