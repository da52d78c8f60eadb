"""Choice order and the ways of scoring answers."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int


def rotations(labels: Int[np.ndarray, " images"], classes: int, *, subset: int) -> Int[np.ndarray, " images"]:
    """How far to rotate each image's choices: by its rank within its class, counted on across layouts.

    Every class then meets the same rotations, so the order says nothing of the label, and the right
    answer falls in each slot equally often.
    """
    return np.asarray((rank_in_class(labels) + subset * np.bincount(labels).max()) % classes)


def rank_in_class(labels: Int[np.ndarray, " images"]) -> Int[np.ndarray, " images"]:
    """How many earlier images have the same label."""
    return np.asarray(np.eye(labels.max() + 1, dtype=np.int64)[labels].cumsum(0)[np.arange(len(labels)), labels] - 1)


def rotated(choices: Sequence[str], rotation: int) -> list[str]:
    return [*choices[rotation:], *choices[:rotation]]


def calibrated(
    logits: Float[np.ndarray, "images *variants choices"],
    labels: Int[np.ndarray, " images"],
    turns: Int[np.ndarray, " images"],
) -> Float[np.ndarray, "images *variants choices"]:
    """With the model's standing preferences taken out: each choice's mean logit if all classes were equally common.

    Each rotation has its own mean, because models also prefer a slot, such as the first. The labels only say how to
    weigh the images, so all that share a rotation are shifted alike.
    """
    by_turn, by_class = (np.unique(values)[None] == values[:, None] for values in (turns, labels))
    flat = logits.reshape(len(logits), -1).astype(np.float64)
    # A rare class does not meet every rotation, so the two effects are fitted together.
    effects = np.linalg.lstsq(np.hstack([by_turn, by_class - 1 / by_class.shape[1]]), flat)[0]
    return np.asarray((flat - by_turn @ effects[: by_turn.shape[1]]).reshape(logits.shape))


def evidence(
    logits: Float[np.ndarray, "images *variants choices"],
    labels: Int[np.ndarray, " images"],
    turns: Int[np.ndarray, " images"],
) -> Float[np.ndarray, "images *variants"]:
    """The right choice's logit less the mean of all.

    Standing preferences cancel in its average over classes. They are taken out first, or they would
    widen its interval.
    """
    centred = calibrated(logits, labels, turns)
    return np.asarray(centred[np.arange(len(labels)), ..., labels] - centred.mean(-1))


def contains_label(answer: str, label: str) -> bool:
    """The paper's rule, for comparison only: it counts "not exist" as right when the label is "exist"."""
    return label.casefold() in answer.casefold()
