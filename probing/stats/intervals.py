"""95% intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from .contrasts import Classes, class_weights

RESAMPLES = 10_000
UPPER_TAIL = 0.975
DIGITS = 7  # credit is summed in float32, and chance should read as chance
# Variances as multiples of accuracy × (1 − accuracy), which is one image's. `make validity` checks the coverage.
LAYOUT_VARIANCE = 0.03  # what is assumed of fixed layouts before any is seen: 9 points apart at 50%
ASSUMED_LAYOUTS = 3  # how many seen layouts that assumption is worth
TRAINING_VARIANCE = 0.75  # from drawing the training images anew, times their number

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


def effective_size(weights: NDArray[np.floating]) -> float:
    """How many images of equal weight would give as much precision as these weights, which sum to 1."""
    return float(1 / (weights**2).sum())


def accuracy(credit: Shares, classes: Classes, layouts: Classes | None = None, *, training: float = np.inf) -> Estimate:
    """Accuracy averaged over classes. Its interval allows for new test images, new `layouts` and new `training` images.

    `layouts` numbers each image's fixed layout, if it has one. `training` counts the images that a probe learnt from.
    """
    weights = class_weights(classes)
    value, seen, observed = float(np.clip(weights @ credit, 0, 1).round(DIGITS)), 0, 0.0
    if layouts is not None:
        means = np.bincount(layouts, weights * credit) / np.bincount(layouts, weights)
        seen, observed = len(means), float(((means - value) ** 2).sum() / max(value * (1 - value), 1e-9))
    return wilson(value, equivalent_count(effective_size(weights), seen, training, observed))


def equivalent_count(images: float, layouts: int, training: float, observed: float | None = None) -> float:
    """How many independent images would give a Wilson interval as wide as all sources of variation do together.

    `observed` is the sum of squares between the layouts' accuracies. A few layouts say little of their own spread, so
    it is blended with the assumed one, as in a moderated t-test.
    """
    learning = TRAINING_VARIANCE / training
    if not layouts:
        return 1 / (1 / images + learning)
    assumed, freedom = layouts / images + LAYOUT_VARIANCE, ASSUMED_LAYOUTS + layouts - 1
    spread = assumed if observed is None else (ASSUMED_LAYOUTS * assumed + observed) / freedom
    testing = max(spread / layouts, 1 / images)
    quantile = stdtrit(freedom * (1 + learning / testing) ** 2, UPPER_TAIL)  # Satterthwaite's degrees of freedom
    return float((ndtri(UPPER_TAIL) / quantile) ** 2 / (testing + learning))


def mean(values: NDArray[np.floating], classes: Classes | None = None) -> Estimate:
    """With Student's t-interval. Given `classes`, each counts equally."""
    weights = class_weights(np.zeros(len(values), int) if classes is None else classes)
    centre, count = float(weights @ values), effective_size(weights)
    error = np.sqrt((weights**2) @ (values - centre) ** 2 * count / (count - 1))
    half_width = float(stdtrit(count - 1, UPPER_TAIL) * error)
    return Estimate(centre, centre - half_width, centre + half_width)


def t_interval(shares: NDArray[np.floating]) -> Estimate:
    found = mean(shares)
    return Estimate(found.value, max(found.low, 0.0), min(found.high, 1.0))


def ratio_of_sums(parts: NDArray[np.floating], wholes: NDArray[np.floating]) -> Estimate:
    """By the delta method. Unlike a mean of ratios, it is not ruled by the smallest wholes."""
    ratio = float(parts.sum() / wholes.sum())
    error = mean((parts - ratio * wholes) / wholes.mean())
    return Estimate(ratio, ratio + error.low - error.value, ratio + error.high - error.value)


def paired_difference(first: Shares, second: Shares, classes: Classes, *, seed: int = 0) -> Estimate:
    """The accuracy of `first` less that of `second` on the same images, by a paired bootstrap.

    Half an image is added to each kind of disagreement, so that a few images that all happen to agree
    do not give an interval of no width.
    """
    weights = class_weights(classes)
    count = round(effective_size(weights))
    gains = (first.astype(np.float64) - second) * weights * count
    wins, losses = float(gains[gains > 0].sum()), float(-gains[gains < 0].sum())
    cells = np.array([wins + 0.5, losses + 0.5, max(count - wins - losses, 0)])  # shares can round past it
    draws = np.random.default_rng(seed).multinomial(count, cells / cells.sum(), RESAMPLES)
    low, high = np.quantile((draws[:, 0] - draws[:, 1]) / count, [1 - UPPER_TAIL, UPPER_TAIL])
    value = (wins - losses) / count
    return Estimate(value, min(float(low), value), max(float(high), value))
