"""Scoring a layer at its best position, without rewarding the position that was luckiest."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from .contrasts import Classes, class_weights

Scores = Float[np.ndarray, "images positions"]


def second_half(classes: Classes, groups: Classes) -> Bool[np.ndarray, " images"]:
    """Groups take turns, in order of class. Split apart, one's luck would be its relative's bad luck."""
    by_class = np.argsort(classes, kind="stable")
    _, first, group = np.unique(groups[by_class], return_index=True, return_inverse=True)
    turn = first.argsort().argsort()[group] if len(first) > 1 else np.arange(len(classes))
    return np.asarray(turn[by_class.argsort()] % 2 == 1)


class BestPositions:
    """The positions that do best on each half of each test set, to be scored on the other half.

    With `shared`, a position means the same in every test set, as a token does, so they choose together.
    """

    def __init__(
        self,
        scores: Sequence[Scores],
        classes: Sequence[Classes],
        halves: Sequence[Bool[np.ndarray, " images"]],
        *,
        shared: bool,
    ) -> None:
        self._halves = halves
        totals = np.array(
            [
                np.stack([weights * half, weights * ~half]).astype(np.float32) @ own
                for own, weights, half in zip(scores, map(class_weights, classes), halves, strict=True)
            ]
        )
        totals = np.broadcast_to(totals.mean(0), totals.shape) if shared else totals
        best = totals >= totals.max(2, keepdims=True) - 1e-6  # all of them, so that no corner of the image wins ties
        self._picks = (best / best.sum(2, keepdims=True)).astype(np.float32)

    def read(self, scores: Sequence[Scores]) -> Float[np.ndarray, " images"]:
        """Each image's score at the positions that the other half picked, through all the test sets."""
        parts = zip(scores, self._picks, self._halves, strict=True)
        return np.concatenate([np.where(half, *(picks @ own.T)[::-1]) for own, picks, half in parts], dtype=np.float64)
