"""Attention knockout: what the answer loses when some text tokens cannot attend to a region of the image."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...errors import require_range
from ...probing.answers.scores import evidence
from ...probing.stats.intervals import mean
from ...reporting.results.tables import Table, with_interval
from ..config.schema import MAX_PER_CLASS
from ..console import progress_bar
from ..job import Job
from ..measuring.measurement import Weights
from ..measuring.testset import TestSet
from ..measuring.traces import balanced_rows, joined, per_class, region_masks, why_choices_cannot_be_traced
from ..scoring.scoring import Scoring
from ..stage import Stage, Tables, shared
from ..store.artefacts import Artefact

KNOCKOUT = Table(
    name="knockout",
    about="One row per source, region and window of layers: what blocking attention costs.",
    columns=(
        *("source", "region", "first_layer", "last_layer", "clean_evidence", "evidence"),
        *(*with_interval("drop"), "choice_mass", "images", "note"),
    ),
    keys=("source", "region", "first_layer", "last_layer"),
    score="drop",
)


@dataclass
class Knockout(Stage):
    name, tables = "knockout", (KNOCKOUT,)
    input_copies = 2

    images: int = 200
    window: int = 5  # blocks
    trace_dtype: str = shared()

    def check(self) -> None:
        require_range("knockout.images", self.images, 1, MAX_PER_CLASS)
        require_range("knockout.window", self.window, 1, 1000)

    @property
    def weights(self) -> Weights:
        return Weights(self.trace_dtype)

    def rows(self, test: TestSet) -> np.ndarray:
        return balanced_rows(test, self.images)

    def most_rows(self, job: Job) -> int:
        return per_class(job, self.images) * len(job.aspect.labels)

    def measure(self, test: TestSet) -> Artefact:
        from ...interventions.knockout import knock_out

        if reason := why_choices_cannot_be_traced(test):
            return Artefact.not_applicable(reason)
        prompt, rows, blocks = test.prompts[0], self.rows(test), range(test.model.adapter.depth("lm_text"))
        windows = list(dict.fromkeys([*(blocks[at : at + self.window] for at in blocks[:: self.window]), blocks]))
        sources = {
            "question": prompt.question_mask,
            "answer position": prompt.answer_mask,
            "all text": ~prompt.image_mask,
        }
        regions = region_masks(test, "lm_image", [(test.data[row], None) for row in rows])
        asked = test.model, prompt, test.choices, test.inputs(rows), [*sources.values()], [*regions.values()], windows
        with progress_bar(f"{test.title}: attention knockout", len(rows)) as advance:
            logits = knock_out(*asked, max_new_tokens=test.job.config.prompt.max_new_tokens, advance=advance)
        arrays = {name: part.numpy() for name, part in vars(logits).items()} | {"classes": test.classes[rows]}
        notes = {"sources": [*sources], "regions": [*regions], "windows": [(own[0], own[-1]) for own in windows]}
        return Artefact(arrays, notes)

    def tabulate(self, scoring: Scoring) -> Tables:
        table = pd.DataFrame(_rows(joined(self.all_stored(scoring.job)))).reindex(columns=list(KNOCKOUT.columns))
        types = {"first_layer": "Int16", "last_layer": "Int16", "source": "str", "region": "str"}
        return {"knockout": table.astype(types)}


def _rows(trace: Artefact) -> list[dict[str, Any]]:
    if trace.why_not:
        return [{"images": 0, "note": trace.why_not}]
    classes, notes = trace.arrays["classes"], trace.notes
    clean, blocked = (evidence(trace.arrays[name], classes, np.zeros_like(classes)) for name in ("clean", "blocked"))
    return [
        {
            **{"source": notes["sources"][source], "region": notes["regions"][region]},
            **{"first_layer": notes["windows"][window][0], "last_layer": notes["windows"][window][1]},
            **{"clean_evidence": clean.mean(), "evidence": blocked[:, source, region, window].mean()},
            **mean(clean - blocked[:, source, region, window]).columns("drop"),
            **{"choice_mass": float(trace.arrays["choice_mass"].mean()), "images": len(clean), "note": ""},
        }
        for source, region, window in np.ndindex(blocked.shape[1:])
    ]
