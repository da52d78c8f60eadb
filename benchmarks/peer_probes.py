"""The peer's probes: scikit-learn's L-BFGS on standardised float32 features, with none of this project's code."""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import scipy.optimize
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.utils.parallel import Parallel, delayed

MAX_ITERATIONS = 5000


@dataclass(frozen=True)
class Goal:
    """Finish at this penalty, whichever the search prefers, at the first iteration that reaches this loss."""

    l2: float
    loss: float


@dataclass(frozen=True)
class PeerProbe:
    scaler: Any
    classifier: Any
    scores: dict[float, float]
    """Each searched penalty's balanced accuracy on the held-out images."""

    def predict(self, x: np.ndarray) -> np.ndarray:
        """From (images, positions, width) to (images, positions)."""
        rows = self.scaler.transform(x.reshape(-1, x.shape[-1]))
        return np.reshape(self.classifier.predict(rows), x.shape[:2])


def fit(
    x: np.ndarray, y: np.ndarray, held_out: np.ndarray, penalties: Sequence[float], goal: Goal | None = None
) -> PeerProbe:
    """One probe for all positions of `x`, which is overwritten.

    Each fit starts from the nearest earlier one, and ends at scikit-learn's default tolerance or at the goal.
    """
    scaler = StandardScaler(copy=False)
    rows, labels = scaler.fit_transform(x.reshape(-1, x.shape[-1])), y.repeat(x.shape[1])
    classifier = LogisticRegression(max_iter=MAX_ITERATIONS, warm_start=True)
    scores, starts = {}, {}
    if len(penalties) > 1:
        held = held_out.repeat(x.shape[1])
        training, validation, truth = rows[~held], rows[held], labels[held]
        for l2 in penalties:
            classifier.C = 1 / (l2 * len(training))
            right = classifier.fit(training, labels[~held]).predict(validation) == truth
            scores[l2] = float(np.mean([right[truth == label].mean() for label in np.unique(truth)]))
            starts[l2] = classifier.coef_.copy(), classifier.intercept_.copy()
    l2 = goal.l2 if goal else max(penalties, key=lambda l2: scores.get(l2, 0))
    if starts:
        classifier.coef_, classifier.intercept_ = starts[l2]
    classifier.C = 1 / (l2 * len(rows))
    if goal:
        classifier.tol = 0
    with _stopping_at(goal.loss) if goal else nullcontext(), warnings.catch_warnings(action="ignore"):
        classifier.fit(rows, labels)
    scaler.copy = True
    return PeerProbe(scaler, classifier, scores)


def _stopping_at(loss: float) -> AbstractContextManager[Any]:
    def stop(intermediate_result: Any) -> None:
        if intermediate_result.fun <= loss:
            raise StopIteration

    minimize: Any = scipy.optimize.minimize
    return patch("scipy.optimize.minimize", lambda *args, **options: minimize(*args, **options | {"callback": stop}))


def fit_many(
    problems: Iterable[tuple[np.ndarray, Goal | None]],
    y: np.ndarray,
    held_out: np.ndarray,
    penalties: Sequence[float],
    *,
    processes: int,
) -> list[PeerProbe]:
    """Probes too small to gain from threads get a process for each core."""
    task = delayed(partial(fit, y=y, held_out=held_out, penalties=penalties))
    return list(Parallel(processes, max_nbytes=None)(task(x, goal=goal) for x, goal in problems))
