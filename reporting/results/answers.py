"""A group's raw answers: counted by label and answer, and packed for the page."""

from typing import Any

import numpy as np
import pandas as pd

from ..text import ANSWER_CONDITIONS
from .groups import Group, natural_order
from .tables import own_columns

INVALID = "(invalid)"
SCORES = {"parsed": "Parsed", "calibrated": "Calibrated", "forced_choice": "Forced choice"}
"""The columns of `answers` that name a label."""


def group_answers(group: Group) -> pd.DataFrame:
    """The answers of all its seeds, by condition and in order of image."""
    answers = pd.concat([job.results.answers[["seed", *own_columns(job.results.answers)]] for job in group.jobs])
    answers = answers.astype(dict.fromkeys(["condition", "label", "text", *SCORES], "str"))
    order = {
        name: place for place, name in enumerate(dict.fromkeys([*ANSWER_CONDITIONS, *answers["condition"].unique()]))
    }
    answers = answers.assign(place=answers["condition"].map(order)).sort_values(["place", "seed", "subset", "image"])
    return answers.drop(columns="place").reset_index(drop=True)


def class_labels(group: Group, answers: pd.DataFrame) -> list[str]:
    """Every label that is true or given, in the aspect's order as far as that is known."""
    declared = str(group.jobs[0].config.get("aspect.labels")).split(",")
    present = {label for column in ("label", *SCORES) for label in answers[column].dropna().unique()}
    return [label for label in dict.fromkeys([*declared, *sorted(present, key=natural_order)]) if label in present]


def confusion(group: Group, answers: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each condition, the count of each label (down) and parsed answer (across, the invalid ones last)."""
    labels = class_labels(group, answers)
    true, given = (pd.Index(labels).get_indexer(pd.Index(answers[column])) for column in ("label", "parsed"))
    tables = {}
    for condition in answers["condition"].unique():
        own = (answers["condition"] == condition).to_numpy()
        counts = np.zeros((len(labels), len(labels) + 1), int)
        np.add.at(counts, (true[own], given[own]), 1)  # an invalid answer has the index -1
        tables[condition] = pd.DataFrame(counts, labels, [*labels, INVALID])
    return tables


def answer_columns(group: Group) -> dict[str, Any]:
    """The answers as lists of small numbers, for templates/answers.js. An invalid answer's label is -1."""
    answers = group_answers(group)
    labels = class_labels(group, answers)
    condition, conditions = pd.factorize(answers["condition"])
    text, texts = pd.factorize(answers["text"].fillna(""))
    named = {name: pd.Index(labels).get_indexer(pd.Index(answers[name])).tolist() for name in ("label", *SCORES)}
    return {
        "labels": labels,
        "conditions": conditions.tolist(),
        "texts": texts.tolist(),
        "columns": {
            **{name: answers[name].astype(int).tolist() for name in ("seed", "subset", "image")},
            **{"condition": condition.tolist(), "text": text.tolist(), **named},
        },
    }
