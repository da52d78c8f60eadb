"""Activation patching between twins: two diagrams that differ in the one fact that is asked about."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...data_gen import Aspect, Dataset
from ...data_gen.dataset import DrawnSample
from ...data_gen.seeding import generator
from ...data_gen.twins import twin_of, why_no_twins
from ...errors import require_among, require_range
from ...models.machine import DTYPES
from ...probing.annotations import classes_of
from ...probing.stats.intervals import ratio_of_sums
from ...reporting.results.tables import Table
from ..config.schema import MAX_PER_CLASS
from ..console import progress_bar
from ..job import Job
from ..measuring.measurement import Weights
from ..measuring.testset import TestSet
from ..measuring.traces import balanced_rows, joined, per_class, region_masks, why_choices_cannot_be_traced
from ..scoring.scoring import Scoring
from ..stage import Stage, Tables, shared
from ..store.artefacts import Artefact
from ..store.keys import unmeasured

MIN_PAIRS = 10
MIN_DIFFERENCE = {"float32": 0.1, "bfloat16": 1.0}  # in logits. Rounding alone gives about 0.3 in bfloat16

TWINS = Table(
    name="twins",
    about="One row per site, layer and region: the share of the logit difference that patching recovers.",
    columns=(
        *("site", "layer", "region", "recovered", "ci_low", "ci_high"),
        *("choice_mass", "pairs", "undecided", "reversed", "note"),
    ),
    keys=("site", "layer", "region"),
    score="recovered",
    counts=("pairs", "undecided", "reversed"),
)


@dataclass
class Twins(Stage):
    name, tables = "twins", (TWINS,)
    input_copies = 3  # the test set's, those of the pairs, and their twins'

    pairs: int = 100
    layer_step: int = 1
    min_difference: float | None = unmeasured(None)  # logits between twins that count as told apart
    trace_dtype: str = shared()

    def __post_init__(self) -> None:
        if self.min_difference == MIN_DIFFERENCE.get(self.trace_dtype):
            self.min_difference = None  # the default, spelt out

    def check(self) -> None:
        require_range("twins.pairs", self.pairs, 1, MAX_PER_CLASS)
        require_range("twins.layer_step", self.layer_step, 1, 1000)
        require_range("twins.min_difference", self.min_difference, 1e-6, 1000)
        require_among("trace_dtype", [self.trace_dtype], DTYPES)

    @property
    def weights(self) -> Weights:
        return Weights(self.trace_dtype)

    def rows(self, test: TestSet) -> np.ndarray:
        return balanced_rows(test, self.pairs)

    def most_rows(self, job: Job) -> int:
        return per_class(job, self.pairs) * len(job.aspect.labels)

    def measure(self, test: TestSet) -> Artefact:
        from ...interventions.activation_patching import answer_region, image_region, patch_from_twins, question_region

        job, model, prompt, aspect = test.job, test.model, test.prompts[0], test.job.aspect
        if reason := why_choices_cannot_be_traced(test) or why_no_twins(aspect):
            return Artefact.not_applicable(reason)
        assert isinstance(aspect, Aspect)
        found = {
            row: (sample, twin)
            for row in self.rows(test)
            if isinstance(sample := test.data[row], DrawnSample)
            and (twin := twin_of(aspect, sample, generator(job.config.seed, "twin", test.subset, row)))
        }
        if not found:
            return Artefact.not_applicable("no single edit of these diagrams changes their label")
        rows, pairs, twins = np.array(list(found)), list(found.values()), Dataset(twin for _, twin in found.values())

        tokens, patches = (region_masks(test, component, pairs) for component in ("lm_image", "vision"))
        regions = {name: image_region(model, prompt, tokens[name], patches[name]) for name in tokens}
        regions |= {"question": question_region(prompt, len(rows)), "answer position": answer_region(prompt, len(rows))}
        layers = list(range(0, model.adapter.depth("lm_text") + 1, self.layer_step))
        asked = model, prompt, test.choices, test.inputs(rows), test.encode(twins, "twins"), [*regions.values()]
        with progress_bar(f"{test.title}: patching from twins", len(rows)) as advance:
            length = job.config.prompt.max_new_tokens
            logits = patch_from_twins(*asked, layers=layers, max_new_tokens=length, advance=advance)
        arrays = {name: part.numpy() for name, part in vars(logits).items()}
        arrays |= {"classes": test.classes[rows], "twin_classes": classes_of(aspect, twins)}
        return Artefact(arrays, {"layers": layers, "regions": [*regions]})

    def tabulate(self, scoring: Scoring) -> Tables:
        table = pd.DataFrame(self._rows(scoring)).reindex(columns=list(TWINS.columns))
        return {"twins": table.astype({"layer": "Int16", "site": "str", "region": "str"})}

    def _rows(self, scoring: Scoring) -> list[dict[str, Any]]:
        trace = joined(self.all_stored(scoring.job))
        if trace.why_not:
            return [{"pairs": 0, "undecided": 0, "note": trace.why_not}]
        arrays, choices = trace.arrays, np.eye(scoring.labels)
        to_twin = choices[arrays["twin_classes"]] - choices[arrays["classes"]]
        base, twin, patched = (np.einsum("p...c,pc->p...", arrays[n], to_twin) for n in ("base", "twin", "patched"))
        least = self.min_difference or MIN_DIFFERENCE[self.trace_dtype]
        told_apart = twin - base >= least
        counts = {"pairs": told_apart.sum(), "undecided": (~told_apart).sum(), "reversed": (base - twin >= least).sum()}
        counts["choice_mass"] = float(arrays["choice_mass"].mean())
        if counts["pairs"] < MIN_PAIRS:
            found = f"the model tells apart {counts['pairs']} of {len(base)} pairs"
            return [counts | {"note": f"not enough data: {found}, and {MIN_PAIRS} are needed"}]
        whole, rows = (twin - base)[told_apart], []
        sites, regions = enumerate([None, *trace.notes["layers"]]), enumerate(trace.notes["regions"])
        for (site, layer), (index, region) in product(sites, regions):
            moved = (patched[:, site, index] - base)[told_apart]
            if not np.isnan(moved).any():  # text has no place at the projector
                share = ratio_of_sums(moved, whole).columns("recovered", headline=True)
                where = {"site": "projector" if layer is None else "language", "layer": layer, "region": region}
                rows.append(where | share | counts | {"note": ""})
        return rows
