"""Asking the model about images of which some patches are hidden."""

from collections.abc import Sequence

import torch
from jaxtyping import Bool
from PIL import Image
from torch import Tensor

from ..errors import UsageError
from ..models.adapter import Patches
from ..models.vlm import Vlm
from .masks import Mask, checked_mask
from .mean_patching import mean_patch


def mean_patched_answers(
    model: Vlm,
    images: Sequence[Image.Image],
    question: str,
    mask: Mask,
    *,
    targets: Mask | None = None,
    max_new_tokens: int = 32,
) -> list[str]:
    """As `model.answer`, with the patches in `mask` replaced by the mean of the image's others.

    `mask` is boolean, on the vision grid: (rows, cols) for all images, or (images, rows, cols). It applies to the
    projector's input on every stream. For a control, give the real intervention's mask as `targets`: the mean is
    then taken outside those, so that both conditions write the same vector.
    """
    replaced = _per_image("mask", mask, model, len(images))
    left_out = replaced if targets is None else _per_image("targets", targets, model, len(images))
    if full := left_out.all(1).nonzero()[:, 0].tolist():
        raise UsageError(f"every patch of image {full[0]} is a target, so none is left to take the mean of")

    def read(rows: slice) -> list[Patches]:
        return [mean_patch(stream, replaced[rows], left_out[rows]) for stream in model.projector_inputs(images[rows])]

    batches = model.replies(read, len(images), model.prompt(question), max_new_tokens=max_new_tokens)
    return [text for _, replies in batches for text in replies.texts]


def _per_image(name: str, mask: Mask, model: Vlm, images: int) -> Bool[Tensor, "images patches"]:
    grid, given = model.grid("vision"), torch.asarray(mask, copy=True)
    shape = (grid.rows, grid.cols) if given.ndim == 2 else (images, grid.rows, grid.cols)
    return checked_mask(name, given, *shape).flatten(-2).expand(images, -1)
