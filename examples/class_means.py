"""A probe that names the class whose mean state is nearest."""

from dataclasses import dataclass

import torch
from torch import Tensor

from diagram_probe import Probe
from diagram_probe.extending import Recipe


@dataclass(frozen=True)
class ClassMeans(Recipe):
    needs_control = True

    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str) -> Probe:
        states = x.cpu().float() if per_position else x.mean(1, keepdim=True, dtype=torch.float32).cpu()
        mean = states.mean(0)
        weight = torch.stack([states[y == label].mean(0) - mean for label in range(int(y.max()) + 1)], dim=1)
        return Probe(weight, bias=-weight.square().sum(2) / 2, mean=mean, l2=torch.full((len(mean),), torch.nan))
