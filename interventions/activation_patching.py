"""Activation patching: a diagram's pass takes its twin's activations in one region, at one site."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from ..errors import UsageError
from ..models.adapter import Patches
from ..models.answers.wordings import Choices
from ..models.prompts import Prompt
from ..models.reruns.choices import comparable, reader_for
from ..models.reruns.recording import Recording
from ..models.vlm import Vlm
from ..transfer import send
from .masks import Mask, checked_mask, count_images, with_lead_in


@dataclass(frozen=True)
class Region:
    """Where each pair is patched."""

    positions: Mask
    """(pairs, prompt.length), for the language layers."""
    patches: Mask | None = None
    """(pairs, patches) in raster order, for the projector's input. Text has none."""


@dataclass(frozen=True)
class TwinLogits:
    base: Float[Tensor, "pairs choices"]
    twin: Float[Tensor, "pairs choices"]
    patched: Float[Tensor, "pairs sites regions choices"]
    """Site 0 is the projector's input, NaN for a region with no `patches`. Site 1 + i is layer `layers[i]`."""
    choice_mass: Float[Tensor, " pairs"]
    """The probability that the tokens which are read hold in the base image's pass."""


def image_region(model: Vlm, prompt: Prompt, tokens: Mask, patches: Mask | None = None) -> Region:
    """`tokens` is (pairs, image tokens) in raster order. By default `patches` are those that make these tokens."""
    grid, side = model.adapter.token_grid, model.adapter.merge_size()
    chosen = checked_mask("a region's tokens", tokens, len(tokens), grid.size)
    if patches is None:
        patches = chosen.reshape(-1, grid.rows, 1, grid.cols, 1).expand(-1, -1, side, -1, side).flatten(1)
    return Region(prompt.at_image_tokens(chosen), patches)


def question_region(prompt: Prompt, pairs: int) -> Region:
    """The question's tokens."""
    return Region(prompt.question_mask.expand(pairs, -1))


def answer_region(prompt: Prompt, pairs: int) -> Region:
    """The position that predicts the answer."""
    return Region(prompt.answer_mask.expand(pairs, -1))


@torch.no_grad()
def patch_from_twins(
    model: Vlm,
    prompt: Prompt,
    choices: Choices,
    base_streams: Sequence[Patches],
    twin_streams: Sequence[Patches],
    regions: Sequence[Region],
    *,
    layers: Sequence[int] | None = None,
    max_new_tokens: int = 32,
    advance: Callable[[int], None] = lambda pairs: None,
) -> TwinLogits:
    """The choices' logits with each region patched at the projector's input (every stream), and at each layer.

    Both images of a pair are read after the base image's lead-in, which counts as part of the answer position.
    `layers` are language layers, by default all. `advance` is told the number of pairs just finished.
    """
    depth, pairs = model.adapter.depth("lm_text"), count_images(model, base_streams, twin_streams)
    layers = range(depth + 1) if layers is None else layers
    if any(not 0 <= layer <= depth for layer in layers):
        raise UsageError(f"this model's language layers are 0 to {depth}, got {list(layers)}")
    wordings = comparable(model, prompt, choices)
    positions = [checked_mask("a region's positions", region.positions, pairs, prompt.length) for region in regions]
    patches = {
        index: checked_mask("a region's patches", region.patches, pairs, model.adapter.patch_grid.size)
        for index, region in enumerate(regions)
        if region.patches is not None
    }
    found = TwinLogits(
        base=torch.empty(pairs, len(choices)),
        twin=torch.empty(pairs, len(choices)),
        patched=torch.full((pairs, 1 + len(layers), len(regions), len(choices)), torch.nan),
        choice_mass=torch.empty(pairs),
    )

    def patch_pair(pair: int) -> None:
        inputs = [[stream[pair : pair + 1] for stream in streams] for streams in (base_streams, twin_streams)]
        reader = reader_for(model, wordings, inputs[0], max_new_tokens)
        base, twin = (Recording(model, reader, streams) for streams in inputs)
        variants = {(0, index): base.with_streams(_mixed(base, twin, mask[pair])) for index, mask in patches.items()}
        for site, layer in enumerate(layers, 1):
            for index, mask in enumerate(positions):
                variants[site, index] = base.with_states(twin, layer, with_lead_in(mask[pair], reader.prompt))
        found.base[pair], found.twin[pair], found.choice_mass[pair] = base.logits, twin.logits, base.choice_mass
        for cell, logits in zip(variants, base.rerun(list(variants.values())), strict=True):
            found.patched[pair][cell] = logits

    for pair in range(pairs):
        patch_pair(pair)
        advance(1)
    return found


def _mixed(base: Recording, twin: Recording, patches: Tensor) -> list[Patches]:
    streams = zip(base.streams, twin.streams, strict=True)
    return [theirs.where(send(patches, theirs.device)[:, None], ours) for ours, theirs in streams]
