"""What every table of a job is made from: its images, their classes, decoys and shortcuts."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...data_gen import Dataset, Sample
from ...data_gen.decoys import Decoys, decoys_of
from ...probing.annotations import classes_of
from ...probing.stats.contrasts import Votes, beyond_strata
from ...probing.stats.intervals import Estimate, Shares, accuracy
from ...probing.stats.max_accuracy import second_half
from ...probing.stats.verdict import Sizes, perfect_reader, with_joint_strata
from ..job import Job
from ..store.artefacts import Artefact

# If a shortcut hides a perfect probe on so many, the fault is the sampler's and not their number.
AMPLE_TEST_IMAGES = 400


class Scoring:
    """What a stage's `tabulate` is given.

    Attributes:
        training: The training set.
        tests: The test sets.
        classes: For each test set, its images' labels as indexes into `job.aspect.labels`.
        all_classes: The class of each unit, through all the test sets.
    """

    def __init__(self, job: Job, image_size: int, audit: Callable[["Scoring"], Artefact]) -> None:
        source = job.source
        self.job, self.seed, self._audit = job, job.config.seed, audit
        self.training: Dataset = source.train_set(image_size)
        self.tests = [source.evaluation_set(subset, image_size) for subset in source.subsets]
        self.classes = [classes_of(job.aspect, data) for data in self.tests]
        self.units = [source.units(data) for data in self.tests]
        """Related images of one class are averaged into a unit, which counts as one image in every score."""
        self._firsts = [np.unique(units, return_index=True)[1] for units in self.units]
        self.unit_classes = [classes[rows] for classes, rows in zip(self.classes, self._firsts, strict=True)]
        groups = [source.groups(data)[rows] for data, rows in zip(self.tests, self._firsts, strict=True)]
        self.halves = list(map(second_half, self.unit_classes, groups))
        self.all_classes = np.concatenate(self.unit_classes)
        self.all_subsets = np.repeat(source.subsets, list(map(len, self.unit_classes)))
        self.labels = len(job.aspect.labels)
        self.chance = 1 / self.labels
        self.train_sizes = np.bincount(classes_of(job.aspect, self.training))[: self.labels]
        self._regions: dict[tuple[int, int, int], np.ndarray] = {}

    def by_unit(self, subset: int, scores: np.ndarray) -> np.ndarray:
        """From a row for each image of a test set to a row for each unit."""
        units = self.units[subset]
        if units.max() == len(units) - 1:
            return np.asarray(scores[units.argsort()])
        means = pd.DataFrame(scores).groupby(units).mean().to_numpy(np.float32)
        return means.reshape(-1, *scores.shape[1:])

    def accuracy(self, credit: Shares, subsets: list[int] | None = None, *, trained: bool = False) -> Estimate:
        """Of the units of these test sets, or of all. A probe's interval allows for its having been `trained`."""
        rows = np.isin(self.all_subsets, self.job.source.subsets if subsets is None else subsets)
        layouts = np.unique(self.all_subsets[rows], return_inverse=True)[1] if self.fixed_layouts else None
        return accuracy(credit, self.all_classes[rows], layouts, training=self.train_images if trained else np.inf)

    @property
    def fixed_layouts(self) -> int:
        return sum(data[0].layout is not None for data in self.tests)

    @property
    def train_images(self) -> float:
        """The labelled ones, counted as if their classes were even."""
        return float(self.labels**2 / (1 / self.train_sizes).sum())

    @cached_property
    def decoys(self) -> list[Decoys]:
        """Each test set's, or none."""
        return [found for data in self.tests if (found := decoys_of(self.job.aspect, data))]

    def regions(self, samples: Dataset | list[Sample], rows: int, cols: int) -> np.ndarray:
        """Of a test set, or of one of its lists of decoys. Every layer and baseline asks for the same."""
        if (key := (id(samples), rows, cols)) not in self._regions:
            self._regions[key] = np.stack([sample.regions(rows, cols).ravel() for sample in samples])
        return self._regions[key]

    @cached_property
    def audit(self) -> Artefact:
        return self._audit(self)

    @cached_property
    def floor(self) -> float:
        return max(float(self.audit.notes["audit"]["floor"]), self.chance)

    @cached_property
    def strata(self) -> list[np.ndarray]:
        """For each shortcut that the audit found, and for several together, every unit's stratum."""
        starts = np.cumsum([0, *map(len, self.tests)])
        rows = np.concatenate([start + firsts for start, firsts in zip(starts, self._firsts, strict=False)])
        return with_joint_strata(self.all_classes, [strata[rows] for strata in self.audit.arrays.values()])

    def chance_z(self, votes: Votes) -> float:
        return beyond_strata(votes, self.all_classes, self.all_subsets).z

    def shortcut_z(self, votes: Votes) -> float:
        """For the shortcut that explains the votes best. NaN without any."""
        return min((beyond_strata(votes, self.all_classes, strata).z for strata in self.strata), default=np.nan)

    @property
    def counts(self) -> Sizes:
        """As `sizes`, but with no regard to shortcuts, so that no audit is needed."""
        fewest = np.bincount(self.all_classes).min()
        return Sizes(fewest_train=self.train_sizes.min(), fewest_test=fewest, test_images=len(self.all_classes))

    @cached_property
    def sizes(self) -> Sizes:
        if len(self.all_classes) >= AMPLE_TEST_IMAGES:
            return self.counts
        perfect = [perfect_reader(self.all_classes, strata).z for strata in self.strata]
        return replace(self.counts, perfect_z=min(perfect, default=np.inf))
