"""Linear probes on the mean states at known places."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import pad

from ..data_gen.aspects.aspect import Aspect
from ..data_gen.aspects.question import Question
from ..data_gen.dataset import DrawnSample
from ..data_gen.places import probe_places
from ..errors import UsageError
from .annotations import Annotations
from .linear import fit_probe
from .probe import Probe, image_chunks
from .recipes import Recipe
from .solvers.minibatch import checked_states


@dataclass(frozen=True)
class PooledProbe:
    """One linear classifier per place, on its slots' mean states side by side. Unused slots hold zeros."""

    weight: Float[Tensor, "places classes most_slots width"]
    bias: Float[Tensor, "places classes"]
    mean: Float[Tensor, "places most_slots width"]
    l2: Float[Tensor, " places"]
    slots: Float[Tensor, " places"]

    @torch.no_grad()
    def logits(self, x: Any, places: Sequence[Any]) -> Float[Tensor, "images places classes"]:
        _, most_slots, width = self.mean.shape
        pooled = _pool(checked_states(x, width), places, None)
        expected, found = self.slots.int().tolist(), [means.shape[1] for means in pooled]
        if found != expected:
            raise UsageError(f"the places must have {expected} slots, as in training, got {found}")
        padded = torch.stack([_padded(means, most_slots) for means in pooled], 1)
        return Probe(self.weight.flatten(2), self.bias, self.mean.flatten(1), self.l2).logits(padded.flatten(2))


@torch.no_grad()
def fit_pooled(
    x: Any, y: Any, places: Sequence[Any], *, l2: float | None = None, seed: int = 0, device: str | None = None
) -> PooledProbe:
    """Fit one linear probe per place on `x`, (images, positions, width), and classes `y`, (images,).

    Each place is a boolean array, (images, slots, positions), and each slot must hold a position in every image.
    `l2` and `seed` are as in `fit_probe`.
    """
    x = checked_states(x)
    pooled = _pool(x, places, device)
    probes = [fit_probe(means.flatten(1), y, l2=l2, seed=seed) for means in pooled]
    slots, width = [means.shape[1] for means in pooled], x.shape[2]
    return PooledProbe(
        weight=torch.cat([_padded(probe.weight.unflatten(-1, (-1, width)), max(slots)) for probe in probes]),
        bias=torch.cat([probe.bias for probe in probes]),
        mean=torch.cat([_padded(probe.mean.unflatten(-1, (-1, width)), max(slots)) for probe in probes]),
        l2=torch.cat([probe.l2 for probe in probes]),
        slots=torch.tensor(slots, dtype=torch.float32),
    )


def checked_masks(masks: Any, x: Tensor, name: str) -> Bool[Tensor, "images slots positions"]:
    checked = torch.as_tensor(masks)
    if checked.dtype != torch.bool or checked.ndim != 3 or checked.shape[::2] != x.shape[:2] or not checked.numel():
        raise UsageError(
            f"{name} must be boolean and ({len(x)}, any, {x.shape[1]}), got {checked.dtype} and {tuple(checked.shape)}"
        )
    return checked


def mean_states(
    x: Float[Tensor, "images positions width"], masks: Bool[Tensor, "images slots positions"], device: str | None
) -> Float[Tensor, "images slots width"]:
    """In one pass, in float32. The result for an empty mask is finite and means nothing."""
    # Sums are taken from one row, so that a constant feature stays exactly constant. Standardising would magnify
    # its rounding error, which gives away the size of the mask.
    origin = x[0, 0].to(device or x.device, torch.float32)
    means = origin.new_empty(*masks.shape[:2], len(origin))
    for images in image_chunks(len(x), x[0].numel(), origin.device):
        weights = masks[images].to(origin.device, torch.float32)
        shifted = x[images].to(origin.device, torch.float32, copy=True).sub_(origin)
        means[images] = weights @ shifted / weights.sum(2, keepdim=True).clamp_min(1)
    return means.add_(origin)


def _pool(x: Tensor, places: Sequence[Any], device: str | None) -> Sequence[Float[Tensor, "images slots width"]]:
    masks = [checked_masks(place, x, f"place {index}") for index, place in enumerate(places)]
    if not masks:
        raise UsageError("places must hold at least one place, got none")
    for index, place in enumerate(masks):
        # Any stand-in for the missing mean would tell the probe that the place is missing.
        if empty := (~place.any(2)).nonzero().tolist():
            raise UsageError(f"slot {empty[0][1]} of place {index} holds no position in image {empty[0][0]}")
    return torch.split(mean_states(x, torch.cat(masks, 1), device), [place.shape[1] for place in masks], 1)


def _padded(values: Float[Tensor, "... slots width"], slots: int) -> Tensor:
    return pad(values, (0, 0, 0, slots - values.shape[-2]))


@dataclass(frozen=True)
class PooledRecipe(Recipe):
    scores_positions, needs_control, is_told_places = False, True, True
    learns_absent = False  # ⊥ diagrams lack the places

    def why_not(self, question: Question) -> str | None:
        if isinstance(question, Aspect) and len(question.target_nodes) in (1, 2):
            return None
        return "the question names no one node or pair of nodes to pool at"

    def places(self, known: Annotations) -> list[str]:
        return list(known.once(_place_masks))

    def train(self, states: Tensor, known: Annotations, *, seed: int, device: str) -> PooledProbe:
        return fit_pooled(states, known.classes, list(known.once(_place_masks).values()), seed=seed, device=device)

    def predict(self, probe: PooledProbe, states: Tensor, known: Annotations) -> Tensor:
        return probe.logits(states, list(known.once(_place_masks).values()))

    def restore(self, tensors: dict[str, Tensor]) -> PooledProbe:
        return PooledProbe(**tensors)


def _place_masks(known: Annotations) -> dict[str, np.ndarray]:
    assert known.grid
    found = [probe_places(sample, *known.grid) for sample in known.data if isinstance(sample, DrawnSample)]
    return {place: np.array([masks[place] for masks in found]) for place in found[0]}
