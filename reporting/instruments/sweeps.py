"""Finding the settings that were swept: those in which groups of one model and aspect differ, and in nothing else."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from ..groups import Group, dotted, gather, natural_order
from ..settings import OF_INSTRUMENTS, assignments, chosen_settings, is_under, spelt
from ..style import aspect_name


@dataclass(frozen=True)
class Sweep:
    key: str
    groups: list[Group]
    points: pd.DataFrame
    """A row per `group`: its `value` of the key, that value's `place`, and the `line` of its other settings."""
    values: list[str]
    """In the order in which to show them."""

    @property
    def name(self) -> str:
        """The key, as tags write it."""
        return spelt([self.key])

    @property
    def title(self) -> str:
        """What its groups have in common, as far as their tags name it."""
        first = self.groups[0]
        shared = [setting for setting in first.settings if all(setting in group.settings for group in self.groups)]
        named = [setting for setting in shared if any(spelt([setting]) in group.tag for group in self.groups)]
        return dotted(aspect_name(first.aspect), first.model, spelt(named))

    @property
    def lines(self) -> list[str]:
        return sorted(set(self.points["line"]), key=natural_order)


def find_sweeps(groups: Sequence[Group]) -> Iterator[Sweep]:
    """The sweeps among some groups."""
    for own in gather(groups, lambda group: (group.model, group.aspect)).values():
        if len(own) < 2:
            continue
        jobs = pd.DataFrame([group.jobs[0].own_config for group in own])
        chosen = chosen_settings(jobs[[name for name in jobs if not is_under(str(name), ("seed", *OF_INSTRUMENTS))]])
        for key in chosen.columns:
            if len(points := _points(chosen, key)):
                values, swept = _ordered(points["value"]), [group for group in own if group.id in set(points["group"])]
                yield Sweep(key, swept, points.assign(place=points["value"].map(values.index)), values)


def _points(chosen: pd.DataFrame, key: str) -> pd.DataFrame:
    chosen = chosen.dropna(subset=key)
    others = chosen.drop(columns=key)
    rest = pd.Series([assignments(row) for _, row in others.iterrows()], chosen.index).factorize()[0]
    swept = (chosen[key].groupby(rest).transform("nunique") > 1).to_numpy()
    values, others = chosen[key][swept], others[swept]
    varying = others[[name for name in others.columns if others[name].nunique(dropna=False) > 1]]
    # Groups that differ in something unseen, such as an aspect's code, cannot share a line.
    places = list(zip(rest[swept], values, strict=True))
    count = Counter(places)
    lines = [
        spelt([*assignments(row), *[f"job={group}"] * (count[place] > 1)])
        for (group, row), place in zip(varying.iterrows(), places, strict=True)
    ]
    return pd.DataFrame({"group": values.index, "value": values.to_numpy(), "line": lines})


def _ordered(values: pd.Series) -> list[str]:
    """Words first, in alphabetical order, then numbers by size."""
    distinct = pd.Series(sorted(set(values), key=natural_order))
    numbers = pd.to_numeric(distinct, errors="coerce")
    return list(distinct[numbers.sort_values(kind="stable", na_position="first").index])
