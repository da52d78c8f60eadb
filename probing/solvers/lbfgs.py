"""Preconditioned L-BFGS for a batch of independent convex problems."""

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
class Slope:
    value: Float[Tensor, " problems"]
    gradient: Point
    precondition: Callable[[Point], Point]
    """Multiplies by an estimate of the inverse Hessian."""


def _dot(a: Point, b: Point) -> Tensor:
    return (a * b).sum((1, 2), keepdim=True)


def minimise(evaluate: Callable[[Point], Slope], start: Point, tolerance: float, active: Tensor) -> Point:
    """Move each `active` problem until a further step promises less than `tolerance` of its value.

    Each problem keeps its own step length, so one evaluation serves them all.
    """
    point, current = start, evaluate(start)
    value, gradient, precondition = current.value[:, None, None], current.gradient, current.precondition
    active = active[:, None, None]
    history = _History(start)
    step, scale = torch.ones_like(start[:, :1, :1]), torch.ones_like(start[:, :1, :1])
    for _ in range(MAX_EVALUATIONS):
        direction = -history.inverse_hessian_times(gradient, precondition, scale)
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
            history.add(moved * useful, gradient_change * useful)
            scale = (curvature / _dot(gradient_change, precondition(gradient_change))).where(useful, scale)
        point = point + moved.where(accepted, 0)
        value, gradient = value + change.where(accepted, 0), trial.gradient.where(accepted, gradient)
        parabola_minimum = (-slope * step / (2 * (change - slope * step))).nan_to_num(0).float()
        step = (step * parabola_minimum.clamp(0.1, 0.5)).where(~accepted, 1)
    raise FloatingPointError(f"the probe did not converge in {MAX_EVALUATIONS} passes: use a larger l2")


class _History:
    """The last steps and the changes of the gradient that they made.

    The usual two loops over them are triangular solves, which take a few large operations in place of many small ones.
    """

    def __init__(self, like: Point) -> None:
        self._steps, self._changes = like.new_zeros(2, len(like), HISTORY, like[0].numel())
        self._products = like.new_zeros(len(like), HISTORY, HISTORY)  # of each step with the changes from it on
        self._added = 0

    def add(self, step: Point, change: Point) -> None:
        """A problem whose step is zero learns nothing."""
        slot, self._added = self._added % HISTORY, self._added + 1
        self._steps[:, slot], self._changes[:, slot] = step.flatten(1), change.flatten(1)
        self._products[:, :, slot] = (change.flatten(1)[:, None] @ self._steps.mT)[:, 0]

    def inverse_hessian_times(self, vector: Point, precondition: Callable[[Point], Point], scale: Tensor) -> Point:
        oldest = self._added % HISTORY
        products = self._products.roll((-oldest, -oldest), (1, 2))
        curvatures = products.diagonal(dim1=1, dim2=2)
        curvatures += curvatures == 0

        def solve(matrix: Tensor, right: Tensor, *, upper: bool) -> Tensor:
            solved: Tensor = torch.linalg.solve_triangular(matrix, right.roll(-oldest, 2), upper=upper, left=False)
            return solved.roll(oldest, 2)

        flat = vector.flatten(1)[:, None]
        shares = solve(products.mT, flat @ self._steps.mT, upper=False)
        flat = (scale * precondition((flat - shares @ self._changes).view_as(vector))).flatten(1)[:, None]
        weights = solve(products, curvatures.roll(oldest, 1)[:, None] * shares - flat @ self._changes.mT, upper=True)
        return torch.baddbmm(flat, weights, self._steps).view_as(vector)
