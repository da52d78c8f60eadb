"""What every table of a job is made from: its images, their classes and the store."""

from functools import cached_property

import numpy as np
import pandas as pd

from ..data_gen import Dataset
from .artefacts import Artefacts, stored
from .auditing import audit_tables
from .job import Job


class Scoring:
    def __init__(self, job: Job, artefacts: Artefacts, image_size: int) -> None:
        source = job.source
        self.job, self.artefacts, self.seed = job, artefacts, job.config.seed
        self.training: Dataset = source.train_set(image_size)
        self.tests = [source.evaluation_set(subset, image_size) for subset in source.subsets]
        self.classes = [source.classes(data) for data in self.tests]
        self.units = [source.units(data) for data in self.tests]
        """Related images of one class are averaged into a unit, which counts as one image in every score."""
        firsts = [np.unique(units, return_index=True)[1] for units in self.units]
        self.unit_classes = [classes[rows] for classes, rows in zip(self.classes, firsts, strict=True)]
        self.unit_groups = [source.groups(data)[rows] for data, rows in zip(self.tests, firsts, strict=True)]
        self.class_sizes = np.bincount(np.concatenate(self.unit_classes))
        self.chance = float(self.class_sizes.max() / self.class_sizes.sum())

    def by_unit(self, subset: int, scores: np.ndarray) -> np.ndarray:
        """From a row for each image of a test set to a row for each unit."""
        units = self.units[subset]
        if units.max() == len(units) - 1:
            return np.asarray(scores[units.argsort()])
        means = pd.DataFrame(scores).groupby(units).mean().to_numpy(np.float32)
        return means.reshape(-1, *scores.shape[1:])

    @cached_property
    def audit(self) -> dict[str, pd.DataFrame]:
        return audit_tables(self.job, self.artefacts, self.training, self.tests)

    @cached_property
    def floor(self) -> float:
        audit = self.audit["audit"].iloc[0]
        return self.chance if pd.isna(audit["floor_feature"]) else max(float(audit["floor"]), self.chance)

    @cached_property
    def fewest_train(self) -> int:
        return int(np.bincount(self.job.source.classes(self.training))[: len(self.class_sizes)].min())

    def answers(self, condition: str) -> list[pd.DataFrame]:
        """A condition's raw answers, for each test set."""
        return [stored(self.artefacts.answers(condition, subset)) for subset in self.job.source.subsets]
