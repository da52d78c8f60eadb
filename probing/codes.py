"""A probe's predictions as one byte each, and the credit that they earn."""

import numpy as np
from jaxtyping import Float, Int, UInt8

ABSENT_BIT = 0x80
"""Set where ⊥ won. The other bits always hold the best real label."""

Codes = UInt8[np.ndarray, "images positions"]


def encode(logits: Float[np.ndarray, "*where classes"], *, labels: int) -> UInt8[np.ndarray, "*where"]:
    """A class after the real labels is ⊥. It wins ties, so that an uninformed probe names no label."""
    real = logits[..., :labels]
    absent = logits[..., labels:].max(-1, initial=-np.inf) >= real.max(-1)
    return np.asarray(real.argmax(-1) + ABSENT_BIT * absent, dtype=np.uint8)


def credit(
    codes: Codes, classes: Int[np.ndarray, " images"], *, absent: float
) -> Float[np.ndarray, "images positions"]:
    """1 for the right label, 0 for another, and `absent` for ⊥."""
    right = (codes == classes.astype(np.int16)[:, None]).astype(np.float32)
    return np.asarray(right + np.float32(absent) * (codes >= ABSENT_BIT) if absent else right)


def without_absent(codes: UInt8[np.ndarray, "*where"]) -> UInt8[np.ndarray, "*where"]:
    """The best real label, even where ⊥ won."""
    return np.asarray(codes & (ABSENT_BIT - 1))


def pool(
    scores: Float[np.ndarray, "images positions"], regions: UInt8[np.ndarray, "images positions"], count: int
) -> Float[np.ndarray, "images regions"]:
    """Average each image's positions within its own regions. NaN where it has none."""
    cells, size = (regions + count * np.arange(len(regions))[:, None]).ravel(), count * len(regions)
    sums, sizes = np.bincount(cells, scores.ravel(), size), np.bincount(cells, minlength=size)
    return (sums / np.where(sizes, sizes, np.nan)).reshape(-1, count).astype(np.float32)
