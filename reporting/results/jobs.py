"""One job's share of the results."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..text import ANSWER_CONDITIONS, COMPONENTS
from .frames import Frames
from .tables import EARLIER_METHOD

Row = dict[str, Any]

_OF_A_LADDER = ("probe.rungs.", "probe.first_rung")


def records(frame: pd.DataFrame) -> list[Row]:
    """A frame's rows as dictionaries."""
    names = list(map(str, frame.columns.tolist()))
    return [dict(zip(names, row, strict=True)) for row in frame.to_numpy(object).tolist()]


def has_own_images(config: Row) -> bool:
    """Whether a row of `jobs` read a manifest, and drew nothing."""
    return isinstance(config.get("data.manifest"), str)


@dataclass(frozen=True)
class JobResults:
    """The frames of a single job."""

    config: Row
    results: Frames

    @property
    def id(self) -> str:
        """What the `job` column holds."""
        return str(self.config["job"])

    @property
    def seed(self) -> int:
        """What tells it from the rest of its group."""
        return int(self.config["seed"])

    @property
    def title(self) -> str:
        """The aspect and the model."""
        return f"{self.config['aspect']} · {self.config['model']}"

    @cached_property
    def chance(self) -> float:
        """The accuracy of guessing among the real labels; NaN if nothing is scored yet."""
        known = [*self.results.layers["chance"].dropna(), *self.results.vqa["chance"].dropna()]
        return float(known[0]) if known else float("nan")

    @cached_property
    def own_config(self) -> Row:
        """The config, with a ladder's first rung in the ladder's place: that rung is the job's own probe."""
        rung = f"probe.rungs.{self.config.get('probe.first_rung', 'linear')}."
        config = {key: value for key, value in self.config.items() if not key.startswith(_OF_A_LADDER)}
        if config.get("probe.name") != "ladder":
            return config
        own = {key.replace(rung, "probe."): value for key, value in self.config.items() if key.startswith(rung)}
        return config | {"probe.name": "linear"} | own

    @property
    def probe(self) -> str:
        """The name of the probe behind `layers`."""
        return str(self.own_config.get("probe.name"))

    @property
    def has_fixed_layout(self) -> bool:
        """Whether all the images of a test set have their nodes in the same places."""
        by_region = self.results.positions["region"].eq("background").any()
        return not (self.has_own_images or self.config["layout"] == "random" or by_region)

    @property
    def has_own_images(self) -> bool:
        return has_own_images(self.config)

    @property
    def is_earlier(self) -> bool:
        """Whether the earlier method made it."""
        return bool(self.config["method"] == EARLIER_METHOD)

    @property
    def has_absent(self) -> bool:
        """Whether its own probes ever say ⊥."""
        return bool(self.results.positions["absent_rate"].gt(0).any())

    def layers(self, component: str) -> pd.DataFrame:
        """A component's rows of `layers`, in order of depth."""
        layers = self.results.layers
        return layers[layers["component"] == component].sort_values("layer")

    def peaks(self) -> dict[str, Row]:
        """For each probed component, the first layer with its highest `max_acc`."""
        scored = [row for row in records(self.results.layers.sort_values("layer")) if pd.notna(row["max_acc"])]
        return {
            component: max(rows, key=lambda row: row["max_acc"])
            for component in COMPONENTS
            if (rows := [row for row in scored if row["component"] == component])
        }

    def conditions(self) -> dict[str, Row]:
        """The rows of `vqa` by condition, clean first."""
        return by_condition(self.results.vqa)

    def baseline(self, name: str) -> "JobResults":
        """This job with a baseline's `layers` and `positions` in place of its own."""
        layers, positions = (
            _take(frame, np.flatnonzero(frame["baseline"] == name))
            for frame in (self.results.baselines, self.results.baseline_positions)
        )
        return JobResults(self.config, self.results.replace(layers=layers, positions=positions))


def by_condition(vqa: pd.DataFrame) -> dict[str, Row]:
    """One job's or one group's rows of `vqa`, clean first."""
    rows = {row["condition"]: row for row in records(vqa)}
    return {name: rows[name] for name in (*ANSWER_CONDITIONS, *rows) if name in rows}


def split_jobs(results: Frames) -> Iterator[JobResults]:
    """Yield the jobs in the order of `results.jobs`."""
    frames = results.frames
    rows = {name: frame.groupby("job", observed=True).indices for name, frame in frames.items()}
    for config in records(results.jobs):
        own = {name: _take(frame, np.asarray(rows[name].get(config["job"], []), int)) for name, frame in frames.items()}
        yield JobResults(config, results.replace(**own))


def _take(frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """The rows usually adjoin, and a slice copies none of a sweep's millions."""
    if len(rows) and rows[-1] - rows[0] + 1 != len(rows):
        return frame.iloc[rows]
    return frame.iloc[rows[0] : rows[-1] + 1] if len(rows) else frame.iloc[:0]
