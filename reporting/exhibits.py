"""Figures and tables, described once for both the page and the export. All their text is plain text."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True)
class Exhibit:
    name: str
    """Unique in a report, and safe as a file name."""
    title: str
    caption: str


@dataclass(frozen=True, kw_only=True)
class Plot(Exhibit):
    draw: Callable[[], Figure]


@dataclass(frozen=True, kw_only=True)
class Table(Exhibit):
    cells: pd.DataFrame
    """As the page and LaTeX show it: text under readable headings."""
    data: pd.DataFrame
    """The unrounded numbers behind it, for CSV."""


@dataclass(frozen=True, kw_only=True)
class Chapter:
    name: str
    title: str
    lead: str
    """What the chapter answers, in a sentence or two."""
    exhibits: list[Exhibit]
