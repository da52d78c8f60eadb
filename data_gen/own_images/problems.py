"""Collecting all that is wrong with a manifest into one error."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ...errors import UsageError

_IN_FULL = 50  # problems of one kind that get a line each. The rest share a line, which names all their rows
_SHORTEST_RANGE = 6
_FILES_NAMED = 5


class Row(NamedTuple):
    """Where an image is listed.

    Attributes:
        file: In a folder, the metadata file, or the image itself if there is none. Empty in a single manifest.
        number: As a spreadsheet shows it, or 0 for the whole file.
    """

    file: str
    number: int


class Problems:
    """The problems of one manifest or folder so far."""

    def __init__(self, manifest: Path) -> None:
        self._manifest = manifest
        self._by_kind: dict[str, list[tuple[list[Row], str]]] = defaultdict(list)

    def add(self, rows: Iterable[Row], text: str, *, kind: str | None = None) -> None:
        """Note a problem of `rows`, or of the whole set. `kind` stands in for `text` when there are very many."""
        self._by_kind[kind or text].append((sorted(rows), text))

    def __bool__(self) -> bool:
        return bool(self._by_kind)

    def error(self) -> UsageError:
        """The error that lists them, one to a line, in the order of their rows."""
        lines, summaries = [], []
        for kind, found in self._by_kind.items():
            found.sort()
            lines += found[:_IN_FULL]
            if rest := found[_IN_FULL:]:
                summaries.append(([row for rows, _ in rest for row in rows], f"{kind} ({len(rest):,} more)"))
        count = sum(map(len, self._by_kind.values()))
        listed = [f"{name_rows(rows)}: {text}" if rows else text for rows, text in sorted(lines) + summaries]
        return UsageError("\n  ".join([f"{self._manifest} has {count:,} problem{'s' * (count > 1)}:", *listed]))


@dataclass(frozen=True)
class FileProblems:
    """Adds to `all` by the row numbers of one `file`."""

    all: Problems
    file: str

    def add(self, numbers: Iterable[int], text: str, *, kind: str | None = None) -> None:
        rows = [Row(self.file, number) for number in numbers]
        self.all.add(rows or ([Row(self.file, 0)] if self.file else []), text, kind=kind)


def name_rows(rows: Iterable[Row]) -> str:
    """`rows` in few words, such as "rows 2, 3, 10-400" or "test/metadata.csv row 7"."""
    parts = []
    for file, members in groupby(sorted(set(rows)), key=lambda row: row.file):
        numbers = [row.number for row in members if row.number]
        parts.append(f"{file} {_name_numbers(numbers)}".strip() if numbers else file)
    return name_some(parts)


def name_some(names: list[str]) -> str:
    """The first few of `names`, and how many follow."""
    rest = len(names) - _FILES_NAMED
    return ", ".join(names[:_FILES_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def _name_numbers(numbers: list[int]) -> str:
    parts: list[str] = []
    for _, members in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        run = [number for _, number in members]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) >= _SHORTEST_RANGE else map(str, run)
    return f"row{'s' * (len(numbers) > 1)} {', '.join(parts)}"
