"""A probe's predictions as one byte each, and the scores read from them."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int, UInt8

ABSENT_BIT = 0x80
"""Set where ⊥ won. The other bits always hold the best real label."""


@dataclass(frozen=True)
class Outcomes:
    """Per image and position: 0 or 1."""

    correct: Float[np.ndarray, "images positions"]
    label_correct: Float[np.ndarray, "images positions"]
    absent: Float[np.ndarray, "images positions"]


def encode(logits: Float[np.ndarray, "*where classes"], *, labels: int) -> UInt8[np.ndarray, "*where"]:
    """A class after the real labels is ⊥. It wins ties, so that an uninformed probe names no label."""
    real = logits[..., :labels]
    absent = logits[..., labels:].max(-1, initial=-np.inf) >= real.max(-1)
    return np.asarray(real.argmax(-1) + ABSENT_BIT * absent, dtype=np.uint8)


def outcomes(predictions: UInt8[np.ndarray, "images positions"], labels: Int[np.ndarray, " images"]) -> Outcomes:
    absent = predictions >= ABSENT_BIT
    label_correct = predictions % ABSENT_BIT == labels[:, None]
    return Outcomes(*(found.astype(np.float32) for found in (label_correct & ~absent, label_correct, absent)))


def pool(
    scores: Float[np.ndarray, "images positions"], regions: UInt8[np.ndarray, "images positions"], count: int
) -> Float[np.ndarray, "images regions"]:
    """Average each image's positions within its own regions. NaN where it has none."""
    members = np.eye(count, dtype=np.float32)[regions]
    sizes = members.sum(1)
    sizes[sizes == 0] = np.nan
    return np.asarray((scores[:, None] @ members)[:, 0] / sizes)
