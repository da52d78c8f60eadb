"""The costly intermediate results that jobs share: probes, predictions, raw answers, logits and audits."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import safetensors.numpy
from jaxtyping import UInt8
from safetensors import SafetensorError, safe_open

from .console import warn
from .files import ResultsFolder, parquet_bytes
from .keys import Keys
from .readers import Reader

Loaded = TypeVar("Loaded")


@dataclass(frozen=True)
class Predictions:
    codes: UInt8[np.ndarray, "layers images positions"]
    cols: int | None = None
    """The width of the grid, if the positions are patches."""
    tokens: list[str] | None = None
    places: list[str] | None = None
    checks: dict[str, np.ndarray] = field(default_factory=dict)
    """For located probes, every layer's `fits` and `decoy_z`."""


@dataclass(frozen=True)
class Trace:
    """The logits of `twins` or `knockout` on one test set, images first, and what their other axes stand for."""

    arrays: dict[str, np.ndarray]
    names: dict[str, Any]
    """Just `why_not` if the instrument does not apply."""


class Artefacts:
    """One job's view of the store. Each reader gives None for what is not there yet."""

    def __init__(self, folder: ResultsFolder, keys: Keys) -> None:
        self.folder, self.keys = folder, keys

    def _probes_path(self, reader: Reader, *, partial: bool) -> Path:
        return self.folder.root / "probes" / f"{self.keys.probes(reader)}{'.partial' * partial}.safetensors"

    def _predictions_path(self, reader: Reader, subset: int) -> Path:
        return self.folder.root / "predictions" / f"{self.keys.predictions(reader, subset)}.safetensors"

    def _answers_path(self, condition: str, subset: int) -> Path:
        return self.folder.root / "answers" / f"{self.keys.answers(condition, subset)}.parquet"

    def _lead_in_path(self, random_weights: bool) -> Path:
        return self.folder.root / "answers" / f"{self.keys.lead_in(random_weights)}.json"

    def _trace_path(self, instrument: str, subset: int) -> Path:
        return self.folder.root / "traces" / f"{self.keys.trace(instrument, subset)}.safetensors"

    def _audit_path(self, table: str) -> Path:
        return self.folder.root / "audits" / f"{table}-{self.keys.audit}.parquet"

    def probes(self, reader: Reader, *, partial: bool = False) -> list[Any] | None:
        """Every layer's probe, or with `partial` those of the first layers that an unfinished job left."""

        def read(path: Path) -> list[Any]:
            from safetensors.torch import load

            stacked = load(path.read_bytes())
            layers = zip(*stacked.values(), strict=True)
            return [reader.restore(dict(zip(stacked, tensors, strict=True))) for tensors in layers]

        return _read(self._probes_path(reader, partial=partial), read)

    def save_probes(self, reader: Reader, probes: list[Any], *, partial: bool = False) -> None:
        stacked = {name: np.stack([getattr(probe, name) for probe in probes]) for name in vars(probes[0])}
        self.folder.write(self._probes_path(reader, partial=partial), _safetensors(stacked))
        if not partial:
            self._probes_path(reader, partial=True).unlink(missing_ok=True)

    def predictions(self, reader: Reader, subset: int) -> Predictions | None:
        def read(path: Path) -> Predictions:
            with safe_open(path, "numpy") as file:
                arrays = safetensors.numpy.load_file(path)
                return Predictions(arrays.pop("codes"), **json.loads(file.metadata()["positions"]), checks=arrays)

        return _read(self._predictions_path(reader, subset), read)

    def save_predictions(self, reader: Reader, subset: int, predictions: Predictions) -> None:
        positions = {name: value for name, value in vars(predictions).items() if name not in ("codes", "checks")}
        content = _safetensors({"codes": predictions.codes, **predictions.checks}, positions=positions)
        self.folder.write(self._predictions_path(reader, subset), content)

    def answers(self, condition: str, subset: int) -> pd.DataFrame | None:
        """Per image: `text`, `log_probs`, `rotation`, `patched_ratio`, `k` for a dose, and `why_not` if N/A."""
        return _read(self._answers_path(condition, subset), pd.read_parquet)

    def save_answers(self, condition: str, subset: int, answers: pd.DataFrame) -> None:
        self.folder.write(self._answers_path(condition, subset), parquet_bytes(answers))

    def lead_in(self, random_weights: bool) -> tuple[int, ...] | None:
        """The tokens that the model usually says before its answer."""
        return _read(self._lead_in_path(random_weights), lambda path: tuple(json.loads(path.read_bytes())))

    def save_lead_in(self, random_weights: bool, tokens: tuple[int, ...]) -> None:
        self.folder.write(self._lead_in_path(random_weights), json.dumps(tokens).encode())

    def trace(self, instrument: str, subset: int) -> Trace | None:
        def read(path: Path) -> Trace:
            with safe_open(path, "numpy") as file:
                return Trace(safetensors.numpy.load_file(path), json.loads(file.metadata()["names"]))

        return _read(self._trace_path(instrument, subset), read)

    def save_trace(self, instrument: str, subset: int, trace: Trace) -> None:
        self.folder.write(self._trace_path(instrument, subset), _safetensors(trace.arrays, names=trace.names))

    def audit(self, table: str) -> pd.DataFrame | None:
        return _read(self._audit_path(table), pd.read_parquet)

    def save_audit(self, table: str, content: pd.DataFrame) -> None:
        self.folder.write(self._audit_path(table), parquet_bytes(content))


def _safetensors(arrays: dict[str, np.ndarray], **notes: object) -> bytes:
    # safetensors writes an array's memory as it lies, so a transposed one would come back scrambled.
    dense = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save(dense, {name: json.dumps(note) for name, note in notes.items()})


def stored(artefact: Loaded | None) -> Loaded:
    """An artefact that an earlier step has saved."""
    if artefact is None:
        raise FileNotFoundError("a result file vanished while the job ran: run the same command again")
    return artefact


def _read(path: Path, read: Callable[[Path], Loaded]) -> Loaded | None:
    if not path.exists():
        return None
    try:
        return read(path)
    except (SafetensorError, ValueError, OSError) as error:
        if isinstance(error, PermissionError):
            raise
        warn(f"{path} is damaged and will be computed again")
        return None
