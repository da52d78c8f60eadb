"""Preconditioned L-BFGS for a batch of independent convex problems."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

Point = Float[Tensor, "problems rows cols"]

HISTORY = 12
MAX_EVALUATIONS = 2000
SMALLEST_STEP = 1e-6


@dataclass(frozen=True)
class Evaluation:
    value: Float[Tensor, " problems"]
    gradient: Point
    precondition: Callable[[Point], Point]
    """Multiplies by an estimate of the inverse Hessian."""


def _dot(a: Point, b: Point) -> Tensor:
    return (a * b).sum((1, 2), keepdim=True)


def minimise(evaluate: Callable[[Point], Evaluation], start: Point, tolerance: float, active: Tensor) -> Point:
    """Move each `active` problem until a further step promises less than `tolerance` of its value.

    Each problem keeps its own step length, so one evaluation serves them all.
    """
    point, current = start, evaluate(start)
    value, gradient, precondition = current.value[:, None, None], current.gradient, current.precondition
    active = active[:, None, None]
    history: deque[tuple[Point, Point, Tensor]] = deque(maxlen=HISTORY)
    step, scale = torch.ones_like(start[:, :1, :1]), torch.ones_like(start[:, :1, :1])
    for _ in range(MAX_EVALUATIONS):
        direction = -_inverse_hessian_times(gradient, history, precondition, scale)
        slope = _dot(gradient, direction)
        # A step that keeps shrinking has met the rounding error of the objective.
        active = active & (-slope / 2 > tolerance * value) & (step > SMALLEST_STEP)
        if not active.any():
            return point
        moved = direction * step * active
        trial = evaluate(point + moved)
        change = trial.value[:, None, None] - value
        accepted = active & (change <= 1e-4 * step * slope)

        gradient_change = (trial.gradient - gradient).where(accepted, 0)
        curvature = _dot(moved, gradient_change)
        useful = curvature > 0
        if useful.any():
            precondition = trial.precondition
            history.append((moved, gradient_change, curvature.reciprocal().where(useful, 0)))
            scale = (curvature / _dot(gradient_change, precondition(gradient_change))).where(useful, scale)
        point = point + moved.where(accepted, 0)
        value, gradient = value + change.where(accepted, 0), trial.gradient.where(accepted, gradient)
        parabola_minimum = (-slope * step / (2 * (change - slope * step))).nan_to_num(0).float()
        step = (step * parabola_minimum.clamp(0.1, 0.5)).where(~accepted, 1)
    raise FloatingPointError(f"the probe did not converge in {MAX_EVALUATIONS} passes: use a larger l2")


def _inverse_hessian_times(
    vector: Point,
    history: deque[tuple[Point, Point, Tensor]],
    precondition: Callable[[Point], Point],
    scale: Tensor,
) -> Point:
    shares = []
    for moved, gradient_change, inverse_curvature in reversed(history):
        shares.append(inverse_curvature * _dot(moved, vector))
        vector = vector.addcmul(gradient_change, shares[-1], value=-1)
    vector = scale * precondition(vector)
    for (moved, gradient_change, inverse_curvature), share in zip(history, reversed(shares), strict=True):
        vector = vector.addcmul(moved, share - inverse_curvature * _dot(gradient_change, vector))
    return vector
