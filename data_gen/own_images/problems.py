"""Collecting all that is wrong with a manifest into one error."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from ...errors import UsageError

_IN_FULL = 50  # problems of one kind that get a line each. The rest share a line, which names all their rows
_SHORTEST_RANGE = 6


class Problems:
    """The problems of one manifest so far."""

    def __init__(self, manifest: Path) -> None:
        self._manifest = manifest
        self._by_kind: dict[str, list[tuple[list[int], str]]] = defaultdict(list)

    def add(self, rows: Iterable[int], text: str, *, kind: str | None = None) -> None:
        """Note a problem of `rows`, or of the whole file. `kind` stands in for `text` when there are very many."""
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


def name_rows(rows: Iterable[int]) -> str:
    """Every one of `rows` in few words, such as "rows 2, 3, 10-400"."""
    numbers = sorted(set(rows))
    parts: list[str] = []
    for _, members in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        run = [number for _, number in members]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) >= _SHORTEST_RANGE else map(str, run)
    return f"row{'s' * (len(numbers) > 1)} {', '.join(parts)}"
