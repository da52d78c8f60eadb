"""Fitting a job's probes, one layer at a time."""

from collections.abc import Sequence
from contextlib import ExitStack

import torch

from ..probing.probe import Probe
from .artefacts import Artefacts
from .engine import Engine


def train_probes(engine: Engine, artefacts: Artefacts, components: Sequence[str]) -> None:
    """Fit the probes that the store lacks. A job that wants the same ones waits here, then reuses them."""
    job = engine.job
    with ExitStack() as locks:
        for component in sorted(components):
            locks.enter_context(artefacts.folder.lock(artefacts.keys.probes(component)))
        fitted: dict[str, list[Probe]] = {name: [] for name in components if artefacts.probes(name) is None}
        if not fitted:
            return
        data = job.train_set(engine.image_size)
        classes = torch.from_numpy(job.classes(data))
        with engine.forward(f"Training probes on {len(data)} diagrams", data, fitted) as (layers, _):
            for found in layers:
                name = found.component
                probe = job.recipe.fit(
                    found.states,
                    classes,
                    per_position=name == "lm_text",
                    seed=job.config.seed,
                    device=engine.device,
                )
                fitted[name].append(probe)
                if found.layer == engine.model.adapter.depth(name):
                    artefacts.save_probes(name, fitted[name])
                del found  # or the last vision layer would outlive its use
