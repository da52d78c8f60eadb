"""One aspect and one seed: the product's own diagrams, probes, scores and verdicts, on planted states."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from diagram_probe.data_gen.seeding import generator
from diagram_probe.pipeline.config.building import build_recipes
from diagram_probe.pipeline.launching.composing import compose
from diagram_probe.pipeline.measuring.series import Series
from diagram_probe.pipeline.plan import prepare
from diagram_probe.pipeline.runner import make_scoring
from diagram_probe.pipeline.scoring.probes import SeriesScores
from diagram_probe.probing.annotations import Annotations

from .cases import Case
from .facts import SIDE, Facts
from .states import layers

IMAGE_SIZE = 128


class Trial:
    def __init__(self, aspect: str, seed: int, folder: Path, overrides: Sequence[str] = ()) -> None:
        config = compose([f"aspect={aspect}", f"seed={seed}", "stages=[audit]", f"results_dir='{folder}'", *overrides])
        plan = prepare(config)
        self.job, self.scoring = plan.job, make_scoring(plan, IMAGE_SIZE)
        self.recipe = build_recipes(config.stage_settings["probe"])[0]
        self._sets = [self.scoring.training[: self.scoring.train_sizes.sum()], *self.scoring.tests]
        self.facts = [Facts(self.job.aspect, data) for data in self._sets]
        """Of the labelled training diagrams, and then of each test set."""
        self._annotations: dict[Series, list[Annotations]] = {}

    def probe(self, case: Case) -> dict[str, Any]:
        """The last layer's scores, and whether any layer is decodable, which is what the summary reports."""
        series, seed = replace(Series.of(case.component, self.recipe), shuffled=case.shuffled), self.job.config.seed
        if series not in self._annotations:
            self._annotations[series] = [series.annotations(self.job, data, (SIDE, SIDE)) for data in self._sets]
        (training, *tests), rng = self._annotations[series], generator(seed, case.aspect, case.name)
        probes = [series.recipe.train(x, training, seed=seed, device="cpu") for x in layers(case, self.facts[0], rng)]
        predictions = []
        for known, facts in zip(tests, self.facts[1:], strict=True):
            codes = [series.predict(*layer, known) for layer in zip(probes, layers(case, facts, rng), strict=True)]
            predictions.append(series.artefact(probes, codes, known, list(map(str, range(codes[0].shape[1])))))
        table, _ = SeriesScores(self.scoring, series, predictions).layers()
        return {**table.iloc[-1].to_dict(), "verdicts": set(table["verdict"])}  # type: ignore[dict-item]
