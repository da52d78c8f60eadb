"""Finding the settings that were swept: those in which groups of one model and aspect differ, and in nothing else."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from .groups import chosen_settings, is_under

_OF_OTHER_STAGES = ("twins", "knockout", "dose")  # they change no probe and no clean answer


@dataclass(frozen=True)
class Sweep:
    model: str
    aspect: str
    key: str
    points: pd.DataFrame
    """A row per `group`: its `value` of the key, and the `line` that names the other settings that vary."""
    values: list[str]
    """In the order in which to show them."""


def find_sweeps(jobs: pd.DataFrame) -> Iterator[Sweep]:
    """The sweeps among some groups' first jobs."""
    jobs = jobs[jobs.duplicated(["model", "aspect"], keep=False)]
    jobs = jobs[[name for name in jobs.columns if not is_under(name, _OF_OTHER_STAGES)]]
    for (model, aspect), own in jobs.groupby(["model", "aspect"], sort=False):
        texts = chosen_settings(own).drop(columns=["model", "aspect"]).set_index("job")
        for key in texts.columns:
            if len(points := _points(texts, key)):
                yield Sweep(str(model), str(aspect), key, points, _ordered(points["value"]))


def _points(texts: pd.DataFrame, key: str) -> pd.DataFrame:
    others = texts.drop(columns=key)
    rest = pd.Series([tuple(row) for row in others.to_numpy()], texts.index).factorize()[0]
    swept = (texts[key].groupby(rest).transform("nunique") > 1).to_numpy()
    values, others = texts[key][swept], others[swept]
    varying = [name for name in others.columns if others[name].nunique() > 1]
    lines = [[f"{name}={others.loc[group, name]}" for name in varying] for group in values.index]
    # Groups that differ in something unseen, such as an aspect's code, cannot share a line.
    places = list(zip(rest[swept], values, strict=True))
    count = Counter(places)
    for group, line, place in zip(values.index, lines, places, strict=True):
        line += [f"job={group}"] * (count[place] > 1)
    return pd.DataFrame({"group": values.index, "value": values.to_numpy(), "line": [", ".join(x) for x in lines]})


def _ordered(values: pd.Series) -> list[str]:
    """Words first, as they appear, then numbers by size."""
    distinct = values.drop_duplicates()
    numbers = pd.to_numeric(distinct, errors="coerce")
    return list(distinct[numbers.sort_values(kind="stable", na_position="first").index])
