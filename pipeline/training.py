"""Fitting a job's probes, one layer at a time."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from time import monotonic

import torch

from ..models.extractor import LayerStates
from ..probing.probe import Probe
from .artefacts import Artefacts
from .console import warn
from .engine import Engine

SAVE_EVERY_SECONDS = 60  # so that fitting which outlasts a job's time limit still gets done


def train_probes(engine: Engine, artefacts: Artefacts, components: Sequence[str]) -> None:
    """Fit the probes that the store lacks. A job that wants the same ones waits here, then reuses them."""
    with ExitStack() as locks:
        for component in sorted(components):
            locks.enter_context(artefacts.folder.lock(artefacts.keys.probes(component)))
        missing = [name for name in components if artefacts.probes(name) is None]
        if not missing:
            return
        fitted = {name: artefacts.probes(name, partial=True) or [] for name in missing}
        saved_at = dict.fromkeys(missing, monotonic())
        data = engine.job.train_set(engine.image_size)
        classes = torch.from_numpy(engine.job.classes(data))
        with engine.forward(f"Training probes on {len(data)} diagrams", data, missing) as (layers, _):
            for found in layers:
                name = found.component
                if found.layer == len(fitted[name]):
                    fitted[name].append(_fit(engine, found, classes))
                    last = found.layer == engine.model.adapter.depth(name)
                    if last or monotonic() - saved_at[name] > SAVE_EVERY_SECONDS:
                        artefacts.save_probes(name, fitted[name], partial=not last)
                        saved_at[name] = monotonic()
                del found  # or the last vision layer would outlive its use


def _fit(engine: Engine, found: LayerStates, classes: torch.Tensor) -> Probe:
    job = engine.job
    fit = partial(
        job.recipe.fit, found.states, classes, per_position=found.component == "lm_text", seed=job.config.seed
    )
    with suppress(torch.OutOfMemoryError):
        return fit(device=engine.device)
    warn(f"the GPU has no room to fit the {found.component} probes, so the CPU fits them")
    return fit(device="cpu")
