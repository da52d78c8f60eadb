"""A converged L2 logistic regression."""

from functools import partial
from math import inf
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from ..errors import UsageError
from .probe import Examples, Probe
from .solvers.lbfgs import Point, minimise
from .solvers.logistic import LogisticObjective

LIKELIHOOD_PENALTIES = (1e1, 1e0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
ACCURACY_PENALTIES = LIKELIHOOD_PENALTIES[2:]  # under stronger ones a probe names only the commonest class, ⊥
PATIENCE = 2
TOLERANCE = 1e-5
SEARCH_TOLERANCE = 1e-4

Logits = Float[Tensor, "probes classes images positions"]
OneHot = Float[Tensor, "classes images"]


@torch.no_grad()
def fit_probe(
    x: Any,
    y: Any,
    *,
    l2: float | None = None,
    per_position: bool = False,
    seed: int = 0,
    device: str | None = None,
    tolerance: float = TOLERANCE,
    groups: Any = None,
) -> Probe:
    """Fit a linear probe on `x`, (images, [positions,] width), and integer classes `y`, (images,).

    It minimises the mean cross-entropy + `l2` / 2 × the squared weights on standardised features, until a
    step promises less than `tolerance` of that. Without `l2`, the penalty is chosen on a tenth of the images
    (drawn by `seed`) and the probe is then fitted on all of them. All positions share one probe, unless
    `per_position` gives each its own. `device` does the arithmetic; by default, the one that `x` is on.
    Images with the same value in `groups`, such as copies, are held out together.
    """
    if l2 is not None and not 0 < l2 < inf:
        raise UsageError(f"l2 must be positive, got {l2}")
    examples = Examples.of(x, y, per_position=per_position, device=device, groups=groups)
    objective = LogisticObjective(examples)
    if l2 is None:
        by_accuracy = per_position or objective.positions > 1
        penalties, start = search_penalty(objective, examples.held_out(seed), by_accuracy=by_accuracy)
    else:
        penalties, start = torch.full((len(examples.x),), l2, device=examples.device), objective.prior()
    everything = torch.ones_like(examples.y, dtype=torch.bool)
    evaluate = partial(objective.evaluate, l2=penalties, training=everything)
    return objective.probe(minimise(evaluate, start, tolerance, active=penalties > 0), penalties)


def search_penalty(objective: LogisticObjective, held_out: Tensor, *, by_accuracy: bool) -> tuple[Tensor, Point]:
    """Walk from strong penalties to weak ones, each fit starting from the last."""
    penalties, score_of = (
        (ACCURACY_PENALTIES, balanced_accuracy) if by_accuracy else (LIKELIHOOD_PENALTIES, _log_likelihood)
    )
    patience = len(penalties) if by_accuracy else PATIENCE  # accuracy can lie flat before it rises
    images = held_out.nonzero()[:, 0]
    point = best_point = objective.prior()
    best_score = torch.full((len(point),), -inf, device=point.device)
    best_l2, misses = torch.full_like(best_score, penalties[0]), torch.zeros_like(best_score)
    for penalty in penalties:
        active, l2 = misses < patience, torch.full_like(best_l2, penalty)
        if not active.any():
            break
        point = minimise(partial(objective.evaluate, l2=l2, training=~held_out), point, SEARCH_TOLERANCE, active)
        score = score_of(objective.logits(point, images), objective.one_hot[:, images])
        better = active & (score > best_score)
        best_l2, best_score = l2.where(better, best_l2), score.where(better, best_score)
        best_point = point.where(better[:, None, None], best_point)
        misses = (misses + 1).where(~better, 0)
    return best_l2, best_point


def _log_likelihood(logits: Logits, one_hot: OneHot) -> Tensor:
    return (logits.log_softmax(1).mean(3) * one_hot).sum(1).mean(1)


def balanced_accuracy(logits: Logits, one_hot: OneHot) -> Tensor:
    """Where there are positions, most know little, so the likelihood would choose a probe that never answers."""
    right = (logits.argmax(1) == one_hot.argmax(0)[:, None]).float().mean(2)
    present = one_hot[one_hot.any(1)]
    return (right @ (present / present.sum(1, keepdim=True)).T).mean(1)
