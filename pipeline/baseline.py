"""A probing baseline is the job's own series with one thing changed. `baselines=` names it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from ..models.components import COMPONENTS
from ..probing.recipes import Recipe
from ..reporting.results.tables import Table
from .job import Job
from .measuring.series import Series
from .scoring.probe_tables import LAYER_SCORES, NULLS, POSITION_SCORES, read_for, series_tables
from .scoring.probes import SeriesScores
from .scoring.scoring import Scoring
from .stage import Part, Stage, Tables, shared

BASELINE_LAYERS = Table(
    name="baselines",
    about="As `layers`, for each probing baseline.",
    columns=("baseline", *LAYER_SCORES),
    keys=("baseline", "component", "layer"),
    score="max_acc",
    is_accuracy=True,
)
BASELINE_POSITIONS = Table(
    name="baseline_positions",
    about="As `positions`, for each probing baseline.",
    columns=("baseline", *POSITION_SCORES),
    is_raw=True,
)


@dataclass
class Baseline(Stage):
    """A subclass has a `name`, any settings as dataclass fields, and `changed`."""

    chosen_by, tables = "baselines", (BASELINE_LAYERS, BASELINE_POSITIONS, NULLS)
    components: ClassVar[tuple[str, ...]] = COMPONENTS
    """Those that it can stand beside."""

    probe: tuple[Recipe, ...] = shared()
    paper_measures: bool = shared()

    def changed(self, series: Series) -> Series:
        raise NotImplementedError

    @classmethod
    def applies(cls, stages: Sequence[type[Stage]]) -> bool:
        return any(stage.name == "probe" for stage in stages)

    def parts(self, job: Job) -> list[Part]:
        parts = []
        for component in filter(self.components.__contains__, job.config.component.parts):
            series = self.changed(Series.of(component, self.probe[0]))
            read, tabulate = read_for(series, paper_measures=self.paper_measures), partial(self._tables, series)
            why_not = series.why_not(job.source)
            parts.append(Part(f"{self.name}-{component}", read, tabulate, {"baselines": self.name}, why_not))
        return parts

    def _tables(self, series: Series, scoring: Scoring) -> Tables:
        layers, positions, nulls = series_tables(SeriesScores(scoring, series), paper_measures=self.paper_measures)
        return {
            "baselines": layers.assign(baseline=self.name),
            "baseline_positions": positions.assign(baseline=self.name),
            "nulls": nulls.assign(series=self.name),
        }
