"""The costly intermediate results that jobs share: probes, predictions and raw answers."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import safetensors.numpy
import torch
from jaxtyping import UInt8
from safetensors import SafetensorError, safe_open

from ..probing.probe import Probe
from .console import warn
from .files import ResultsFolder, parquet_bytes
from .keys import Keys

Loaded = TypeVar("Loaded")


@dataclass(frozen=True)
class Predictions:
    codes: UInt8[np.ndarray, "layers images positions"]
    cols: int | None
    """The width of the grid, for image components."""
    tokens: list[str] | None
    image_size: int


class Artefacts:
    """One job's view of the store. Each reader gives None for what is not there yet."""

    def __init__(self, folder: ResultsFolder, keys: Keys) -> None:
        self.folder, self.keys = folder, keys

    def _probes_path(self, component: str, *, partial: bool) -> Path:
        return self.folder.root / "probes" / f"{self.keys.probes(component)}{'.partial' * partial}.safetensors"

    def _predictions_path(self, component: str, subset: int) -> Path:
        return self.folder.root / "predictions" / f"{self.keys.predictions(component, subset)}.safetensors"

    def _answers_path(self, condition: str, subset: int) -> Path:
        return self.folder.root / "answers" / f"{self.keys.answers(condition, subset)}.parquet"

    def probes(self, component: str, *, partial: bool = False) -> list[Probe] | None:
        """Every layer's probe, or with `partial` those of the first layers that an unfinished job left."""

        def read(path: Path) -> list[Probe]:
            stacked = {name: torch.from_numpy(part) for name, part in safetensors.numpy.load_file(path).items()}
            layers = range(len(stacked["weight"]))
            return [Probe(**{name: part[layer] for name, part in stacked.items()}) for layer in layers]

        return _read(self._probes_path(component, partial=partial), read)

    def save_probes(self, component: str, probes: list[Probe], *, partial: bool = False) -> None:
        stacked = {name: np.stack([getattr(probe, name) for probe in probes]) for name in vars(probes[0])}
        self.folder.write(self._probes_path(component, partial=partial), safetensors.numpy.save(stacked))
        if not partial:
            self._probes_path(component, partial=True).unlink(missing_ok=True)

    def predictions(self, component: str, subset: int) -> Predictions | None:
        def read(path: Path) -> Predictions:
            with safe_open(path, "numpy") as file:
                return Predictions(file.get_tensor("codes"), **json.loads(file.metadata()["positions"]))

        return _read(self._predictions_path(component, subset), read)

    def save_predictions(self, component: str, subset: int, predictions: Predictions) -> None:
        positions = json.dumps({name: value for name, value in vars(predictions).items() if name != "codes"})
        content = safetensors.numpy.save({"codes": predictions.codes}, {"positions": positions})
        self.folder.write(self._predictions_path(component, subset), content)

    def answers(self, condition: str, subset: int) -> pd.DataFrame | None:
        """Per image: `text`, `log_probs`, `rotation`, `patched_ratio`, `image_size`, and `why_not` if N/A."""
        return _read(self._answers_path(condition, subset), pd.read_parquet)

    def save_answers(self, condition: str, subset: int, answers: pd.DataFrame) -> None:
        self.folder.write(self._answers_path(condition, subset), parquet_bytes(answers))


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
