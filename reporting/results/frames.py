"""The results of any number of jobs, as one tidy frame for each table."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Self

import pandas as pd

from ...errors import UsageError
from .pooling import pooled, seed_groups, verdicts
from .tables import Table


class Frames:
    """Each frame is an attribute with its table's name. Accuracies are fractions, and any frame may be empty."""

    tables: dict[str, Table]
    """What each frame holds."""

    def __init__(self, tables: Mapping[str, Table], frames: Mapping[str, pd.DataFrame]) -> None:
        if unknown := set(frames) - set(tables):
            raise UsageError(f"no table is called {', '.join(sorted(unknown))}")
        self.tables = dict(tables)
        vars(self).update({name: frames[name] if name in frames else table.empty() for name, table in tables.items()})

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> pd.DataFrame: ...

    @property
    def frames(self) -> dict[str, pd.DataFrame]:
        """Every frame, by name."""
        return {name: getattr(self, name) for name in self.tables}

    def replace(self, **frames: pd.DataFrame) -> Self:
        """A copy with these frames in place of its own."""
        return type(self)(self.tables, self.frames | frames)

    @cached_property
    def groups(self) -> "pd.Series[str]":
        """For each job id, the name of its group: the jobs whose settings differ in `seed` alone."""
        return seed_groups(self.jobs)

    def pooled(self, frame: str) -> pd.DataFrame:
        """A frame with the seeds of each group pooled: `group` and `seeds` take the place of `job` and `seed`."""
        if frame not in (scored := [name for name, table in self.tables.items() if table.score]):
            raise UsageError(f"pooled takes {', '.join(scored)}; got {frame!r}")
        return pooled(self.tables[frame], getattr(self, frame), self.groups, self.nulls)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """One row per group and component: whether the label is decodable, from which layer, and the peak."""
        return verdicts(self.pooled("layers"))

    def select(self, jobs: Iterable[str]) -> Self:
        """Return the results of these jobs alone. An unknown id raises `KeyError`."""
        wanted = [jobs] if isinstance(jobs, str) else list(jobs)
        if unknown := set(wanted) - set(self.jobs["job"]):
            raise KeyError(f"no such job: {', '.join(sorted(unknown))}")
        return self.replace(
            **{name: f[f["job"].isin(wanted)].reset_index(drop=True) for name, f in self.frames.items()}
        )

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={len(frame):,}" for name, frame in self.frames.items() if len(frame))
        return f"{type(self).__name__}(rows: {sizes})"
