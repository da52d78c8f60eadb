"""Ridge regression on rows that come in groups, one group per image.

One decomposition of the rows serves every penalty and every set of targets. So predictions for images left out of the
fit are exact and cheap, and so are refits on shuffled labels.
"""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from ...transfer import send

RANK_TOLERANCE = 1e-6  # of the largest variance. Below it, float32 gives rounding and no direction
CHUNK_ROWS = 1024  # stay in cache between the two steps that give their leverage


class Ridge:
    """Minimises the mean squared error + l2 × the squared weights, on standardised features. Targets are centred."""

    def __init__(self, x: Float[Tensor, "images rows width"]) -> None:
        flat = x.flatten(0, 1).to(torch.float32, copy=True)
        origin = flat[0].clone()
        centre = flat.sub_(origin).mean(0)  # from one row, so that a constant feature becomes exactly zero
        deviation = torch.linalg.vector_norm(flat.sub_(centre), dim=0) / len(flat) ** 0.5
        if not deviation.isfinite().all():
            raise FloatingPointError("x holds non-finite values")
        scale = deviation.reciprocal().where(deviation > 0, 0)
        flat.mul_(scale)

        self._count, wide = len(flat), len(flat) < flat.shape[1]
        scatters, vectors = torch.linalg.eigh(flat @ flat.T if wide else flat.T @ flat)
        kept = scatters > RANK_TOLERANCE * scatters[-1]
        self._scatters: Tensor = scatters[kept]
        vectors = vectors[:, kept]
        axes = flat.T @ vectors / self._scatters.sqrt() if wide else vectors
        self._rows: Tensor = (flat @ axes).unflatten(0, x.shape[:2])
        self._axes = axes * scale[:, None]
        self.mean = origin + centre

    def _inverses(self, penalties: Sequence[float]) -> Float[Tensor, "penalties axes"]:
        return (self._scatters + self._count * send(penalties, self._scatters.device)[:, None]).reciprocal()

    def fit(
        self, targets: Float[Tensor, "images rows outputs"], penalties: Sequence[float]
    ) -> tuple[Float[Tensor, "penalties outputs width"], Float[Tensor, "penalties images rows outputs"]]:
        """The weights, for states less `mean`, and each image's predictions by the fit on all the other images.

        The predictions lack that fit's intercept, which leans away from the missing image and would hide a weak signal.
        """
        flat, (_, rows, outputs), inverses = self._rows.flatten(0, 1), targets.shape, self._inverses(penalties)
        solutions = inverses[:, None] * (targets.flatten(0, 1).T @ flat)
        fitted = (flat @ solutions.flatten(0, 1).T).unflatten(0, targets.shape[:2]).split(outputs, 2)
        identity, errors = torch.eye(rows, device=targets.device), []
        for inverse, own in zip(inverses, fitted, strict=True):
            leverage = torch.cat([(some * inverse) @ some.mT for some in self._rows.split(max(CHUNK_ROWS // rows, 1))])
            errors.append(torch.linalg.solve_ex(identity - leverage - 1 / self._count, targets - own).result)
        intercepts = -targets.sum(1, keepdim=True) / (self._count - rows)
        return solutions @ self._axes.T, targets - torch.stack(errors) - intercepts

    def explained(
        self,
        rows: Float[Tensor, "images rows"],
        labellings: Float[Tensor, "labellings classes images"],
        penalties: Sequence[float],
    ) -> Float[Tensor, "labellings penalties"]:
        """How far a fit lowers the objective, if the rows marked 1 take their image's targets and the others 0."""
        sums = (rows[:, None] @ self._rows)[:, 0]
        return (labellings @ sums).square_().sum(1) @ self._inverses(penalties).T


def guesses_by_fold(
    x: Float[Tensor, "images rows width"],
    targets: Float[Tensor, "images rows outputs"],
    folds: Int[np.ndarray, " images"],
    penalties: Sequence[float],
) -> Float[Tensor, "penalties images rows outputs"]:
    """As the predictions of `Ridge.fit`, but each image's comes from a fit on the other folds."""
    guesses = targets.new_empty(len(penalties), *targets.shape)
    for fold in np.unique(folds):
        left_out, kept = (send(np.flatnonzero(own), x.device) for own in (folds == fold, folds != fold))
        ridge = Ridge(x[kept])
        weights, _ = ridge.fit(targets[kept] - targets[kept].mean((0, 1)), penalties)
        guesses[:, left_out] = torch.einsum("irw,pow->piro", x[left_out].float() - ridge.mean, weights)
    return guesses
