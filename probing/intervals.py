"""95% intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

RESAMPLES = 1000
UPPER_TAIL = 0.975


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def wilson(share: float, count: float) -> Estimate:
    """Wilson's score interval, which keeps a width at 0% and 100%. `count` may be an effective size."""
    spread = float(ndtri(UPPER_TAIL)) ** 2 / count
    half_width = np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = ((share + spread / 2 + sign * half_width) / (1 + spread) for sign in (-1, 1))
    return Estimate(share, float(np.clip(low, 0, share)), float(np.clip(high, share, 1)))


def proportion(correct: NDArray[np.bool_]) -> Estimate:
    return wilson(float(correct.mean()), len(correct))


def t_interval(shares: NDArray[np.floating]) -> Estimate:
    mean = float(shares.mean())
    half_width = float(stdtrit(len(shares) - 1, UPPER_TAIL) * shares.std(ddof=1) / np.sqrt(len(shares)))
    return Estimate(mean, max(mean - half_width, 0.0), min(mean + half_width, 1.0))


def paired_difference(first: NDArray[np.bool_], second: NDArray[np.bool_], *, seed: int = 0) -> Estimate:
    """The accuracy of `first` less that of `second` on the same images, by a paired bootstrap.

    Half an image is added to each kind of disagreement, so that a few images that all happen to agree
    do not give an interval of no width.
    """
    count = len(first)
    wins, losses = int((first & ~second).sum()), int((~first & second).sum())
    cells = np.array([wins + 0.5, losses + 0.5, count - wins - losses])
    draws = np.random.default_rng(seed).multinomial(count, cells / cells.sum(), 10 * RESAMPLES)
    low, high = np.quantile((draws[:, 0] - draws[:, 1]) / count, [1 - UPPER_TAIL, UPPER_TAIL])
    value = (wins - losses) / count
    return Estimate(value, min(float(low), value), max(float(high), value))
