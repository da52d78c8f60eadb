"""Checked inputs for the interventions in the language model."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..errors import UsageError
from ..models.adapter import Patches
from ..models.prompts import Prompt
from ..models.vlm import Vlm

Mask = Tensor | np.ndarray


def checked_mask(name: str, mask: Mask, *shape: int) -> Tensor:
    """As a tensor on the CPU. Broadcasting, or integers taken for a mask, would select the wrong places silently."""
    found = torch.asarray(mask, device="cpu", copy=True)
    if found.dtype != torch.bool or found.shape != shape:
        raise UsageError(f"{name} must be a bool mask of shape {shape}, got {found.dtype} of {tuple(found.shape)}")
    return found


def count_images(model: Vlm, *inputs: Sequence[Patches]) -> int:
    """The number of images, which must be the same in every stream of every set of projector inputs."""
    streams, patches = len(model.adapter.stream_layers()), model.adapter.patch_grid.size
    shapes = [[tuple(stream.shape[:2]) for stream in found] for found in inputs]
    images = shapes[0][0][0] if shapes[0] else 0
    if any(found != [(images, patches)] * streams for found in shapes):
        raise UsageError(
            f"projector inputs must be {streams} stream(s) of equally many images × {patches} patches, got {shapes}"
        )
    return images


def with_lead_in(positions: Tensor, prompt: Prompt) -> Tensor:
    """Extend masks over the lead-in and stem that end `prompt`. They count as part of the answer position."""
    return positions[..., torch.arange(prompt.length).clamp(max=positions.shape[-1] - 1)]
