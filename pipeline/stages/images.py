"""The list of a job's images, which every job that stores anything gets."""

import json
from collections.abc import Collection
from dataclasses import asdict
from io import BytesIO
from typing import Any

import pandas as pd

from ...data_gen import Sample
from ...reporting.results.tables import Table
from ..scoring.scoring import Scoring
from ..stage import Stage, Tables
from ..store.records import IMAGES

EXAMPLES_PER_TEST_SET = 4

EXAMPLES = Table(
    name="examples",
    about="The first few diagrams of each test set, as PNG and as JSON.",
    columns=("subset", "image", "label", "png", "diagram"),
    is_raw=True,
)


class Images(Stage):
    name, chosen_by, tables, needs_model = IMAGES, None, (EXAMPLES,), False

    @classmethod
    def joins(cls, parts: Collection[str]) -> bool:
        return bool(parts)

    def tabulate(self, scoring: Scoring) -> Tables:
        """`diagrams` lists every image. It is stored for the record, and not loaded."""
        sets = [("train", 0, scoring.training), *(("test", subset, data) for subset, data in enumerate(scoring.tests))]
        diagrams = [
            {"split": split, "subset": subset, "image": image, **_describe(sample)}
            for split, subset, data in sets
            for image, sample in enumerate(data)
        ]
        examples = [
            {"subset": subset, "image": image, "png": _png(sample), **_describe(sample)}
            for subset, data in enumerate(scoring.tests)
            for image, sample in enumerate(data[:EXAMPLES_PER_TEST_SET])
        ]
        return {"examples": pd.DataFrame(examples), "diagrams": pd.DataFrame(diagrams)}


def _describe(sample: Sample) -> dict[str, Any]:
    diagram = sample.diagram and json.dumps(asdict(sample.diagram))
    return {"label": sample.label, "diagram": diagram, "path": getattr(sample, "path", None)}


def _png(sample: Sample) -> bytes:
    sample.image.save(file := BytesIO(), "PNG")
    return file.getvalue()
