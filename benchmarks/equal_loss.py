"""`fit_probe` beside scikit-learn on one objective.

scikit-learn is told the loss that we reached, and its final fit stops at the first iteration within `GAP` of it. No
user could stop it so well. The fits of its search end at its default tolerance, which is about as strict as ours on
patches, and looser on text states under weak penalties. So the ratios are low estimates.
"""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from diagram_probe.probing.linear import ACCURACY_PENALTIES
from diagram_probe.probing.probe import Examples, Probe

from .measuring import Check
from .peer_probes import Goal, PeerProbe

GAP = 5e-4
PENALTIES = ACCURACY_PENALTIES


def held_out_images(y: Tensor, seed: int = 0) -> np.ndarray:
    """The validation split of `fit_probe`."""
    return Examples.of(y[:, None], y).held_out(seed).numpy()


def peer_features(x: Tensor) -> np.ndarray:
    return x.to(torch.float32, copy=True, memory_format=torch.contiguous_format).numpy()


class Problem:
    """One probe's states, and its objective in float64, which is independent of both solvers."""

    def __init__(self, x: Float[Tensor, "images positions width"], y: Tensor, ours: Probe, index: int = 0) -> None:
        self.x, self.y = x, y
        self._mean = torch.stack([image.double().mean(0) for image in x]).mean(0)
        self._deviation = torch.stack([(image - self._mean).square().mean(0) for image in x]).mean(0).sqrt()
        self._l2 = float(f"{ours.l2[index]:g}")  # as it was before float32 rounded it
        self.loss, self.predictions = self.evaluate(ours, index)
        self.goal = Goal(self._l2, self.loss * (1 + GAP))

    def evaluate(self, probe: Probe, index: int = 0) -> tuple[float, Tensor]:
        return self._evaluate(probe.weight[index], probe.bias[index], probe.mean[index])

    def evaluate_peer(self, probe: PeerProbe) -> tuple[float, Tensor]:
        parts = probe.classifier.coef_ / probe.scaler.scale_, probe.classifier.intercept_, probe.scaler.mean_
        return self._evaluate(*map(torch.from_numpy, parts))

    def _evaluate(self, weight: Tensor, bias: Tensor, mean: Tensor) -> tuple[float, Tensor]:
        weight = weight.double()
        log_probs = torch.empty(*self.x.shape[:2], len(bias), dtype=torch.float64)
        for images in torch.arange(len(self.x)).split(max(1024 // self.x.shape[1], 1)):
            log_probs[images] = ((self.x[images].double() - mean) @ weight.T + bias).log_softmax(-1)
        penalty = self._l2 / 2 * (weight * self._deviation).square().sum()
        return float(penalty - log_probs[range(len(self.y)), :, self.y].mean()), log_probs.argmax(-1)


def agreement(problems: Sequence[Problem], peers: Sequence[PeerProbe]) -> tuple[Check, ...]:
    gaps, differing, regrets = [], [], []
    for problem, peer in zip(problems, peers, strict=True):
        loss, predictions = problem.evaluate_peer(peer)
        gaps.append(abs(loss / problem.loss - 1))
        differing.append((predictions != problem.predictions).float().mean())
        if peer.scores:
            regrets.append(max(peer.scores.values()) - peer.scores[problem.goal.l2])
    checks = [
        Check("largest relative difference in loss", np.max(gaps), 4 * GAP),
        Check("share of predictions that differ", float(np.mean(differing)), 0.03),
    ]
    if regrets:
        regret = float(np.mean(regrets))
        checks.append(Check("validation accuracy that our penalty loses in the peer's search", regret, 0.02))
    return tuple(checks)
