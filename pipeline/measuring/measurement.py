"""A measurement is what the model is made to do on one test set. It is stored, and any job that wants it reuses it.

A subclass is a dataclass. Its key follows from its fields, its code, the job's model, images and prompt, and the
keys of the measurements that it reads.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ..job import Job
from ..store.artefacts import Artefact
from ..store.keys import Key
from .testset import TestSet


@dataclass(frozen=True)
class Weights:
    """The form of the job's model that a measurement needs."""

    dtype: str | None = None
    """None is the job's own."""
    random: bool = False


class Measurement:
    folder: ClassVar[str] = "traces"
    """Where it is kept in the results folder."""
    input_copies: ClassVar[int] = 1
    """How many copies of its images' projector inputs it holds at once, for the estimate of memory."""

    def measure(self, test: TestSet) -> Artefact:
        raise NotImplementedError

    @classmethod
    def measure_together(cls, wanted: Sequence[Self], test: TestSet) -> Iterator[tuple[Self, Artefact]]:
        """For those of one class that can share work."""
        return ((measurement, measurement.measure(test)) for measurement in wanted)

    def reads(self, job: Job) -> list[Measurement]:
        """Those that must be made on the same test set first."""
        return []

    def rows(self, test: TestSet) -> np.ndarray:
        """The images whose projector inputs it may ask for."""
        return np.arange(len(test.data))

    def most_rows(self, job: Job) -> int:
        """How many those can be, known without drawing any."""
        return job.source.test_images

    @property
    def weights(self) -> Weights:
        return Weights()

    @property
    def label(self) -> str:
        """Begins the name of its file."""
        return type(self).__name__.lower()

    @property
    def reads_prompt(self) -> bool:
        return True

    def description(self, job: Job) -> dict[str, Any]:
        """All that decides it, but the test set."""
        return {
            "measurement": self,
            "model": job.model_description | {"dtype": self.weights.dtype or job.config.dtype},
            "images": job.source.training_description,
            "seed": job.config.seed,
            "prompt": job.prompt_description if self.reads_prompt else None,
        }

    def key(self, job: Job, subset: int) -> Key:
        test_set = {"test sets": job.source.test_description, "subset": subset}
        reads = [other.key(job, subset).name for other in self.reads(job)]
        return Key(self.folder, self.label, self.description(job) | test_set | {"reads": reads})

    def stored(self, job: Job, subset: int) -> Artefact:
        return job.store.require(self.key(job, subset))

    def all_stored(self, job: Job) -> list[Artefact]:
        """One for each test set."""
        return [self.stored(job, subset) for subset in job.source.subsets]


def in_order(job: Job, wanted: Sequence[Measurement]) -> list[Measurement]:
    """These and all that they read, each once, and none before one that it reads."""
    found: dict[str, Measurement] = {}
    for measurement in wanted:
        for own in (*in_order(job, measurement.reads(job)), measurement):
            found.setdefault(own.key(job, 0).name, own)
    return list(found.values())
