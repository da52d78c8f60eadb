"""The `vqa`, `answers` and `dose` tables, from stored raw answers."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..probing.stats.contrasts import class_weights
from ..probing.stats.intervals import mean, paired_difference
from ..reporting.results.frames import COLUMNS
from .grading import Graded
from .parts import dose_condition
from .scoring import Scoring
from .use_verdict import use_verdict

_CONTROLLED = {"control": "patched", "decoy": "patched", "paper_control": "paper_patched"}
"""Each control, and the condition that it is a control for."""


def answer_tables(scoring: Scoring, conditions: Sequence[str]) -> dict[str, pd.DataFrame]:
    graded = {name: Graded(scoring, name) for name in dict.fromkeys(["clean", *conditions])}
    rows = []
    for condition in conditions:
        answers = graded[condition]
        counted = [answers.raw[subset] for subset in answers.subsets] or answers.raw
        row = _scores(scoring, answers) | {"patched_ratio": pd.concat(counted)["patched_ratio"].mean()}
        if answers.subsets and condition != "clean":
            row |= _differences("drop", graded["clean"], answers, scoring.seed)
            row["changed"] = _changed(graded["clean"], answers)
        if answers.subsets and condition in _CONTROLLED:
            row |= _differences("excess_drop", answers, graded[_CONTROLLED[condition]], scoring.seed)
        if condition == "patched":
            row |= use_verdict(scoring, graded)
        rows.append(row | {"condition": condition})
    table = pd.concat([graded[name].table for name in conditions])[list(COLUMNS["answers"])]
    texts = dict.fromkeys(("condition", "label", "text", "parsed", "forced_choice", "calibrated"), "str")
    return {
        "vqa": pd.DataFrame(rows).reindex(columns=list(COLUMNS["vqa"])).astype({"verdict": "str", "changed": "Int32"}),
        "answers": table.astype(texts | {"subset": "int64", "image": "int64"}),
    }


def dose_tables(scoring: Scoring) -> dict[str, pd.DataFrame]:
    clean = _scores(scoring, Graded(scoring, "clean"))
    rows = [clean | {"k": 0, "condition": condition} for condition in ("patched", "control")]
    for share in sorted(scoring.job.config.dose.shares):
        patched, control = (Graded(scoring, dose_condition(name, share)) for name in ("patched", "control"))
        if not patched.subsets:
            rows = [_scores(scoring, patched) | {"condition": "patched"}]
            break
        k, excess = patched.raw[0]["k"].iloc[0], _differences("excess_drop", control, patched, scoring.seed)
        rows.append(_scores(scoring, patched) | {"k": k, "condition": "patched"})
        rows.append(_scores(scoring, control) | excess | {"k": k, "condition": "control"})
    table = pd.DataFrame(rows).reindex(columns=list(COLUMNS["dose"])).astype({"k": "Int32"})
    return {"dose": table.drop_duplicates(["k", "condition"])}  # on a small grid, two shares can round alike


def _scores(scoring: Scoring, answers: Graded) -> dict[str, Any]:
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


def _changed(clean: Graded, other: Graded) -> int:
    """How many images get another parsed answer than they did."""
    before, after = (answers.table["parsed"].fillna("") for answers in (clean.on(other.subsets), other))
    return int((before != after).sum())


def _differences(name: str, first: Graded, second: Graded, seed: int) -> dict[str, float]:
    shared = [subset for subset in first.subsets if subset in second.subsets]
    first, second = first.on(shared), second.on(shared)
    columns = mean(first.scores("evidence") - second.scores("evidence"), first.classes).columns(f"evidence_{name}")
    for score, prefix in (("parsed", ""), ("calibrated", "calibrated_")):
        difference = paired_difference(first.scores(score), second.scores(score), first.classes, seed=seed)
        columns |= difference.columns(prefix + name)
    return columns
