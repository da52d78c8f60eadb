"""How well a layer's best position reads the label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from jaxtyping import Float, Int, UInt8

from .intervals import RESAMPLES, Estimate, t_interval, wilson

Scores = Float[np.ndarray, "images positions"]
Labels = Int[np.ndarray, " images"]
Counts = UInt8[np.ndarray, "draws images"]

MIN_LAYOUTS_FOR_T_INTERVAL = 5
FEW_EVENTS = 5


@dataclass(frozen=True)
class MaxAccuracy:
    cross_fitted: Estimate
    """Positions are picked and scored on different images. The interval is conditional on the layouts."""
    across_layouts: Estimate | None
    paper: float
    """The paper's Equation 5, which picks and scores on the same images and so runs high."""


def mean_score(scores: Scores, weights: Float[np.ndarray, "draws images"] | None = None) -> np.ndarray:
    """Each position's mean over the images that have it (NaN marks the others), or 0 if none has."""
    if weights is None:
        return np.asarray(mean_score(scores, np.ones((1, len(scores)), scores.dtype))[0])
    missing = np.isnan(scores)
    if not missing.any():
        return np.asarray(weights @ scores / weights.sum(1, keepdims=True))
    return np.asarray(weights @ np.where(missing, 0, scores) / np.maximum(weights @ ~missing, 1))


def max_accuracy(
    layouts: Sequence[tuple[Scores, Labels]], *, groups: Sequence[Labels] | None = None, seed: int = 0
) -> MaxAccuracy:
    """`layouts` holds, for each test layout, how right the probe was at each image and position.

    Images with the same number in `groups`, such as one chart drawn for two classes, stay in one half.
    """
    groups = [np.arange(len(labels)) for _, labels in layouts] if groups is None else groups
    halves = [
        [(scores[rows], np.unique(own[rows], return_inverse=True)[1]) for rows in _halves(labels, own)]
        for (scores, labels), own in zip(layouts, groups, strict=True)
    ]
    counts = iter(_resamples(seed, tuple(int(group.max()) + 1 for pair in halves for _, group in pair)))
    values, errors = zip(
        *(_cross_fit([(half, next(counts)[:, group]) for half, group in pair]) for pair in halves), strict=True
    )
    value, variance = float(np.mean(values)), float(np.mean(errors, axis=0).var())
    # The bootstrap sets the width. Wilson's form keeps it honest near 0 and 1, where percentiles collapse.
    images = sum(len(labels) for _, labels in layouts)
    count = value * (1 - value) / variance if variance > 1e-12 and 0 < value < 1 else images
    if min(value, 1 - value) * images < FEW_EVENTS:  # a bootstrap cannot draw what hardly ever happened
        count = min(count, images)
    return MaxAccuracy(
        cross_fitted=wilson(value, count),
        across_layouts=t_interval(np.array(values)) if len(values) >= MIN_LAYOUTS_FOR_T_INTERVAL else None,
        paper=float(np.mean([mean_score(scores.astype(np.float64)).max() for scores, _ in layouts])),
    )


def cross_fitted_scores(scores: Scores, labels: Labels, groups: Labels) -> Float[np.ndarray, " images"]:
    """Each image's score at the position that the other half of the images picks."""
    halves, picked = _halves(labels, groups), np.empty(len(scores))
    for rows, others in (halves, halves[::-1]):
        picked[rows] = scores[rows] @ _pick(mean_score(scores[others].astype(np.float64)))
    return picked


def _halves(labels: Labels, groups: Labels) -> tuple[np.ndarray, np.ndarray]:
    """Groups take turns, in order of class. Split apart, one's luck would be its relative's bad luck."""
    by_class = np.argsort(labels, kind="stable")
    _, first, group = np.unique(groups[by_class], return_index=True, return_inverse=True)
    turn = first.argsort().argsort()[group] if len(first) > 1 else np.arange(len(labels))
    return by_class[turn % 2 == 0], by_class[turn % 2 == 1]


@lru_cache(maxsize=1)
def _resamples(seed: int, sizes: tuple[int, ...]) -> list[Counts]:
    """How often each of so many groups is drawn. Every layer asks for the same, and drawing is most of the work."""
    rng = np.random.default_rng(seed)
    return [rng.multinomial(size, np.full(size, 1 / size), RESAMPLES).astype(np.uint8) for size in sizes]


def _cross_fit(halves: Sequence[tuple[Scores, Counts]]) -> tuple[float, np.ndarray]:
    """The estimate, and bootstrap draws of its error about the true accuracy of the picked positions."""
    means, noises, picks, redrawn_picks = [], [], [], []
    # Resampling stays within each half: an image in both would reward the positions that guessed it.
    for half, counts in halves:
        mean = mean_score(half.astype(np.float64))
        redrawn = mean_score(half.astype(np.float32), counts.astype(np.float32))
        means.append(mean)
        noises.append(redrawn - mean.astype(np.float32))
        picks.append(_pick(mean))
        redrawn_picks.append(_pick(redrawn))
    value = (picks[0] @ means[1] + picks[1] @ means[0]) / 2
    errors = (redrawn_picks[0] * noises[1] + redrawn_picks[1] * noises[0]).sum(1) / 2
    return float(np.clip(value, 0, 1)), errors


def _pick(accuracy: np.ndarray) -> np.ndarray:
    """Equal weight on every best position, so that no corner of the image wins ties."""
    best = (accuracy >= accuracy.max(-1, keepdims=True) - 1e-6).astype(accuracy.dtype)
    return np.asarray(best / best.sum(-1, keepdims=True))
