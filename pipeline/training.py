"""Fitting a job's probes, one layer at a time."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from time import monotonic
from typing import Any

import torch

from .artefacts import Artefacts
from .console import warn
from .engine import Engine
from .readers import Reader
from .readings import Reading, reading

SAVE_EVERY_SECONDS = 60  # so that fitting which outlasts a job's time limit still gets done


def train_probes(engine: Engine, artefacts: Artefacts, readers: Sequence[Reader]) -> None:
    """Fit the probes that the store lacks. A job that wants the same ones waits here, then reuses them."""
    with ExitStack() as stack:
        for key in sorted(set(map(artefacts.keys.probes, readers))):
            stack.enter_context(artefacts.folder.lock(key))
        missing = [reader for reader in readers if artefacts.probes(reader) is None]
        if not missing:
            return
        fitted = {reader: artefacts.probes(reader, partial=True) or [] for reader in missing}
        saved_at = dict.fromkeys(missing, monotonic())
        data = engine.job.source.train_set(engine.image_size)[: engine.job.train_images(missing)]
        readings = {reader: reading(engine.job, reader, data, engine.grid(reader.component)) for reader in missing}
        layers = engine.layers(f"Training probes on {len(data)} images", data, {r.component for r in missing})
        for found in stack.enter_context(closing(layers)):
            for reader, probes in fitted.items():
                if (reader.component, len(probes)) == (found.component, found.layer):
                    probes.append(_fit(readings[reader], found.states, engine.device))
                    last = found.layer == engine.depth(found.component)
                    if last or monotonic() - saved_at[reader] > SAVE_EVERY_SECONDS:
                        artefacts.save_probes(reader, probes, partial=not last)
                        saved_at[reader] = monotonic()
            del found  # or the last vision layer would outlive its use


def _fit(reading: Reading, states: torch.Tensor, device: str) -> Any:
    with suppress(torch.OutOfMemoryError):
        return reading.fit(states, device)
    warn(f"the GPU has no room to fit the {reading.reader.component} probes, so the CPU fits them")
    return reading.fit(states, "cpu")
