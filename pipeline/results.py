"""The results that users get: the frames of every built-in stage, and of any other that was stored."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ..reporting.results.frames import Frames
from .registry import built_in_tables
from .store.loading import read_frames


class Results(Frames):
    """The results of some jobs: a pandas frame for each table, such as `layers`. Accuracies are fractions."""

    @classmethod
    def of(cls, **frames: pd.DataFrame) -> "Results":
        """Results from some frames. The others are empty."""
        return cls(built_in_tables(), frames)

    def _repr_html_(self) -> str:
        from ..reporting.outputs.notebook import results_html

        return results_html(self)


def read_results(records: Iterable[Path]) -> Results:
    found = read_frames(records, built_in_tables())
    return Results(found.tables, found.frames)
