"""One aspect and one seed: the product's own diagrams, probes, scores and verdicts, on planted states."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from diagram_probe.data_gen.seeding import generator
from diagram_probe.models.adapter import Grid
from diagram_probe.pipeline.artefacts import Artefacts
from diagram_probe.pipeline.config import compose
from diagram_probe.pipeline.files import ResultsFolder
from diagram_probe.pipeline.job import prepare
from diagram_probe.pipeline.keys import Keys
from diagram_probe.pipeline.readers import Reader
from diagram_probe.pipeline.readings import Reading, reading
from diagram_probe.pipeline.scoring import Scoring
from diagram_probe.pipeline.series import Series

from .cases import Case
from .facts import SIDE, Facts
from .states import layers

IMAGE_SIZE = 128


class Trial:
    def __init__(self, aspect: str, seed: int, folder: Path, overrides: Sequence[str] = ()) -> None:
        self.job = prepare(compose([f"aspect={aspect}", f"seed={seed}", "stages=[audit]", *overrides]))
        self.scoring = Scoring(self.job, Artefacts(ResultsFolder(folder), Keys(self.job)), IMAGE_SIZE)
        self._sets = [self.scoring.training[: self.scoring.train_sizes.sum()], *self.scoring.tests]
        self.facts = [Facts(self.job.aspect, data) for data in self._sets]
        """Of the labelled training diagrams, and then of each test set."""
        self._readings: dict[Reader, list[Reading]] = {}

    def probe(self, case: Case) -> dict[str, Any]:
        """The last layer's scores, and whether any layer is decodable, which is what the summary reports."""
        reader = Reader(case.component, self.job.rungs[0], "shuffled" if case.shuffled else None)
        if reader not in self._readings:
            self._readings[reader] = [reading(self.job, reader, data, Grid(SIDE, SIDE)) for data in self._sets]
        (training, *tests), rng = self._readings[reader], generator(self.job.config.seed, case.aspect, case.name)
        probes = [training.fit(states, "cpu") for states in layers(case, self.facts[0], rng)]
        predictions = []
        for test, facts in zip(tests, self.facts[1:], strict=True):
            codes = [test.predict(*layer) for layer in zip(probes, layers(case, facts, rng), strict=True)]
            predictions.append(test.predictions(probes, codes, list(map(str, np.arange(codes[0].shape[1])))))
        table, _ = Series(self.scoring, reader, predictions).layers()
        return {**table.iloc[-1].to_dict(), "verdicts": set(table["verdict"])}  # type: ignore[dict-item]
