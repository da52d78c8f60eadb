"""One job's share of the results. Everything is drawn per job, so no two jobs are ever averaged."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .results import COLUMNS, Results
from .settings import differing_settings
from .style import COMPONENTS, CONDITIONS

Row = dict[str, Any]


def records(frame: pd.DataFrame) -> list[Row]:
    """A frame's rows as dictionaries."""
    return [{str(name): value for name, value in row.items()} for row in frame.to_dict("records")]


@dataclass(frozen=True)
class Job:
    """The frames of a single job, and the settings that tell it from the others shown with it."""

    config: Row
    settings: tuple[str, ...]
    results: Results

    @property
    def title(self) -> str:
        """The aspect and the model."""
        return f"{self.config['aspect']} · {self.config['model']}"

    @property
    def chance(self) -> float:
        """The accuracy of guessing among the real labels; NaN if nothing is scored yet."""
        known = [*self.results.layers["chance"].dropna(), *self.results.vqa["chance"].dropna()]
        return float(known[0]) if known else float("nan")

    def layers(self, component: str) -> pd.DataFrame:
        """A component's rows of `layers`, in order of depth."""
        layers = self.results.layers
        return layers[layers["component"] == component].sort_values("layer")

    def positions(self, component: str) -> pd.DataFrame:
        """A component's rows of `positions`."""
        positions = self.results.positions
        return positions[positions["component"] == component]

    def peaks(self) -> dict[str, Row]:
        """For each probed component, the first layer with its highest `max_acc`."""
        scored = {component: self.layers(component).dropna(subset="max_acc") for component in COMPONENTS}
        return {
            component: records(rows.iloc[[int(rows["max_acc"].argmax())]])[0]
            for component, rows in scored.items()
            if len(rows)
        }

    def conditions(self) -> dict[str, Row]:
        """The rows of `vqa` by condition, clean first."""
        rows = {row["condition"]: row for row in records(self.results.vqa)}
        return {name: rows[name] for name in (*CONDITIONS, *rows) if name in rows}


def split_jobs(results: Results) -> Iterator[Job]:
    """Yield the jobs in the order of `results.jobs`, copying one job's rows at a time."""
    frames: dict[str, pd.DataFrame] = {name: getattr(results, name) for name in COLUMNS}
    rows = {name: frame.groupby("job", observed=True).indices for name, frame in frames.items()}
    for config, settings in zip(records(results.jobs), differing_settings(results.jobs), strict=True):
        own = {name: frame.iloc[rows[name].get(config["job"], [])] for name, frame in frames.items()}
        yield Job(config, settings, Results(**own))
