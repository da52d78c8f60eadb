"""What the prompt alone gives: the model's answers to a white image."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ..job import Job
from ..measuring.answers import Answers, turns_of
from ..measuring.measurement import Measurement
from ..measuring.testset import TestSet
from ..scoring.answer_tables import ANSWERS, VQA, answer_tables, grade, vqa_row
from ..scoring.scoring import Scoring
from ..stage import Stage, Tables
from ..store.artefacts import Artefact


class Blank(Stage):
    name, chosen_by, tables, needs = "blank", "baselines", (VQA, ANSWERS), ("vqa",)

    @classmethod
    def applies(cls, stages: Sequence[type[Stage]]) -> bool:
        return any(stage.needs_model for stage in stages)

    def measurements(self, job: Job) -> list[Measurement]:
        return [Answers(), BlankAnswers()]

    def tabulate(self, scoring: Scoring) -> Tables:
        clean, blank = grade(scoring, {"blank": BlankAnswers()}).values()
        return answer_tables([vqa_row(scoring, blank, clean)], [blank])


class BlankAnswers(Answers):
    @property
    def label(self) -> str:
        return "blank"

    def rows(self, test: TestSet) -> np.ndarray:
        return np.arange(0)

    def measure(self, test: TestSet) -> Artefact:
        """Every image would be the same, so each order of the choices is asked once."""
        streams = test.model.projector_inputs([Image.new("RGB", test.model.image_size, "white")])
        turns, index = np.unique(turns_of(test), return_inverse=True)
        once = self.ask(test, turns, test.prompts, lambda images: streams, ratio=np.nan)
        texts = [once.notes["text"][turn] for turn in index]
        return Artefact({name: array[index] for name, array in once.arrays.items()}, {"text": texts})
