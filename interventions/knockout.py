"""Attention knockout: some text positions cannot attend to an image region, over a window of blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import torch
from jaxtyping import Float
from torch import Tensor

from ..errors import UsageError
from ..models.adapter import Patches
from ..models.choices import ChoiceReader
from ..models.prompts import Prompt
from ..models.reruns import Blocking, Recording
from ..models.vlm import Vlm
from .masks import Mask, checked_mask, count_images, with_stem


@dataclass(frozen=True)
class KnockoutLogits:
    clean: Float[Tensor, "images choices"]
    blocked: Float[Tensor, "images sources regions windows choices"]


@torch.no_grad()
def knock_out(
    model: Vlm,
    prompt: Prompt,
    choices: Sequence[str],
    streams: Sequence[Patches],
    sources: Sequence[Mask],
    regions: Sequence[Mask],
    windows: Sequence[range],
    *,
    advance: Callable[[int], None] = lambda images: None,
) -> KnockoutLogits:
    """The choices' logits with attention from each source to each region masked in each window of blocks.

    A source is (prompt.length,), such as `prompt.question_mask`, `prompt.answer_mask` or `~prompt.image_mask`.
    A region is (images, image tokens) in raster order. `advance` is told the number of images just finished.
    """
    depth, images = model.adapter.depth("lm_text"), count_images(model, streams)
    for window in windows:
        if not window or min(window) < 0 or max(window) >= depth:
            raise UsageError(f"a window must hold some of this model's language blocks, 0 to {depth - 1}, got {window}")
    reader = ChoiceReader(model, prompt, choices)
    queries = [with_stem(checked_mask("a source", source, prompt.length), reader.prompt) for source in sources]
    for source in queries:
        if inside := (source & reader.prompt.image_mask).nonzero()[:, 0].tolist():
            raise UsageError(f"a source must be text, but position {inside[0]} is an image token")
    size = model.adapter.token_grid.size
    keys = [reader.prompt.at_image_tokens(checked_mask("a region", region, images, size)) for region in regions]
    found = KnockoutLogits(
        clean=torch.empty(images, len(choices)),
        blocked=torch.empty(images, len(sources), len(regions), len(windows), len(choices)),
    )

    def knock_out_image(image: int) -> None:
        clean = Recording(model, reader, [stream[image : image + 1] for stream in streams])
        blockings = (
            Blocking(window, source, region[image]) for source, region, window in product(queries, keys, windows)
        )
        found.clean[image] = clean.logits
        found.blocked[image] = clean.rerun([*map(clean.with_blocking, blockings)]).view_as(found.blocked[image])

    for image in range(images):
        knock_out_image(image)
        advance(1)
    return found
