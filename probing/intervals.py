"""95% intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

RESAMPLES = 1000
UPPER_TAIL = 0.975

Shares = NDArray[np.bool_] | NDArray[np.floating]
"""For each image, whether it is right, or how much of it is."""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def columns(self, name: str, *, headline: bool = False) -> dict[str, float]:
        """As a table holds it. The interval of a table's headline score has no prefix."""
        prefix = "" if headline else f"{name}_"
        return {name: self.value, f"{prefix}ci_low": self.low, f"{prefix}ci_high": self.high}


def wilson(share: float, count: float) -> Estimate:
    """Wilson's score interval, which keeps a width at 0% and 100%. `count` may be an effective size."""
    spread = float(ndtri(UPPER_TAIL)) ** 2 / count
    half_width = np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = ((share + spread / 2 + sign * half_width) / (1 + spread) for sign in (-1, 1))
    return Estimate(share, float(np.clip(low, 0, share)), float(np.clip(high, share, 1)))


def proportion(correct: Shares) -> Estimate:
    return wilson(float(correct.mean()), len(correct))


def mean(values: NDArray[np.floating]) -> Estimate:
    """With Student's t-interval."""
    centre = float(values.mean())
    half_width = float(stdtrit(len(values) - 1, UPPER_TAIL) * values.std(ddof=1) / np.sqrt(len(values)))
    return Estimate(centre, centre - half_width, centre + half_width)


def t_interval(shares: NDArray[np.floating]) -> Estimate:
    found = mean(shares)
    return Estimate(found.value, max(found.low, 0.0), min(found.high, 1.0))


def ratio_of_sums(parts: NDArray[np.floating], wholes: NDArray[np.floating]) -> Estimate:
    """By the delta method. Unlike a mean of ratios, it is not ruled by the smallest wholes."""
    ratio = float(parts.sum() / wholes.sum())
    error = mean((parts - ratio * wholes) / wholes.mean())
    return Estimate(ratio, ratio + error.low - error.value, ratio + error.high - error.value)


def paired_difference(first: Shares, second: Shares, *, seed: int = 0) -> Estimate:
    """The accuracy of `first` less that of `second` on the same images, by a paired bootstrap.

    Half an image is added to each kind of disagreement, so that a few images that all happen to agree
    do not give an interval of no width.
    """
    count, gains = len(first), first.astype(np.float64) - second
    wins, losses = float(gains[gains > 0].sum()), float(-gains[gains < 0].sum())
    cells = np.array([wins + 0.5, losses + 0.5, max(count - wins - losses, 0)])  # shares can round past it
    draws = np.random.default_rng(seed).multinomial(count, cells / cells.sum(), 10 * RESAMPLES)
    low, high = np.quantile((draws[:, 0] - draws[:, 1]) / count, [1 - UPPER_TAIL, UPPER_TAIL])
    value = (wins - losses) / count
    return Estimate(value, min(float(low), value), max(float(high), value))
