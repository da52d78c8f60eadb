"""A stage is one step of a study, which `stages=` names. Its class holds its settings, its work and its tables.

docs/architecture.md shows how to write one.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from ..reporting.results.frames import Frames
from ..reporting.results.tables import Table
from .job import Job
from .measuring.measurement import Measurement
from .scoring.scoring import Scoring
from .store.artefacts import Store

Tables = dict[str, pd.DataFrame]


def shared() -> Any:
    """A stage's field that is filled from the top-level setting of its name: one of `SharedSettings`."""
    return field(default=None, metadata={"shared": True, "omegaconf_ignore": True})


@dataclass(frozen=True)
class Part:
    """A piece of a job's results that is finished and stored by itself. Most stages have one."""

    name: str
    measurements: Sequence[Measurement]
    tabulate: Callable[[Scoring], Tables]
    lists: dict[str, str]
    """What it adds to the `stages`, `baselines` and `component` columns of `results.jobs`."""
    why_not: str | None = None
    """If it does not apply, it is skipped with this warning."""


@dataclass
class Stage(Measurement):
    """Its dataclass fields are its settings, typed as `NAME.field=`. If it has `measure`, it is a measurement too."""

    name: ClassVar[str]
    tables: ClassVar[tuple[Table, ...]] = ()
    needs: ClassVar[tuple[str, ...]] = ()
    """The stages that run whenever it does."""
    needs_model: ClassVar[bool] = True
    gives_verdicts: ClassVar[bool] = False
    """If so, a job warns when it has too few images for one."""
    chosen_by: ClassVar[str | None] = "stages"
    """The setting that names it. None if it joins a job by itself."""

    def check(self) -> None:
        """Raise `UsageError` for a setting that its type does not rule out."""

    def tabulate(self, scoring: Scoring) -> Tables:
        """A frame for each of `tables`, from the stored measurements. No model is loaded."""
        raise NotImplementedError

    def measurements(self, job: Job) -> list[Measurement]:
        """What `tabulate` reads."""
        return [] if type(self).measure is Measurement.measure else [self]

    def parts(self, job: Job) -> list[Part]:
        lists = {self.chosen_by: self.name} if self.chosen_by else {}
        return [Part(self.name, self.measurements(job), self.tabulate, lists)]

    @classmethod
    def joins(cls, parts: Collection[str]) -> bool:
        """For one that no setting names: whether a job with these parts gets it."""
        return False

    @classmethod
    def applies(cls, stages: Sequence[type["Stage"]]) -> bool:
        """For a baseline: whether it has anything to stand beside in a job with these stages."""
        return True

    @property
    def label(self) -> str:
        return self.name

    @property
    def settings(self) -> dict[str, Any]:
        """Its own, without the shared ones."""
        return {own.name: getattr(self, own.name) for own in fields(self) if not own.metadata.get("shared")}

    @classmethod
    def shared_names(cls) -> list[str]:
        return [own.name for own in fields(cls) if own.metadata.get("shared")]


@dataclass
class Output(Stage):
    """A stage that adds no table, and writes files for people to read."""

    title: ClassVar[str]
    needs_model = False

    def parts(self, job: Job) -> list[Part]:
        return []


class JobOutput(Output):
    def write(self, job: Job) -> Path:
        raise NotImplementedError


class FolderOutput(Output):
    """It covers all that a results folder holds, and belongs to no one job."""

    def write(self, store: Store, read: Callable[[Iterable[Path]], Frames], *, force: bool) -> Path:
        """`read` loads the parts with some records. Without `force`, what is up to date may be left alone."""
        raise NotImplementedError
