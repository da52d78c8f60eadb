"""Scores with their intervals, as arrays to draw and as text for tables and captions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..text import NOT_APPLICABLE, count_text, percent, score_columns, with_bounds

Floats = NDArray[np.float64]


def floats(column: pd.Series) -> Floats:
    """A column of any type as floats, NaN where it is missing."""
    return column.to_numpy(float, na_value=np.nan)


@dataclass(frozen=True)
class Scores:
    """Some rows' values of one score, in the unit in which they are shown."""

    value: Floats
    low: Floats
    high: Floats

    @classmethod
    def percent(cls, rows: pd.DataFrame, name: str) -> "Scores":
        return cls(*(100 * floats(rows[column]) for column in score_columns(name)))

    @classmethod
    def logits(cls, rows: pd.DataFrame, name: str) -> "Scores":
        return cls(*(floats(rows[column]) for column in score_columns(name)))

    @property
    def excludes_zero(self) -> np.ndarray:
        return np.asarray((self.low > 0) | (self.high < 0))

    def texts(self, decimals: int = 1, *, signed: bool = False) -> list[str]:
        """Each as `value [low, high]`, or a dash if it is missing."""
        return [
            with_bounds(value, low, high, decimals, signed=signed)
            for value, low, high in zip(self.value, self.low, self.high, strict=True)
        ]


def logit_decimals(values: Floats) -> int:
    """Enough for three digits of the largest: a small model's effects would all round to 0.00."""
    largest = np.nanmax(np.abs(values), initial=1e-9)
    return int(np.clip(2 - np.floor(np.log10(largest)), 2, 4))


def percents(column: pd.Series) -> list[str]:
    """Fractions in percent, without the sign, which belongs in the heading."""
    return [percent(value, "") for value in floats(column)]


def whole_numbers(column: pd.Series) -> list[str]:
    """Counts or layers as text."""
    return [count_text(value) for value in column]


def span(column: pd.Series) -> str:
    """The one count that these rows share, or the range of their counts."""
    return " to ".join(dict.fromkeys([count_text(column.min()), count_text(column.max())]))


def footnotes(rows: pd.DataFrame, score: str, subjects: list[str]) -> list[str]:
    """A line for each note, naming the subjects of the rows that carry it."""
    found: dict[str, dict[str, None]] = {}
    for note, value, subject in zip(rows["note"].fillna(""), floats(rows[score]), subjects, strict=True):
        if note:
            found.setdefault(f"{NOT_APPLICABLE}, {note}" if np.isnan(value) else note, {})[subject] = None
    return [": ".join(filter(None, ["; ".join(filter(None, names)), note])) for note, names in found.items()]


def labels(column: pd.Series, names: dict[str, str] | None = None) -> list[str]:
    """Readable names, and nothing for a row that has none, such as one that says why a whole stage is N/A."""
    return ["" if pd.isna(value) else (names or {}).get(value, str(value)) for value in column]


def in_order(column: pd.Series, known: tuple[str, ...] | dict[str, str]) -> list[str]:
    """A column's values: the known ones in their order, then any others as they appear."""
    present = list(column.dropna().unique())
    return [name for name in dict.fromkeys([*known, *present]) if name in present]
