"""Knows but does not say: the best text probe beside the model's own answers to the same images."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...probing.recipes import Recipe
from ...probing.stats.contrasts import class_weights
from ...probing.stats.intervals import paired_difference
from ...probing.stats.max_accuracy import BestPositions
from ...reporting.results.tables import Table, with_interval
from ..job import Job
from ..measuring.answers import Answers
from ..measuring.measurement import Measurement
from ..measuring.series import Series
from ..scoring.answer_tables import grade
from ..scoring.probe_tables import read_for
from ..scoring.probes import SeriesScores
from ..scoring.scoring import Scoring
from ..stage import Stage, Tables, shared

KNOWS = Table(
    name="knows",
    about="One row per job: the best text probe beside the model's own answers.",
    columns=(
        *("layer", "token", *with_interval("probe"), *with_interval("answer"), *with_interval("calibrated")),
        *(*with_interval("gap"), *with_interval("calibrated_gap"), "chance", "floor", "images", "verdict"),
    ),
    score="probe",
    is_accuracy=True,
)


@dataclass
class Knows(Stage):
    name, chosen_by, tables = "knows", None, (KNOWS,)

    probe: tuple[Recipe, ...] = shared()

    @classmethod
    def joins(cls, parts: Collection[str]) -> bool:
        return "lm_text" in parts and "vqa" in parts

    @property
    def series(self) -> Series:
        return Series.of("lm_text", self.probe[0])

    def measurements(self, job: Job) -> list[Measurement]:
        return [*read_for(self.series, paper_measures=False), Answers()]

    def tabulate(self, scoring: Scoring) -> Tables:
        """One layer and token are picked for all test sets. The verdict is that layer's."""
        probes, classes = SeriesScores(scoring, self.series), scoring.all_classes
        by_layer = [probes.credit(layer, scoring.classes) for layer in range(probes.depth)]
        scores, tokens = [np.hstack(own) for own in zip(*by_layer, strict=True)], probes.tokens or []
        layer, token = divmod(int((class_weights(classes) @ np.concatenate(scores)).argmax()), len(tokens))
        probed = BestPositions(scores, scoring.unit_classes, scoring.halves, shared=True).read(scores)
        answers = grade(scoring, {})["clean"]
        parsed, calibrated = answers.scores("parsed"), answers.scores("calibrated")
        row = {
            **{"layer": layer, "token": tokens[token], "chance": scoring.chance, "floor": scoring.floor},
            **scoring.accuracy(probed, trained=True).columns("probe"),
            **scoring.accuracy(parsed).columns("answer"),
            **scoring.accuracy(calibrated).columns("calibrated"),
            **paired_difference(probed, parsed, classes, seed=scoring.seed).columns("gap"),
            **paired_difference(probed, calibrated, classes, seed=scoring.seed).columns("calibrated_gap"),
            **{"images": len(classes), "verdict": probes.layers()[0]["verdict"][layer]},
        }
        return {"knows": pd.DataFrame([row])}
