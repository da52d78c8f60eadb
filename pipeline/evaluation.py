"""One test set in the model: its probes' predictions and its projector inputs, from a single vision pass."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np
from torch import Tensor

from .artefacts import Artefacts, stored
from .engine import Engine
from .readers import Reader
from .readings import reading


class Evaluation:
    def __init__(self, engine: Engine, artefacts: Artefacts, subset: int) -> None:
        self.engine, self.job, self.artefacts, self.subset = engine, engine.job, artefacts, subset
        self.data = self.job.source.evaluation_set(subset, engine.image_size)
        self.classes = self.job.source.classes(self.data)
        self.title = f"Test set {subset + 1} of {len(self.job.source.subsets)}"
        self._streams: list[Tensor] = []

    def predict(self, readers: Sequence[Reader], *, keep_projector_inputs: bool) -> None:
        """Compute and store these readers' predictions."""
        engine = self.engine
        probes = {reader: stored(self.artefacts.probes(reader)) for reader in readers}
        readings = {reader: reading(self.job, reader, self.data, engine.grid(reader.component)) for reader in readers}
        codes: dict[Reader, list[np.ndarray]] = {reader: [] for reader in readers}
        title, components = f"{self.title}: reading {len(self.data)} images", {r.component for r in readers}
        with closing(
            engine.layers(title, self.data, components, self._streams if keep_projector_inputs else None)
        ) as layers:
            for found in layers:
                for reader in readers:
                    if reader.component == found.component:
                        codes[reader].append(readings[reader].predict(probes[reader][found.layer], found.states))
                        if len(codes[reader]) == len(probes[reader]):
                            whole = readings[reader].predictions(
                                probes[reader], codes.pop(reader), engine.prompts[0].text_tokens
                            )
                            self.artefacts.save_predictions(reader, self.subset, whole)
                del found  # or the last vision layer would outlive its use

    @property
    def streams(self) -> list[Tensor]:
        """Every image's projector inputs."""
        if not self._streams:
            self._streams = self.engine.projector_inputs(f"{self.title}: reading {len(self.data)} images", self.data)
        return self._streams
