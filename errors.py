"""The error for problems that the user can put right."""

from collections.abc import Collection
from numbers import Integral


class UsageError(ValueError):
    """Bad input or an unsuitable machine. The command line prints the message alone."""


def require_integers(*, minimum: int = 1, **values: object) -> None:
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
            raise UsageError(f"{name} must be a whole number of at least {minimum}, got {value!r}")


def require_range(key: str, value: float | None, low: float, high: float) -> None:
    """None passes."""
    if value is not None and not low <= value <= high:
        raise UsageError(f"{key} must be from {low} to {high:.0f}, got {value}")


def require_among(key: str, values: Collection[str], allowed: Collection[str]) -> None:
    if not values or any(value not in allowed for value in values):
        raise UsageError(f"{key} takes {', '.join(allowed)}; got [{', '.join(map(str, values))}]")


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split())
