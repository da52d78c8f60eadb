"""Building a table from rows of cells, and laying one out for the page and for LaTeX."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import pandas as pd

from ..exhibits import Link, ShownTable
from ..text import MISSING, NOT_APPLICABLE

Heading = str | tuple[str, str]
"""A column's name, or the name of the columns that it belongs with and its own."""
Cell = str | tuple[str, Link]
Cells = dict[Heading, Cell]

PROSE = 40
"""A column with more characters than this may wrap."""
_NUMBER = re.compile(rf"[−+<\[]?\s?\d[\d\s.,%/*()\[\]−+]*|{NOT_APPLICABLE}")


def tabulate(rows: Sequence[Mapping[Heading, Cell]], *, data: pd.DataFrame, **exhibit: Any) -> ShownTable:
    """A table of these rows, less the columns in which no row says anything."""
    texts = [{name: cell if isinstance(cell, str) else cell[0] for name, cell in row.items()} for row in rows]
    named = dict.fromkeys(name for row in rows for name in row)
    headings = [name for name in named if any(row.get(name, "") not in ("", MISSING) for row in texts)]
    pairs = [name if isinstance(name, tuple) else ("", name) for name in headings]
    columns = pd.MultiIndex.from_tuples(pairs) if any(over for over, _ in pairs) else pd.Index(headings)
    cells = pd.DataFrame([[row.get(name, MISSING) for name in headings] for row in texts], columns=columns)
    links = {
        (down, across): cell[1]
        for down, row in enumerate(rows)
        for across, name in enumerate(headings)
        if isinstance(cell := row.get(name), tuple)
    }
    return ShownTable(cells=cells, links=links, data=data.reset_index(drop=True), **exhibit)


def as_rows(columns: Mapping[str, Sequence[str]]) -> list[Cells]:
    """Rows for `tabulate`, from columns of text."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@dataclass(frozen=True)
class Typeset:
    """A table's text as it is set."""

    spans: list[tuple[str, int]]
    """The upper headings and how many columns each covers. Empty if there is one level."""
    headings: list[str]
    kinds: list[str]
    """Each column's: "number", "text" or "prose"."""
    rows: list[list[str]]
    rules: set[int]
    """The rows that begin a new block. The first column names a block once."""


def layout(table: ShownTable) -> Typeset:
    rows = [[MISSING if pd.isna(cell) else str(cell) for cell in row] for row in table.cells.to_numpy().tolist()]
    columns = table.cells.columns
    over: list[str] = list(columns.get_level_values(0)) if columns.nlevels > 1 else []
    kinds = [_kind([row[across] for row in rows]) for across in range(len(columns))]
    starts = {down for down in range(1, len(rows)) if rows[down][:1] != rows[down - 1][:1]}
    in_blocks = kinds[:1] == ["text"] and 3 * (len(starts) + 1) <= 2 * len(rows)  # one chance repeat makes no blocks
    if in_blocks:
        rows = [row if not down or down in starts else ["", *row[1:]] for down, row in enumerate(rows)]
    return Typeset(
        [(str(name), len(list(same))) for name, same in groupby(over)],
        [str(name) for name in columns.get_level_values(-1)],
        kinds,
        rows,
        starts if in_blocks else set(),
    )


def _kind(texts: list[str]) -> str:
    if all(text in ("", MISSING) or _NUMBER.fullmatch(text) for text in texts):
        return "number"
    return "prose" if max(map(len, texts)) > PROSE else "text"
