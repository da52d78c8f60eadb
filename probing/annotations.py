"""What a probe may be told about a set of images, besides their states. It is the same at every layer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..data_gen import Dataset, Question

Derived = TypeVar("Derived")


def classes_of(question: Question, data: Dataset) -> np.ndarray:
    """Each sample's label as an index. ⊥ comes after the real labels."""
    index = {label: number for number, label in enumerate([*question.labels, None])}
    return np.array([index[sample.label] for sample in data])


@dataclass(frozen=True, kw_only=True)
class Annotations:
    question: Question
    data: Dataset
    """The labelled images, then any ⊥ ones."""
    grid: tuple[int, int] | None
    """The rows and columns of the positions. None if they are text tokens."""
    has_target: bool
    """Whether each image has a known place that the question is about."""
    groups: np.ndarray | None = None
    """For training: a number that each image shares with those that are not independent of it, if any are not."""
    shuffle_seed: int | None = None
    """If given, each image is trained on another's label."""
    _derived: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    @cached_property
    def labelled(self) -> Dataset:
        return self.data[: sum(sample.label is not None for sample in self.data)]

    @cached_property
    def classes(self) -> np.ndarray:
        """What each image is trained on. ⊥ stays ⊥ when the labels are shuffled."""
        true, count = classes_of(self.question, self.data), len(self.labelled)
        return np.concatenate([true[self.order(count)], true[count:]])

    def order(self, count: int) -> np.ndarray:
        """Whose label each of the first `count` images is trained on."""
        if self.shuffle_seed is None:
            return np.arange(count)
        return np.random.default_rng([self.shuffle_seed, *b"shuffled"]).permutation(count)

    def once(self, derive: Callable[["Annotations"], Derived]) -> Derived:
        """`derive(self)`, worked out for the first layer and kept for the others."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        found: Derived = self._derived[derive]
        return found
