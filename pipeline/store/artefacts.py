"""The costly results that jobs share, such as probes and raw answers: put and got by key, whole or not at all.

Each is one safetensors file. Its metadata has the notes, a checksum, and the description that its key was made from.
"""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from ..console import warn
from .files import ResultsFolder
from .keys import Key, describe


@dataclass(frozen=True)
class Artefact:
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    """Of numbers or booleans."""
    notes: dict[str, Any] = field(default_factory=dict)
    """Anything that JSON holds."""

    @classmethod
    def not_applicable(cls, reason: str, **arrays: np.ndarray) -> "Artefact":
        return cls(arrays, {"why_not": reason})

    @property
    def why_not(self) -> str | None:
        return self.notes.get("why_not")


class Store(ResultsFolder):
    def path(self, key: Key) -> Path:
        return self.root / key.folder / f"{key.name}.safetensors"

    def put(self, key: Key, artefact: Artefact) -> None:
        # safetensors writes an array's memory as it lies, so a transposed one would come back scrambled.
        arrays = {name: np.asarray(array, order="C") for name, array in artefact.arrays.items()}
        notes = json.dumps(artefact.notes, default=lambda value: value.tolist())
        metadata = {"notes": notes, "checksum": _checksum(arrays, notes)}
        metadata["description"] = json.dumps(describe(key.description))
        self.write(self.path(key), safetensors.numpy.save(arrays, metadata))

    def get(self, key: Key) -> Artefact | None:
        """None if it is not there yet, or is damaged."""
        if not (path := self.path(key)).exists():
            return None
        try:
            with safe_open(path, "numpy") as file:
                metadata, arrays = file.metadata(), file.get_tensors()
            if metadata["checksum"] == _checksum(arrays, metadata["notes"]):
                return Artefact(arrays, json.loads(metadata["notes"]))
        except PermissionError:
            raise
        except (SafetensorError, OSError, ValueError, TypeError, KeyError):
            pass
        warn(f"{path} is damaged and will be computed again")
        return None

    def require(self, key: Key) -> Artefact:
        """One that an earlier step has put."""
        if (artefact := self.get(key)) is None:
            raise FileNotFoundError(f"{self.path(key)} vanished while the job ran: run the same command again")
        return artefact

    def discard(self, key: Key) -> None:
        self.path(key).unlink(missing_ok=True)


def _checksum(arrays: dict[str, np.ndarray], notes: str) -> str:
    total = hashlib.sha256(notes.encode())
    for name, array in sorted(arrays.items()):
        total.update(f"{name}{array.dtype}{array.shape}".encode())
        total.update(array.ravel().view(np.uint8).data)
    return total.hexdigest()
