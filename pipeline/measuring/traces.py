"""What twins and knockout share. Both read the choices' logits on a few images of each class."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil

import numpy as np

from ...data_gen import Sample
from ...data_gen.places import image_regions
from ...errors import UsageError
from ...probing.answers.scores import rank_in_class
from ..job import Job
from ..sources import Manifest
from ..store.artefacts import Artefact
from .testset import TestSet


def per_class(job: Job, total: int) -> int:
    """How many images of each class each test set gives, if it has that many."""
    return ceil(total / len(job.source.subsets) / len(job.aspect.labels))


def balanced_rows(test: TestSet, total: int) -> np.ndarray:
    """Equally many independent images of each class, so that the model's standing preferences cancel."""
    rows = np.sort(np.unique(test.job.source.units(test.data), return_index=True)[1])
    count = min(per_class(test.job, total), np.bincount(test.classes[rows]).min())
    return np.asarray(rows[rank_in_class(test.classes[rows]) < count])


def why_choices_cannot_be_traced(test: TestSet) -> str | None:
    from ...models.reruns.choices import comparable

    try:
        comparable(test.model, test.prompts[0], test.choices)
    except UsageError as error:
        return str(error)
    return None


def region_masks(test: TestSet, component: str, pairs: Sequence[tuple[Sample, Sample | None]]) -> dict[str, np.ndarray]:
    """For each region, an (images, positions) mask. Each image comes with its twin, if it has one."""
    grid = test.model.grid(component)
    whole = {"whole image": np.ones((len(pairs), grid.size), bool)}
    if isinstance(test.job.source, Manifest) and not test.job.source.by_region:
        return whole
    found = [image_regions(sample, grid.rows, grid.cols, twin=twin) for sample, twin in pairs]
    return {name: np.array([masks[name] for masks in found]) for name in found[0]} | whole


def joined(traces: Sequence[Artefact]) -> Artefact:
    """The images of every test set to which the instrument applies, one after another."""
    found = [trace for trace in traces if not trace.why_not] or traces
    return Artefact({name: np.concatenate([t.arrays[name] for t in found]) for name in found[0].arrays}, found[0].notes)
