"""The dose-response curve: the answers as ever more of the best-scoring positions are patched."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...errors import UsageError
from ...probing.recipes import Recipe
from ...reporting.results.tables import Table, with_interval
from ..job import Job
from ..measuring.answers import Answers, PatchedAnswers, Refused, choosing_series, why_probes_cannot_choose
from ..measuring.measurement import Measurement
from ..scoring.answer_tables import differences, grade, scores
from ..scoring.scoring import Scoring
from ..stage import Stage, Tables, shared

if TYPE_CHECKING:
    from ...interventions.controls import Masks
    from ...interventions.targets import PatchChooser

DOSE = Table(
    name="dose",
    about="One row per number of patched positions and condition.",
    columns=(
        *("k", "condition", "accuracy", "ci_low", "ci_high", *with_interval("calibrated")),
        *(*with_interval("evidence"), *with_interval("excess_drop"), *with_interval("calibrated_excess_drop")),
        *(*with_interval("evidence_excess_drop"), "chance", "images", "note"),
    ),
    keys=("k", "condition"),
    score="accuracy",
    is_accuracy=True,
)


@dataclass
class Dose(Stage):
    name, tables, needs = "dose", (DOSE,), ("vqa",)

    shares: list[float] = field(default_factory=lambda: [0.004, 0.016, 0.0625, 0.25])  # of the patches
    probe: tuple[Recipe, ...] = shared()

    def __post_init__(self) -> None:
        self.shares = sorted(set(self.shares))

    def check(self) -> None:
        if not self.shares or not all(0 < share <= 0.5 for share in self.shares):
            raise UsageError(f"dose.shares must each be above 0 and at most 0.5, got {self.shares}")

    def conditions(self, job: Job, share: float) -> dict[str, Answers]:
        if (chooser := choosing_series(job, self.probe[0])) is None:
            reason = why_probes_cannot_choose(job, self.probe[0]) or "positions can be ranked only in a fixed layout"
            return {"patched": Refused(reason)}
        return {"patched": BestPatched(chooser, share=share), "control": BestPatched(chooser, "control", share=share)}

    def measurements(self, job: Job) -> list[Measurement]:
        return [Answers(), *(own for share in self.shares for own in self.conditions(job, share).values())]

    def tabulate(self, scoring: Scoring) -> Tables:
        clean = scores(scoring, grade(scoring, {})["clean"])
        rows = [clean | {"k": 0, "condition": condition} for condition in ("patched", "control")]
        for share in self.shares:
            graded = grade(scoring, self.conditions(scoring.job, share))
            if not (patched := graded["patched"]).subsets:
                rows = [scores(scoring, patched) | {"condition": "patched"}]
                break
            k, excess = (
                patched.raw[0].arrays["k"][0],
                differences("excess_drop", graded["control"], patched, scoring.seed),
            )
            rows.append(scores(scoring, patched) | {"k": k, "condition": "patched"})
            rows.append(scores(scoring, graded["control"]) | excess | {"k": k, "condition": "control"})
        table = pd.DataFrame(rows).reindex(columns=list(DOSE.columns)).astype({"k": "Int32"})
        return {"dose": table.drop_duplicates(["k", "condition"])}  # on a small grid, two shares can round alike


@dataclass(frozen=True, kw_only=True)
class BestPatched(PatchedAnswers):
    share: float

    def targets(self, patches: PatchChooser, predictions: Sequence[np.ndarray], job: Job) -> Masks:
        return patches.best(predictions, self.share)

    @property
    def label(self) -> str:
        return f"{super().label}@{self.share}"
