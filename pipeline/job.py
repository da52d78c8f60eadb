"""One checked job: what it is to compute, and on which diagrams."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import overload

import numpy as np
from PIL import Image

from ..data_gen import Aspect, Dataset, Layout, evaluation_set, train_set
from ..errors import UsageError
from ..models.checkpoint import Checkpoint, find_checkpoint
from ..models.components import COMPONENTS
from ..models.machine import choose_dtype
from ..probing.answer_scores import rotated
from ..probing.positions import MAX_LABELS
from ..probing.recipes import Recipe
from .config import build
from .parts import PARTS
from .schema import Config


@dataclass(frozen=True)
class Job:
    config: Config
    """Its `dtype` is settled."""
    aspect: Aspect
    layout: Layout
    recipe: Recipe
    checkpoint: Checkpoint

    @property
    def parts(self) -> list[str]:
        stages = self.config.stages
        wanted = {*stages, *(self.config.component.parts if "probe" in stages else ())}
        if "intervene" in stages:
            wanted.add("vqa")  # patched answers mean nothing without the clean ones
        return [part for part in PARTS if part in wanted]

    def probed_components(self, parts: Sequence[str]) -> list[str]:
        """On a fixed layout, the vision probes choose what an intervention patches."""
        targets_from_probes = "intervene" in parts and self.layout.is_fixed
        return [name for name in COMPONENTS if name in parts or (name == "vision" and targets_from_probes)]

    @property
    def subsets(self) -> range:
        return range(self.config.data.layouts)

    @property
    def images_per_subset(self) -> int:
        return self.config.data.per_class * len(self.aspect.labels)

    def train_set(self, size: int) -> Dataset:
        return train_set(self.aspect, per_class=self.config.data.per_class, seed=self.config.seed, size=size)

    def evaluation_set(self, subset: int, size: int) -> Dataset:
        per_class, seed = self.config.data.per_class, self.config.seed
        return evaluation_set(self.aspect, self.layout, subset, per_class=per_class, seed=seed, size=size)

    def classes(self, data: Dataset) -> np.ndarray:
        """Each sample's label as an index. ⊥ comes after the real labels."""
        index = {label: number for number, label in enumerate([*self.aspect.labels, None])}
        return np.array([index[sample.label] for sample in data])

    def message(self, rotation: int = 0) -> str:
        choices = ", ".join(rotated(list(self.aspect.choices.values()), rotation))
        return self.config.prompt.template.format(question=self.aspect.question, choices=choices)


def prepare(config: Config) -> Job:
    """Build a validated config's objects and find its checkpoint, with no model loaded."""
    aspect = build("aspect", vars(config.aspect), Aspect)
    if len(aspect.labels) > MAX_LABELS:
        raise UsageError(f"aspect.labels can hold at most {MAX_LABELS} labels, got {len(aspect.labels)}")
    layout = build("layout", vars(config.layout), Layout)
    recipe = build("probe", config.probe, Recipe)
    model = config.model
    checkpoint = find_checkpoint(model.checkpoint, revision=model.revision, family=model.family)
    return Job(replace(config, dtype=choose_dtype(config.dtype, config.device)), aspect, layout, recipe, checkpoint)


class Pictures(Sequence[Image.Image]):
    """A dataset's images, drawn when they are asked for."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    def __len__(self) -> int:
        return len(self._data)

    @overload
    def __getitem__(self, index: int) -> Image.Image: ...

    @overload
    def __getitem__(self, index: slice) -> "Pictures": ...

    def __getitem__(self, index: int | slice) -> "Image.Image | Pictures":
        return Pictures(self._data[index]) if isinstance(index, slice) else self._data[index].image
