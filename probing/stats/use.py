"""Whether the model uses the target: the causal verdict."""

import numpy as np
from scipy.special import ndtr, ndtri

from .verdict import ALPHA, NOT_ENOUGH_DATA

USED, NO_DECOY = "used", "no decoy"
STEPS = {"floor_p": "not above floor", "question_p": "ignores the question", "decoy_p": "no more than a decoy"}
"""The column of each test's p-value, and the verdict if it is the first that fails."""


def p_value(z: float) -> float:
    """Never quite 0 or 1, so that seeds can be combined."""
    return float(ndtr(-np.clip(z, -8, 30)))


def combined_p(p_values: np.ndarray) -> float:
    """Of independent seeds, by Stouffer's rule."""
    return p_value(-ndtri(p_values).sum() / len(p_values) ** 0.5)


def judge_use(p_values: dict[str, float], *, enough_data: bool) -> str:
    """A test that could not be made is NaN."""
    if not enough_data:
        return NOT_ENOUGH_DATA
    for column, failure in STEPS.items():
        if not p_values[column] <= ALPHA:
            return NO_DECOY if np.isnan(p_values[column]) else failure
    return USED
