"""Figures and tables, described once for both the page and the export. All their text is plain text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True)
class Exhibit:
    name: str
    """Unique in a report, and safe as a file name."""
    title: str
    caption: str
    jobs: tuple[str, ...] = ()
    """The page shows it while one of these jobs is chosen, or always if there are none."""
    folded: bool = False
    """Whether the page shows only its title until it is opened."""


@dataclass(frozen=True, kw_only=True)
class Plot(Exhibit):
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Link:
    """Where a cell leads on the page: to a job, or to its group's raw answers in one condition."""

    job: str
    condition: str | None = None
    score: str = "parsed"
    """The column of `answers` that the cell scores, or "invalid" for the answers that name no single label."""


@dataclass(frozen=True, kw_only=True)
class Table(Exhibit):
    cells: pd.DataFrame
    """As the page and LaTeX show it: text under readable headings, which may have two levels."""
    data: pd.DataFrame
    """The unrounded numbers behind it, for CSV."""
    links: Mapping[tuple[int, int], Link] = field(default_factory=dict)
    """By the row and column of `cells`, counted from 0."""


@dataclass(frozen=True, kw_only=True)
class Chapter:
    name: str
    title: str
    lead: str
    """What the chapter answers, in a sentence or two."""
    exhibits: list[Exhibit]
