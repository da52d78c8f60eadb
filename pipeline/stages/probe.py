"""Probing: the job's own probe on each component, and the ladder where `probe=` has other rungs or a control."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from ...probing.recipes import Recipe
from ...reporting.results.pooling import MAIN_SERIES, ladder_series
from ...reporting.results.tables import Table
from ..job import Job
from ..measuring.series import Series
from ..scoring.probe_tables import LAYER_SCORES, NULLS, POSITION_SCORES, paper_max_acc, read_for, series_tables
from ..scoring.probes import SeriesScores
from ..scoring.scoring import Scoring
from ..stage import Part, Stage, Tables, shared

LAYERS = Table(
    name="layers",
    about="One row per component and layer: the accuracy at the best position.",
    columns=LAYER_SCORES,
    keys=("component", "layer"),
    score="max_acc",
    is_accuracy=True,
)
POSITIONS = Table(
    name="positions",
    about="One row per component, layer, test set and patch, token or region.",
    columns=POSITION_SCORES,
    is_raw=True,
)
LADDER = Table(
    name="ladder",
    about="As `layers`, for each rung of the probe ladder and its shuffled-label control.",
    columns=("rung", "shuffled", "place", *LAYER_SCORES, "note"),
    keys=("rung", "shuffled", "place", "component", "layer"),
    score="max_acc",
    is_accuracy=True,
)


@dataclass
class Probing(Stage):
    name, tables, needs, gives_verdicts = "probe", (LAYERS, POSITIONS, LADDER, NULLS), ("audit",), True

    probe: tuple[Recipe, ...] = shared()
    paper_measures: bool = shared()

    def parts(self, job: Job) -> list[Part]:
        parts = [self._own_part(job, component) for component in job.config.component.parts]
        if len(self.probe) > 1 or self.probe[0].needs_control:
            parts += [self._ladder_part(job, component) for component in job.config.component.parts]
        return parts

    def _own_part(self, job: Job, component: str) -> Part:
        series, lists = Series.of(component, self.probe[0]), {"stages": self.name, "component": component}
        read = read_for(series, paper_measures=self.paper_measures)
        return Part(component, read, partial(self._own_tables, series), lists, series.why_not(job.source))

    def _own_tables(self, series: Series, scoring: Scoring) -> Tables:
        layers, positions, nulls = series_tables(SeriesScores(scoring, series), paper_measures=self.paper_measures)
        return {"layers": layers, "positions": positions, "nulls": nulls.assign(series=MAIN_SERIES)}

    def _rungs(self, component: str) -> list[tuple[str, Series]]:
        return [
            (recipe.name, replace(Series.of(component, recipe), shuffled=shuffled))
            for recipe in self.probe
            for shuffled in (False, True)
        ]

    def _ladder_part(self, job: Job, component: str) -> Part:
        """It stays even where no rung applies, since its table gives the reasons."""
        applying = [series for _, series in self._rungs(component) if not series.why_not(job.source)]
        read = [own for series in applying for own in read_for(series, paper_measures=self.paper_measures)]
        return Part(f"ladder-{component}", read, partial(self._ladder_tables, component), {})

    def _ladder_tables(self, component: str, scoring: Scoring) -> Tables:
        rows, draws = [pd.DataFrame({"layer": [], "place": [], "verdict": [], "failed_test": []})], []
        for rung, series in self._rungs(component):
            names: dict[str, Any] = {"rung": rung, "shuffled": series.shuffled, "component": component}
            if reason := series.why_not(scoring.job.source):
                rows.append(pd.DataFrame([names | {"note": reason}]))
                continue
            scores = SeriesScores(scoring, series)
            layers, positions, nulls = series_tables(scores, paper_measures=self.paper_measures)
            rows += [table.assign(**names, note="") for table in (layers, *_by_place(scores, positions))]
            draws.append(nulls.assign(series=ladder_series(rung, shuffled=series.shuffled)))
        types = dict.fromkeys(("place", "verdict", "failed_test"), "str") | {"layer": "Int16", "shuffled": "bool"}
        ladder = pd.concat(rows, ignore_index=True).astype(types)
        return {"ladder": ladder, "nulls": pd.concat(draws, ignore_index=True)} if draws else {"ladder": ladder}


def _by_place(scores: SeriesScores, positions: pd.DataFrame) -> list[pd.DataFrame]:
    """Each place's own scores, for a probe that reads several."""
    places, layers = scores.places or [], range(scores.depth)
    return [
        pd.DataFrame(scores.headline(scores.best_credit(layer, slice(at, at + 1))) for layer in layers).assign(
            layer=layers, place=name, paper_max_acc=paper_max_acc(positions[positions["position"] == at])
        )
        for at, name in enumerate(places)
        if len(places) > 1
    ]
