"""Graded answers as tables: each condition's scores, and every answer."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...probing.stats.contrasts import class_weights
from ...probing.stats.intervals import mean, paired_difference
from ...reporting.results.tables import Table, with_interval
from ..measuring.answers import Answers
from .answers import Graded
from .scoring import Scoring

VQA = Table(
    name="vqa",
    about="One row per condition: how well the model answers.",
    columns=(
        *("condition", "accuracy", "ci_low", "ci_high", "invalid_rate", "forced_choice", *with_interval("calibrated")),
        *("paper_accuracy", "patched_ratio", "chance", "images", "note"),
        *("choice_mass", "changed", "verdict", "floor_p", "question_p", "decoy_p"),
        *(*with_interval("drop"), *with_interval("calibrated_drop")),
        *(*with_interval("excess_drop"), *with_interval("calibrated_excess_drop")),
    ),
    keys=("condition",),
    score="accuracy",
    counts=("images", "changed"),
    is_accuracy=True,
)
ANSWERS = Table(
    name="answers",
    about="One row per condition and test image: what the model said.",
    columns=("condition", "subset", "image", "label", "text", "parsed", "forced_choice", "calibrated", "choice_mass"),
    is_raw=True,
)


def grade(scoring: Scoring, conditions: Mapping[str, Answers]) -> dict[str, Graded]:
    """These conditions, after the clean one."""
    every = {"clean": Answers(), **conditions}
    return {name: Graded(scoring, name, own.all_stored(scoring.job)) for name, own in every.items()}


def vqa_row(scoring: Scoring, answers: Graded, clean: Graded) -> dict[str, Any]:
    counted = [answers.raw[subset] for subset in answers.subsets] or answers.raw
    ratio = np.concatenate([raw.arrays["patched_ratio"] for raw in counted]).mean()
    row = scores(scoring, answers) | {"condition": answers.condition, "patched_ratio": ratio}
    if answers.subsets and answers is not clean:
        before, after = (own.table["parsed"].fillna("") for own in (clean.on(answers.subsets), answers))
        row |= differences("drop", clean, answers, scoring.seed) | {"changed": int((before != after).sum())}
    return row


def answer_tables(rows: Sequence[dict[str, Any]], graded: Sequence[Graded]) -> dict[str, pd.DataFrame]:
    """`vqa` from its rows, and `answers`."""
    table = pd.concat([own.table for own in graded])[list(ANSWERS.columns)]
    texts = dict.fromkeys(("condition", "label", "text", "parsed", "forced_choice", "calibrated"), "str")
    return {
        VQA.name: pd.DataFrame(rows).reindex(columns=list(VQA.columns)).astype({"verdict": "str", "changed": "Int32"}),
        ANSWERS.name: table.astype(texts | {"subset": "int64", "image": "int64"}),
    }


def scores(scoring: Scoring, answers: Graded) -> dict[str, Any]:
    row = {"chance": scoring.chance, "images": 0, "note": answers.note}
    if not answers.subsets:
        return row
    weights = class_weights(answers.classes)
    return row | {
        **scoring.accuracy(answers.scores("parsed"), answers.subsets).columns("accuracy", headline=True),
        **scoring.accuracy(answers.scores("calibrated"), answers.subsets).columns("calibrated"),
        **mean(answers.scores("evidence"), answers.classes).columns("evidence"),
        "images": len(weights),
        "invalid_rate": answers.scores("invalid").mean(),
        "forced_choice": weights @ answers.scores("forced_choice"),
        "paper_accuracy": weights @ answers.scores("paper"),
        "choice_mass": answers.table["choice_mass"].mean(),
    }


def on_shared_images(first: Graded, second: Graded) -> tuple[Graded, Graded]:
    shared = [subset for subset in first.subsets if subset in second.subsets]
    return first.on(shared), second.on(shared)


def differences(name: str, first: Graded, second: Graded, seed: int) -> dict[str, float]:
    """The first less the second, paired by image."""
    first, second = on_shared_images(first, second)
    columns = mean(first.scores("evidence") - second.scores("evidence"), first.classes).columns(f"evidence_{name}")
    for score, prefix in (("parsed", ""), ("calibrated", "calibrated_")):
        difference = paired_difference(first.scores(score), second.scores(score), first.classes, seed=seed)
        columns |= difference.columns(prefix + name)
    return columns
