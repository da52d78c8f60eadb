"""Figures and tables, described once for both the page and the export. All their text is plain text."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict, TypeVar

import pandas as pd

if TYPE_CHECKING:  # the terminal's summary must not wait for matplotlib
    from matplotlib.figure import Figure

_MAX_NAME = 90

Item = TypeVar("Item")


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


class Naming(TypedDict):
    """The fields of an exhibit that say whose it is."""

    name: str
    title: str
    jobs: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Plot(Exhibit):
    draw: Callable[[], "Figure"]


@dataclass(frozen=True)
class Link:
    """Where a cell leads on the page: to a job, or to its group's raw answers in one condition."""

    job: str
    condition: str | None = None
    score: str = "parsed"
    """The column of `answers` that the cell scores, or "invalid" for the answers that name no single label."""


@dataclass(frozen=True, kw_only=True)
class ShownTable(Exhibit):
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


def exhibit_name(kind: str, subject: str) -> str:
    """A file name. Whatever had to be dropped from `subject` is replaced by a digest, so that names stay unique."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", subject.lower())[:_MAX_NAME].strip("-")
    if safe != subject:
        safe += f"-{hashlib.sha256(subject.encode()).hexdigest()[:8]}"
    return f"{kind}-{safe}"


def pages(items: Sequence[Item], size: int) -> Iterator[tuple[str, str, Sequence[Item]]]:
    """Items in even shares of at most `size`, each with what to add to its exhibit's kind and to its title."""
    count = -(-len(items) // size)
    for page in range(count):
        own = items[page * len(items) // count : (page + 1) * len(items) // count]
        yield (f"-{page + 1}", f" ({page + 1} of {count})", own) if count > 1 else ("", "", own)
