"""The `vqa` and `answers` tables, from stored raw answers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data_gen import Aspect, Dataset
from ..probing.answer_parser import AnswerParser
from ..probing.answer_scores import calibrated_choice, contains_label
from ..probing.intervals import Estimate, paired_difference, proportion
from ..reporting.results import COLUMNS

RawAnswers = Sequence[pd.DataFrame]
"""One condition's stored answers, for each test layout."""


def parser_for(aspect: Aspect) -> AnswerParser:
    aliases = {label: (*aspect.aliases[label], aspect.replies[label]) for label in aspect.labels}
    return AnswerParser(aspect.labels, aliases, aspect.question)


def answer_tables(
    aspect: Aspect,
    conditions: Sequence[str],
    raw: Mapping[str, RawAnswers],
    datasets: Sequence[Dataset],
    seed: int,
) -> dict[str, pd.DataFrame]:
    """`raw` must hold `clean` as well, and `patched` beside a control."""
    graded = {condition: _grade(aspect, layouts, datasets) for condition, layouts in raw.items()}
    rows = []
    for condition in conditions:
        answers = graded[condition]
        ratios = [layout for layout in raw[condition] if "why_not" not in layout] or raw[condition]
        row = {
            "condition": condition,
            "patched_ratio": pd.concat([layout["patched_ratio"] for layout in ratios]).mean(),
            "chance": 1 / len(aspect.labels),
            "images": len(answers),
            "note": _note(condition, raw[condition]),
        }
        if len(answers):
            row |= _scores(answers)
            if condition != "clean":
                row |= _differences("drop", graded["clean"], answers, aspect, seed)
            if condition.endswith("control"):
                row |= _differences("excess_drop", answers, graded["patched"], aspect, seed)
        rows.append(row)
    answers = pd.concat([graded[name].reset_index().assign(condition=name) for name in conditions])
    texts = dict.fromkeys(("condition", "label", "text", "parsed", "forced_choice", "calibrated"), "str")
    return {
        "vqa": pd.DataFrame(rows).reindex(columns=list(COLUMNS["vqa"])),
        "answers": answers[list(COLUMNS["answers"])].astype(texts | {"subset": "int64", "image": "int64"}),
    }


def _grade(aspect: Aspect, layouts: RawAnswers, datasets: Sequence[Dataset]) -> pd.DataFrame:
    """One row per answered image, indexed by layout and image."""
    parse = parser_for(aspect)
    rows = [
        (subset, image, sample.label, text, parse(text), aspect.labels[log_probs.argmax()], log_probs, turn)
        for subset, (layout, data) in enumerate(zip(layouts, datasets, strict=True))
        if "why_not" not in layout
        for image, (sample, text, log_probs, turn) in enumerate(
            zip(data, layout["text"], layout["log_probs"], layout["rotation"], strict=True)
        )
    ]
    columns = ["subset", "image", "label", "text", "parsed", "forced_choice", "log_probs", "rotation"]
    return _calibrate(pd.DataFrame(rows, columns=columns).set_index(["subset", "image"]), aspect)


def _calibrate(answers: pd.DataFrame, aspect: Aspect) -> pd.DataFrame:
    log_probs = np.reshape(list(answers["log_probs"]), (len(answers), len(aspect.labels)))
    return answers.assign(
        calibrated=np.array(aspect.labels)[calibrated_choice(log_probs, answers["rotation"].to_numpy())]
    )


def _right(answers: pd.DataFrame, column: str) -> np.ndarray:
    return (answers[column] == answers["label"]).to_numpy(bool)


def _with_interval(name: str, estimate: Estimate) -> dict[str, float]:
    prefix = "" if name == "accuracy" else f"{name}_"
    return {name: estimate.value, f"{prefix}ci_low": estimate.low, f"{prefix}ci_high": estimate.high}


def _scores(answers: pd.DataFrame) -> dict[str, Any]:
    return {
        **_with_interval("accuracy", proportion(_right(answers, "parsed"))),
        **_with_interval("calibrated", proportion(_right(answers, "calibrated"))),
        "invalid_rate": answers["parsed"].isna().mean(),
        "forced_choice": _right(answers, "forced_choice").mean(),
        "paper_accuracy": np.mean(list(map(contains_label, answers["text"], answers["label"]))),
    }


def _differences(name: str, first: pd.DataFrame, second: pd.DataFrame, aspect: Aspect, seed: int) -> dict[str, float]:
    """Both are calibrated afresh on the images that they share, so that equal answers differ by nothing."""
    shared = first.index.intersection(second.index)
    first, second = (_calibrate(answers.loc[shared], aspect) for answers in (first, second))
    differences: dict[str, float] = {}
    for prefix, column in (("", "parsed"), ("calibrated_", "calibrated")):
        estimate = paired_difference(_right(first, column), _right(second, column), seed=seed)
        differences |= _with_interval(prefix + name, estimate)
    return differences


def _note(condition: str, layouts: RawAnswers) -> str:
    reasons = [layout["why_not"].iloc[0] for layout in layouts if "why_not" in layout]
    reason = "; ".join(dict.fromkeys(reasons))
    if len(reasons) == len(layouts):
        return reason
    if reasons:
        return f"leaves out {len(reasons)} of {len(layouts)} layouts, where {reason}"
    if condition != "clean" and not any(layout["patched_ratio"].any() for layout in layouts):
        return "no position beat chance, so nothing was patched"
    return ""
