"""Visual question answering: what the model itself says about each test image."""

from ..job import Job
from ..measuring.answers import Answers
from ..measuring.measurement import Measurement
from ..scoring.answer_tables import ANSWERS, VQA, answer_tables, grade, vqa_row
from ..scoring.scoring import Scoring
from ..stage import Stage, Tables


class Vqa(Stage):
    name, tables = "vqa", (VQA, ANSWERS)

    def measurements(self, job: Job) -> list[Measurement]:
        return [Answers()]

    def tabulate(self, scoring: Scoring) -> Tables:
        clean = grade(scoring, {})["clean"]
        return answer_tables([vqa_row(scoring, clean, clean)], [clean])
