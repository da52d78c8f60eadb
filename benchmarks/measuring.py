"""Timing, and what a benchmark reports."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import TypeVar

Value = TypeVar("Value")


def timed(work: Callable[[], Value]) -> tuple[Value, float]:
    start = perf_counter()
    return work(), perf_counter() - start


@dataclass(frozen=True)
class Check:
    """A difference between our outputs and the peer's, and how large it may be."""

    name: str
    found: float
    limit: float

    @property
    def passed(self) -> bool:
        return self.found <= self.limit  # NaN fails

    def __str__(self) -> str:
        return f"{'ok' if self.passed else 'FAILED'}: {self.name}: {self.found:.2g} (at most {self.limit:g})"


@dataclass(frozen=True, kw_only=True)
class Result:
    """One line of the table. Times are in seconds."""

    name: str
    ours: float
    peer: float | None = None
    notes: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
