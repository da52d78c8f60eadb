"""Attention knockout: some text positions cannot attend to an image region, over a window of blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import torch
from jaxtyping import Float
from torch import Tensor

from ..errors import UsageError
from ..models.adapter import Patches
from ..models.answers.wordings import Choices
from ..models.prompts import Prompt
from ..models.reruns.choices import comparable, reader_for
from ..models.reruns.recording import Blocking, Recording
from ..models.vlm import Vlm
from .masks import Mask, checked_mask, count_images, with_lead_in


@dataclass(frozen=True)
class KnockoutLogits:
    clean: Float[Tensor, "images choices"]
    blocked: Float[Tensor, "images sources regions windows choices"]
    choice_mass: Float[Tensor, " images"]
    """The probability that the tokens which are read hold in the clean pass."""


@torch.no_grad()
def knock_out(
    model: Vlm,
    prompt: Prompt,
    choices: Choices,
    streams: Sequence[Patches],
    sources: Sequence[Mask],
    regions: Sequence[Mask],
    windows: Sequence[range],
    *,
    max_new_tokens: int = 32,
    advance: Callable[[int], None] = lambda images: None,
) -> KnockoutLogits:
    """The choices' logits with attention from each source to each region masked in each window of blocks.

    Each image is read after its own lead-in, which counts as part of the answer position.
    A source is (prompt.length,), such as `prompt.question_mask`, `prompt.answer_mask` or `~prompt.image_mask`.
    A region is (images, image tokens) in raster order. `advance` is told the number of images just finished.
    """
    depth, images = model.adapter.depth("lm_text"), count_images(model, streams)
    for window in windows:
        if not window or min(window) < 0 or max(window) >= depth:
            raise UsageError(f"a window must hold some of this model's language blocks, 0 to {depth - 1}, got {window}")
    wordings = comparable(model, prompt, choices)
    queries = [checked_mask("a source", source, prompt.length) for source in sources]
    for source in queries:
        if inside := (source & prompt.image_mask).nonzero()[:, 0].tolist():
            raise UsageError(f"a source must be text, but position {inside[0]} is an image token")
    keys = [checked_mask("a region", region, images, model.adapter.token_grid.size) for region in regions]
    found = KnockoutLogits(
        clean=torch.empty(images, len(choices)),
        blocked=torch.empty(images, len(sources), len(regions), len(windows), len(choices)),
        choice_mass=torch.empty(images),
    )

    def knock_out_image(image: int) -> None:
        inputs = [stream[image : image + 1] for stream in streams]
        reader = reader_for(model, wordings, inputs, max_new_tokens)
        clean = Recording(model, reader, inputs)
        blockings = (
            Blocking(window, with_lead_in(source, reader.prompt), reader.prompt.at_image_tokens(region[image]))
            for source, region, window in product(queries, keys, windows)
        )
        found.clean[image], found.choice_mass[image] = clean.logits, clean.choice_mass
        found.blocked[image] = clean.rerun([*map(clean.with_blocking, blockings)]).view_as(found.blocked[image])

    for image in range(images):
        knock_out_image(image)
        advance(1)
    return found
