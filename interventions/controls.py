"""The patches that a control replaces in place of the targets."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Bool, Float
from PIL import Image
from scipy.ndimage import distance_transform_edt

Masks = Bool[np.ndarray, "streams images patches"]
Ink = Float[np.ndarray, "images patches"]

INK_LEVELS = (0.0, 0.25, 0.75)  # blank, a line, an outline's edge, a fill


def ink_shares(images: Iterable[Image.Image], rows: int, cols: int) -> Ink:
    """The share of each patch's pixels that are not white."""

    def shares(image: Image.Image) -> np.ndarray:
        inked = image.convert("L").point(lambda grey: 255 * (grey < 250))
        return np.asarray(inked.resize((cols, rows), Image.Resampling.BOX)).ravel()

    return np.stack([shares(image) / 255 for image in images])


def paper_control(targets: Masks, rng: np.random.Generator) -> Masks:
    """Equation 9: as many positions, drawn from all of them, once for the whole layout."""
    streams, _, patches = targets.shape
    rank = rng.permuted(np.tile(np.arange(patches), (streams, 1, 1)), axis=-1)
    return np.asarray(rank < targets.sum(-1, keepdims=True))


def decoy_control(targets: Masks, decoys: Bool[np.ndarray, "images rows cols"]) -> Masks:
    """As many positions from outside the targets: those on each image's decoy, and then those nearest to it."""
    distances = np.stack([distance_transform_edt(~decoy) - distance_transform_edt(decoy) for decoy in decoys])
    ranks = np.where(targets, np.inf, distances.reshape(len(decoys), -1)).argsort(kind="stable").argsort()
    return np.asarray(ranks < targets.sum(-1, keepdims=True))


def matched_control(targets: Masks, ink: Ink, rng: np.random.Generator) -> Masks:
    """As many positions from outside the targets, drawn per image, as close to them in ink as can be had."""
    levels = np.digitize(ink, INK_LEVELS, right=True)
    chosen = np.zeros_like(targets)
    for stream, image in np.ndindex(targets.shape[:2]):
        target, level, picked = targets[stream, image], levels[image], chosen[stream, image]
        for wanted in range(len(INK_LEVELS), -1, -1):  # the most inked patches are the scarcest
            free = rng.permutation(np.flatnonzero(~target & ~picked))
            nearest = free[np.argsort(np.abs(level[free] - wanted), kind="stable")]
            picked[nearest[: np.sum(level[target] == wanted)]] = True
    return chosen


def why_too_many(targets: Masks, control: str | None) -> str | None:
    """Why these targets cannot be patched, or cannot be given this control."""
    ratio = targets.mean(-1).max()
    if ratio == 1:
        return "every position is a target, so none is left to take the mean of"
    if control in ("control", "decoy") and ratio > 0.5:
        return "over half of the positions are targets, so too few others are left"
    return None
