"""`patch_from_twins` beside one forward pass per patch in nnsight.

The twins differ in node A's colour, and six regions are patched at each language layer. One peer reuses the image
features and runs the language model alone. The other starts from pixels: its passes all cost the same, so it is timed
on a sample of the patches. Both sides use float32, as `twins` does by default.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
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

from .bench import Bench
from .measuring import Check, Result, timed

QUESTION = "What color is node A?"
MESSAGE = f"{QUESTION}\nChoices: {', '.join(COLORS)}.\nAnswer with one of the choices."
IMAGE_REGIONS = ("target_node", "other_nodes", "other_edges", "background")
TOLERANCE = 1e-3
PIXEL_PATCHES = 8


def recoloured(sample: Any) -> Any:
    nodes = sample.diagram.nodes
    spare = next(color for color in COLORS if color not in {node.color for node in nodes})
    colors = [spare if node.name == "A" else node.color for node in nodes]
    return replace(sample, diagram=sample.diagram.with_nodes("color", colors), label=spare)


class Peer:
    """nnsight on a stock model of its own, with no gradients, no cache, and logits at the last position only."""

    def __init__(self, model: Any) -> None:
        from nnsight import NNsight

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
def measure(bench: Bench) -> Iterator[Result]:
    pairs = bench.settings.pairs
    model = dp.load_model(bench.settings.checkpoint, dtype="float32", device="cpu")
    prompt, grid, peer = model.prompt(QUESTION, MESSAGE), model.grid("lm_image"), Peer(model)
    bases = dp.make_dataset("node_color", split="test", per_class=1, layouts=pairs, size=model.image_size[0])[
        :: len(COLORS)
    ]
    images = [sample.image for sample in bases], [recoloured(sample).image for sample in bases]
    maps = np.stack([sample.regions(grid.rows, grid.cols).ravel() for sample in bases])
    regions = [image_region(model, prompt, maps == REGIONS.index(name)) for name in IMAGE_REGIONS]
    regions += [question_region(prompt, pairs), answer_region(prompt, pairs)]
    regions = [replace(region, patches=None) for region in regions]  # the peers patch language layers only
    layers = range(model.adapter.depth("lm_text") + 1)
    patches = [
        [(layer, torch.as_tensor(region.positions[pair])) for layer in layers for region in regions]
        for pair in range(pairs)
    ]

    (base_streams, twin_streams), encoding = timed(lambda: [model.projector_inputs(side) for side in images])
    features = [(peer.from_features(base), peer.from_features(twin)) for base, twin in zip(*images, strict=True)]
    peer.sweep(*features[0], patches[0][:1])  # nnsight compiles a trace on first use

    asked = model, prompt, list(COLORS), base_streams, twin_streams, regions
    # With no reply there is no lead-in, so both sides read the prompt's last position.
    logits, ours = timed(lambda: patch_from_twins(*asked, layers=layers, max_new_tokens=0))
    patched = logits.patched[:, 1:].flatten(1, 2)
    moved = (patched - logits.base[:, None]).abs().max()
    notes = (
        f"{pairs} pairs × {len(layers)} layers × {len(regions)} regions, {prompt.length} tokens, float32",
        f"patching moves a logit by up to {moved:.2f}",
    )

    def result(start: str, seconds: float, peer_seconds: float, gap: Tensor) -> Result:
        check = Check("largest difference in a logit", float(gap.abs().max()), TOLERANCE)
        return Result(
            name=f"Patching from twins, {start}", ours=seconds, peer=peer_seconds, notes=notes, checks=(check,)
        )

    found, theirs = timed(lambda: [peer.sweep(*pair, cells) for pair, cells in zip(features, patches, strict=True)])
    yield result("from image features", ours, theirs, torch.stack(found) - patched)

    sample = np.random.default_rng(0).permutation(len(patches[0]))[:PIXEL_PATCHES]
    base, twin = (peer.from_pixels(side[0]) for side in images)
    sampled, theirs = timed(lambda: peer.sweep(base, twin, [patches[0][cell] for cell in sample]))
    whole = theirs / (len(sample) + 1) * pairs * (len(patches[0]) + 1)  # each twin takes a pass too
    yield result(f"from pixels (peer scaled from {len(sample)})", encoding + ours, whole, sampled - patched[0, sample])
