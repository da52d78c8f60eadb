"""The error for problems that the user can put right."""

from numbers import Integral


class UsageError(ValueError):
    """Bad input or an unsuitable machine. The command line prints the message alone."""


def require_integers(*, minimum: int = 1, **values: object) -> None:
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
            raise UsageError(f"{name} must be a whole number of at least {minimum}, got {value!r}")
