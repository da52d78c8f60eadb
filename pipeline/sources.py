"""Where a job's images come from: an aspect's sampler, or a user's manifest."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from math import ceil
from typing import Any

import numpy as np

from .. import data_gen
from ..data_gen import Aspect, Dataset, Layout, Question, evaluation_set, train_set
from ..probing.annotations import classes_of
from .config.building import build_aspect, build_layout
from .config.schema import Config
from .console import warn
from .store.keys import code_digest, digest

AUDIT_IMAGE_SIZE = 128
SPECIMENS = 10  # diagrams of each class


class Source(ABC):
    question: Question
    subsets: range
    """The test sets: one for each layout."""
    train_images: int
    labelled_images: int
    """Of the training images, those that are not ⊥."""
    test_images: int
    """In each test set."""
    by_region: bool
    """Whether patches are pooled by region, because no position means the same in two images."""
    probes_choose_targets: bool
    """Whether a position means the same in all images of a test set, so that what probes found there can be patched."""
    has_target: bool
    """Whether each image has a known place that the question is about."""
    names_target: bool
    """Whether the question names that place among others like it, so that a probe has to find it."""
    why_no_targets: str | None
    train_groups: np.ndarray | None = None
    """As `groups`, for the training set. None if its images are all independent."""
    training_description: dict[str, Any]
    """All that decides the training images, less the seed."""
    test_description: dict[str, Any]
    """What else decides the test images."""

    @abstractmethod
    def train_set(self, size: int) -> Dataset:
        """Any ⊥ images come last."""

    @abstractmethod
    def evaluation_set(self, subset: int, size: int) -> Dataset: ...

    def audit_sets(self, min_train: int, min_test: int) -> tuple[Dataset, list[Dataset]]:
        """The training and test sets, with more diagrams if they are smaller than this and more can be drawn."""
        return self.train_set(AUDIT_IMAGE_SIZE), [self.evaluation_set(s, AUDIT_IMAGE_SIZE) for s in self.subsets]

    @property
    def why_no_decoys(self) -> str | None:
        if not self.names_target:
            return "the question names no node, so there is no decoy"
        assert isinstance(self.question, Aspect)
        return None if self.question.reads_labels else "the aspect has no `label_of`, so its decoys have no labels"

    def groups(self, data: Dataset) -> np.ndarray:
        """For each image of a test set, a number that it shares with those that are not independent of it."""
        return np.arange(len(data))

    def units(self, data: Dataset) -> np.ndarray:
        """As `groups`, but a group has a number for each of its classes."""
        cells = np.stack([self.groups(data), classes_of(self.question, data)], axis=1)
        return np.asarray(np.unique(cells, axis=0, return_inverse=True)[1])


class Drawn(Source):
    question: Aspect

    def __init__(self, config: Config) -> None:
        aspect = self.question = build_aspect(config)
        self.layout: Layout = build_layout(config)
        self._per_class, self._seed = config.data.per_class, config.seed
        self.subsets = range(config.data.layouts)
        self.labelled_images = self.test_images = self._per_class * len(aspect.labels)
        self.train_images = 2 * self.test_images
        self.by_region, self.probes_choose_targets = not self.layout.is_fixed, self.layout.is_fixed
        self.has_target = self.names_target = aspect.has_target
        aimless = self.by_region and not aspect.has_target
        self.why_no_targets = "a global aspect has no target region in a random layout" if aimless else None
        self.training_description = {"version": data_gen.VERSION, "per_class": self._per_class, **_sampler(aspect)}
        self.test_description = _about(self.layout)
        # Its source does not show all that a user's code reads, such as a data file. What it draws does.
        if code_digest(type(aspect)):
            self.training_description["draws"] = _digest(train_set(aspect, per_class=SPECIMENS, seed=0, size=1))
        if code_digest(type(self.layout)):
            self.test_description["draws"] = _digest(
                evaluation_set(aspect, self.layout, 0, per_class=2, seed=0, size=1)
            )

    def train_set(self, size: int, per_class: int = 0) -> Dataset:
        return train_set(self.question, per_class=max(self._per_class, per_class), seed=self._seed, size=size)

    def evaluation_set(self, subset: int, size: int, per_class: int = 0) -> Dataset:
        per_class = max(self._per_class, per_class)
        return evaluation_set(self.question, self.layout, subset, per_class=per_class, seed=self._seed, size=size)

    def audit_sets(self, min_train: int, min_test: int) -> tuple[Dataset, list[Dataset]]:
        classes = len(self.question.labels)
        per_layout = ceil(min_test / classes / len(self.subsets))
        tests = [self.evaluation_set(subset, AUDIT_IMAGE_SIZE, per_layout) for subset in self.subsets]
        return self.train_set(AUDIT_IMAGE_SIZE, ceil(min_train / classes)), tests


def _digest(data: Dataset) -> str:
    return digest([repr((sample.label, sample.diagram)) for sample in data])


def _about(built: Aspect | Layout) -> dict[str, Any]:
    kind = type(built)
    return {"class": kind.__name__, "code": code_digest(kind), "name": built.name, "options": dict(built.options)}


def _sampler(aspect: Aspect) -> dict[str, Any]:
    """What the settings come to, so that a default is the same whether or not it is spelt out."""
    stimulus = asdict(aspect.stimulus) | {"palette": list(aspect.stimulus.colors.items())}
    if not code_digest(type(aspect)):  # a user's aspect may take `edges=null` to mean another number
        stimulus["edges"] = aspect.edges
    return {"aspect": _about(aspect), "labels": aspect.labels, "stimulus": stimulus}


class Manifest(Source):
    def __init__(self, config: Config) -> None:
        from ..data_gen.own_images.manifest import read_manifest

        assert config.data.manifest is not None
        images = self._images = read_manifest(config.data.manifest, seed=config.seed, test_share=config.data.test_share)
        for note in images.notes:
            warn(note)
        if len(set(images.train_units)) < len(images.train_units):
            self.train_groups = images.train_units
        self.question = Question(name=config.aspect.name, question=config.aspect.question, labels=images.labels)
        self.subsets = range(1)
        self.train_images, self.test_images = len(self.train_set(1)), len(self.evaluation_set(0, 1))
        self.by_region, self.probes_choose_targets = images.has_boxes, False
        self.has_target, self.names_target = images.has_boxes, False
        self.why_no_targets = None if images.has_boxes else "the manifest gives no target boxes"
        self.labelled_images = self.train_images
        self.training_description, self.test_description = {"version": data_gen.VERSION, "images": images.digest}, {}

    def train_set(self, size: int) -> Dataset:
        return self._images.dataset("train", size)

    def evaluation_set(self, subset: int, size: int) -> Dataset:
        return self._images.dataset("test", size)

    def groups(self, data: Dataset) -> np.ndarray:
        return np.asarray(self._images.test_units)
