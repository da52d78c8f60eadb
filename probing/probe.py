"""A fitted linear probe, and the checked data that it is fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from ..errors import UsageError

VALIDATION_STRIDE = 10
CPU_CHUNK_VALUES = 2**21  # stays in cache between a pass's two products
GPU_CHUNK_VALUES = 2**27


def image_chunks(images: int, values_per_image: int, device: torch.device) -> Iterator[slice]:
    step = max((CPU_CHUNK_VALUES if device.type == "cpu" else GPU_CHUNK_VALUES) // values_per_image, 1)
    return (slice(start, min(start + step, images)) for start in range(0, images, step))


def group_folds(labels: np.ndarray, groups: np.ndarray, count: int, seed: int) -> Int[np.ndarray, " images"]:
    """Each image's fold, of at most `count`. A group stays whole, and the groups of each class take turns."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    if len(first) < 2:
        raise UsageError("the training images are all of one group, so none can be held out to validate a probe")
    shuffled = np.random.default_rng(seed).permutation(len(first))
    by_class = shuffled[np.argsort(labels[first][shuffled], kind="stable")]
    return np.asarray((by_class.argsort() % count)[group])


@dataclass(frozen=True)
class Probe:
    """One linear classifier for all positions, or one for each: `(x - mean) @ weight.T + bias`."""

    weight: Float[Tensor, "probes classes width"]
    """On centred states, in their own units."""
    bias: Float[Tensor, "probes classes"]
    """The logits of the mean state."""
    mean: Float[Tensor, "probes width"]
    """Of the training states."""
    l2: Float[Tensor, " probes"]
    """The penalty that was used. NaN if the recipe has none."""

    @torch.no_grad()
    def logits(self, x: Any) -> Tensor:
        """From (images, [positions,] width) to (images, [positions,] classes), in float32."""
        x = torch.as_tensor(x)
        probes, classes, width = self.weight.shape
        if x.ndim < 2 or x.shape[-1] != width or (probes > 1 and x.shape[1:] != (probes, width)):
            expected = f"(images, {probes}, {width})" if probes > 1 else f"(images, [positions,] {width})"
            raise UsageError(f"x must be {expected}, got {tuple(x.shape)}")
        weight, bias, mean = (part.to(x.device) for part in (self.weight, self.bias, self.mean))
        logits = weight.new_empty(*x.shape[:-1], classes)
        for rows in image_chunks(len(x), x.shape[1:].numel(), x.device):
            centred = x[rows].reshape(-1, probes, width).float() - mean
            logits[rows] = ((centred.transpose(0, 1) @ weight.mT).transpose(0, 1) + bias).reshape_as(logits[rows])
        return logits


@dataclass(frozen=True)
class Examples:
    """Training data for a batch of independent probes. `x` stays where it is, in its own precision."""

    x: Float[Tensor, "probes images positions width"]
    y: Int[Tensor, " images"]
    classes: int
    groups: np.ndarray | None = None
    """A number that each image shares with those that are not independent of it, if any are not."""

    @classmethod
    def of(
        cls, x: Any, y: Any, *, per_position: bool = False, device: str | None = None, groups: Any = None
    ) -> "Examples":
        x, y = torch.as_tensor(x).detach(), torch.as_tensor(y)
        if x.ndim < 2 or y.shape != x.shape[:1] or not x.numel():
            raise UsageError(
                f"x must be (images, [positions,] width) and y (images,), got {tuple(x.shape)} and {tuple(y.shape)}"
            )
        if y.is_floating_point() or y.min() < 0 or y.min() == y.max():
            raise UsageError(f"y must hold two or more integer classes from 0 up, got {y.unique()[:10].tolist()}")
        if groups is not None and (groups := np.asarray(groups)).shape != y.shape:
            raise UsageError(f"groups must be (images,), got {groups.shape} for {len(y)} images")
        x = x[:, None] if x.ndim == 2 else x.flatten(1, -2)
        x = x.transpose(0, 1)[:, :, None] if per_position else x[None]
        return cls(x, y.to(device or x.device, torch.int64), int(y.max()) + 1, groups)

    @property
    def device(self) -> torch.device:
        """Where the arithmetic is done."""
        return self.y.device

    def chunks(self, only: Tensor | None = None) -> Iterator[tuple[slice, Float[Tensor, "probes rows width"]]]:
        """The rows of all images, or of those that `only` indexes, a few images at a time."""
        count = len(self.y if only is None else only)
        for images in image_chunks(count, self.x[:, 0].numel(), self.device):
            x = self.x[:, images] if only is None else self.x[:, only[images].to(self.x.device)]
            yield images, x.to(self.device).flatten(1, 2)

    def rows(self, index: Int[Tensor, " rows"]) -> Float[Tensor, "probes rows width"]:
        """A float32 copy of some rows, which are numbered through all images."""
        index, positions = index.to(self.x.device), self.x.shape[2]
        if self.x.is_contiguous():  # several times faster
            picked = self.x.flatten(1, 2).index_select(1, index)
        else:
            picked = self.x[:, index // positions, index % positions]
        return picked.to(self.device).float()

    def held_out(self, seed: int) -> Bool[Tensor, " images"]:
        """A class-stratified tenth of the images. Holding out patches would leak their image's label."""
        labels = self.y.cpu().numpy()
        if self.groups is not None:
            return torch.from_numpy(group_folds(labels, self.groups, VALIDATION_STRIDE, seed) == 0).to(self.device)
        shuffled = np.random.default_rng(seed).permutation(len(labels))
        by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
        mask = np.zeros(len(labels), bool)
        mask[by_class[min(VALIDATION_STRIDE, len(labels)) // 2 :: VALIDATION_STRIDE]] = True
        return torch.from_numpy(mask).to(self.device)
