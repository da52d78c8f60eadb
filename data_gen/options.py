"""Checking the `options` of an aspect or a layout."""

from collections.abc import Mapping
from typing import Any

from ..errors import UsageError


def with_defaults(owner: str, options: Mapping[str, Any] | None, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """`options` laid over `defaults`. A key without a default is refused, since it would do nothing."""
    for key in options or {}:
        if key not in defaults:
            raise UsageError(f"{owner} has no option {key!r} (its options: {', '.join(defaults) or 'none'})")
    return {**defaults, **(options or {})}
