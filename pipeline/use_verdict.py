"""The causal verdict of one job, from its calibrated answers in each condition."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..probing.stats.contrasts import beyond_decoys, paired_z
from ..probing.stats.use import judge_use, p_value
from .grading import Graded
from .scoring import Scoring


def use_verdict(scoring: Scoring, graded: Mapping[str, Graded]) -> dict[str, Any]:
    """The columns that the `patched` row of `vqa` adds."""
    clean, patched = graded["clean"], graded["patched"]
    costs = _gain(graded["decoy"], patched), _gain(clean, patched)
    p_values = {
        "floor_p": p_value(_above_floor(scoring, clean)),
        "question_p": p_value(_gain(clean, graded["other_question"])),
        "decoy_p": p_value(np.min(costs)),
    }
    return p_values | {"verdict": judge_use(p_values, enough_data=not scoring.sizes.shortage)}


def _above_floor(scoring: Scoring, clean: Graded) -> float:
    """The answers take a probe's tests: chance, every shortcut and the decoys."""
    votes = clean.by_unit(np.eye(scoring.labels)[clean.calibrated])
    scores = [scoring.chance_z(votes), scoring.shortcut_z(votes)]
    if scoring.decoys:
        decoys = np.concatenate([own.classes for own in scoring.decoys], axis=2)
        scores.append(
            beyond_decoys(clean.scores("calibrated"), clean.classes, 1.0 * (decoys == clean.calibrated), decoys)[0]
        )
    return float(np.nanmin(scores))


def _gain(first: Graded, second: Graded) -> float:
    """The z-score for the first being right more often, on the test sets that have both. NaN if none has."""
    if not (shared := [subset for subset in first.subsets if subset in second.subsets]):
        return np.nan
    first, second = first.on(shared), second.on(shared)
    return paired_z(first.scores("calibrated"), second.scores("calibrated"), first.classes)
