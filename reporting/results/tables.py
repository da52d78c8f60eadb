"""The declaration of a table of results: its columns, what names a row, and how seeds pool."""

from dataclasses import dataclass

import pandas as pd

from ...errors import UsageError

ID_COLUMNS = ("job", "model", "aspect", "layout", "seed", "method")
"""Columns that every row of every frame has."""
METHOD, EARLIER_METHOD = 2, 1
"""The values of `method`. Results of different methods are never pooled."""
EARLIER_METHOD_NOTE = (
    "They were made by the earlier method, whose probe scores, verdicts and causal effects are unreliable. "
    "Run their commands again: CHANGELOG.md lists what changes."
)
NO_MODEL = "none"
"""The `model` of a job that only audits or exports data."""


@dataclass(frozen=True, kw_only=True)
class Table:
    name: str
    """`results.NAME` is its frame."""
    about: str
    """A sentence or two for the reader."""
    columns: tuple[str, ...]
    """All but `ID_COLUMNS`. An interval is `ci_low` and `ci_high` for the score, else `NAME_ci_low` and so on."""
    keys: tuple[str, ...] = ()
    """The columns that name a row within a job."""
    score: str | None = None
    """The headline. Seeds are pooled only in a table that has one: floats are averaged, and `counts` are added."""
    counts: tuple[str, ...] = ("images",)
    is_accuracy: bool = False
    """Whether the score lies from 0 to 1, so that it gets an interval across seeds."""
    is_raw: bool = False
    """Whether it is too long to show whole, in W&B or in a chapter."""

    def __post_init__(self) -> None:
        if not self.name.isidentifier() or self.name.startswith("_"):
            raise UsageError(f"a table's name must be a Python name with no leading _, got {self.name!r}")
        if unknown := {*self.keys, *filter(None, [self.score])} - set(self.columns):
            raise UsageError(f"table {self.name}: add its keys and score to its columns, which lack {sorted(unknown)}")
        if taken := {*ID_COLUMNS, "group", "seeds", "settings"} & set(self.columns):
            raise UsageError(f"table {self.name}: rename {sorted(taken)}, which every table is given")

    def empty(self) -> pd.DataFrame:
        return pd.DataFrame(columns=[*ID_COLUMNS, *self.columns])


JOBS = Table(
    name="jobs",
    about="One row per job: its flattened config, of which these are some columns.",
    columns=(
        *("model.checkpoint", "model.image_size", "aspect.question", "probe.name"),
        *("data.per_class", "data.layouts", "dtype", "revision", "component", "stages", "variant"),
    ),
    is_raw=True,
)


def with_interval(name: str) -> tuple[str, str, str]:
    return name, f"{name}_ci_low", f"{name}_ci_high"


def own_columns(frame: pd.DataFrame) -> list[str]:
    """Those that its table declares."""
    return [name for name in frame.columns if name not in ID_COLUMNS]
