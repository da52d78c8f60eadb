"""The `vqa`, `answers` and `dose` tables, from stored raw answers."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..probing.intervals import mean, paired_difference, proportion
from ..reporting.results import COLUMNS
from .grading import Graded
from .parts import dose_condition
from .scoring import Scoring


def answer_tables(scoring: Scoring, conditions: Sequence[str]) -> dict[str, pd.DataFrame]:
    graded = {name: Graded(scoring, name) for name in dict.fromkeys(["clean", *conditions])}
    rows = []
    for condition in conditions:
        answers = graded[condition]
        counted = [answers.raw[subset] for subset in answers.subsets] or answers.raw
        row = _scores(scoring, answers) | {"patched_ratio": pd.concat(counted)["patched_ratio"].mean()}
        if answers.subsets and condition != "clean":
            row |= _differences("drop", graded["clean"], answers, scoring.seed)
        if answers.subsets and condition.endswith("control"):
            row |= _differences("excess_drop", answers, graded["patched"], scoring.seed)
        rows.append(row | {"condition": condition})
    table = pd.concat([graded[name].table for name in conditions])[list(COLUMNS["answers"])]
    texts = dict.fromkeys(("condition", "label", "text", "parsed", "forced_choice", "calibrated"), "str")
    return {
        "vqa": pd.DataFrame(rows).reindex(columns=list(COLUMNS["vqa"])),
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
    return row | {
        **proportion(parsed := answers.scores("parsed")).columns("accuracy", headline=True),
        **proportion(answers.scores("calibrated")).columns("calibrated"),
        **mean(answers.scores("evidence")).columns("evidence"),
        "images": len(parsed),
        "invalid_rate": answers.scores("invalid").mean(),
        "forced_choice": answers.scores("forced_choice").mean(),
        "paper_accuracy": answers.scores("paper").mean(),
    }


def _differences(name: str, first: Graded, second: Graded, seed: int) -> dict[str, float]:
    shared = [subset for subset in first.subsets if subset in second.subsets]
    first, second = first.on(shared), second.on(shared)
    return {
        **paired_difference(first.scores("parsed"), second.scores("parsed"), seed=seed).columns(name),
        **paired_difference(first.scores("calibrated"), second.scores("calibrated"), seed=seed).columns(
            f"calibrated_{name}"
        ),
        **mean(first.scores("evidence") - second.scores("evidence")).columns(f"evidence_{name}"),
    }
