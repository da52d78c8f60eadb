"""The names under which results are stored. A key is derived from a description of all that changes the numbers."""

import hashlib
import json
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from typing import Any, TypeVar

from ..config.user_code import user_code

# Raise it with any change to the numbers that extraction, probes, answers or interventions give.
METHOD_VERSION = 4
# Raise this one instead if only parsing, statistics or the audit change: tables are then rebuilt without a model.
TABLES_VERSION = 4

Value = TypeVar("Value")


def unmeasured(default: Value) -> Value:
    """A dataclass field that changes no stored measurement, such as a threshold that only a table applies."""
    return field(default=default, metadata={"unmeasured": True})


def describe(value: Any) -> Any:
    """As JSON. A dataclass gives its name, its fields and any user's code, so that no new field is forgotten."""
    if is_dataclass(value) and not isinstance(value, type):
        own = {f.name: getattr(value, f.name) for f in fields(value) if not f.metadata.get("unmeasured")}
        kind, given = type(value), vars(value).get("built_from", {})
        if not given and "__init__" in vars(kind) and "__dataclass_fields__" not in vars(kind):
            given = vars(value)  # a user's subclass that is no dataclass itself
        return describe(given | own | {"class": kind.__name__, "code": code_digest(kind)})
    if isinstance(value, dict):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(describe, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value  # so that 2.0 is 2


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(describe(parts), sort_keys=True).encode()).hexdigest()[:24]


def code_digest(kind: type) -> str | None:
    """Of a user's class. None for a built-in one, which the version numbers cover."""
    return digest(code)[:12] if (code := user_code(kind)) else None


@dataclass(frozen=True)
class Key:
    folder: str
    label: str
    """For people who look into the folder."""
    description: dict[str, Any]

    @cached_property
    def name(self) -> str:
        return f"{self.label}-{digest(self.description)}"
