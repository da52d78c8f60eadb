"""The names of a job's numbers: W&B logs them so, the dashboard reads them, and `objective=` picks among them."""

import re
from collections.abc import Sequence

import pandas as pd

from ...errors import UsageError
from ...models.components import COMPONENTS
from ...reporting.results.frames import Frames
from ...reporting.results.jobs import JobResults, split_jobs
from ...reporting.results.tables import own_columns

CURVE_SCORES = ("max_acc", "ci_low", "ci_high", "paper_max_acc", "chance")
"""The columns of `layers` that are logged against the layer."""


def table(name: str) -> str:
    return f"tables/{name}"


def curve(component: str, column: str) -> str:
    """A column of `layers` along a component's depth. `layer` is the x axis."""
    return f"{component}/{column}"


def peak(component: str, column: str) -> str:
    """That column at the component's best layer."""
    return f"peak/{component}/{column}"


def answer_score(condition: str, column: str) -> str:
    """A cell of `vqa`."""
    return f"vqa/{condition}/{column}"


def position_map(component: str) -> str:
    return f"maps/{component}"


def headline_scores(job: JobResults) -> dict[str, float]:
    """Each component's peak, and every number of `vqa`. Whatever the job lacks is left out."""
    scores = {peak(name, column): row[column] for name, row in job.peaks().items() for column in ("layer", "max_acc")}
    for condition, row in job.conditions().items():
        numbers = {name: row[name] for name in own_columns(job.results.vqa) if isinstance(row[name], int | float)}
        scores |= {answer_score(condition, name): value for name, value in numbers.items()}
    return {name: float(value) for name, value in scores.items() if pd.notna(value)}


def objectives(setting: object) -> list[str]:
    """The names in `objective=`: none, one or a list."""
    names = [str(name) for name in (setting if isinstance(setting, list) else [setting] if setting else [])]
    for name in names:
        if not re.fullmatch(rf"peak/({'|'.join(COMPONENTS)})/(max_acc|layer)|vqa/\w+/\w+", name):
            raise UsageError(f"objective takes peak/COMPONENT/max_acc or layer, and vqa/CONDITION/COLUMN; got {name!r}")
    return names


def objective_values(results: Frames, names: Sequence[str]) -> list[float]:
    scores = {name: value for job in split_jobs(results) for name, value in headline_scores(job).items()}
    if missing := [name for name in names if name not in scores]:
        raise UsageError(f"the job has no {missing[0]} to optimise: check its stages and component, and the name")
    return [scores[name] for name in names]
