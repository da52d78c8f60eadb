"""A series is one probe for each layer of a component. Its measurement is their predictions on a test set."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from PIL import Image

from ...data_gen import Dataset
from ...data_gen.dataset import Pictures
from ...probing.annotations import Annotations
from ...probing.codes import encode
from ...probing.recipes import Recipe
from ..job import Job
from ..sources import Drawn, Source
from ..store.artefacts import Artefact
from ..store.keys import Key, digest, unmeasured
from .fitting import Lesson, fit_probes, probed_prompt, restore_probes
from .measurement import Measurement, Weights
from .testset import TestSet

if TYPE_CHECKING:
    from torch import Tensor

    from ...models.prompts import Prompt
    from ..session.session import Consumer, Session


@dataclass(frozen=True)
class States:
    """What probes read: by default, the model's hidden states. A baseline may give a series others."""

    random_weights: ClassVar[bool] = False

    def edit(self, image: Image.Image) -> Image.Image:
        """What the model is shown in place of each image."""
        return image

    def layers(self, session: Session, component: str) -> int:
        return session.model.adapter.depth(component) + 1

    def stream(
        self,
        session: Session,
        title: str,
        data: Dataset,
        prompt: Prompt,
        consumers: Mapping[str, Sequence[Consumer]],
        keep_inputs: bool = False,
    ) -> list[Tensor]:
        return session.stream(title, Pictures(data, self.edit), prompt, consumers, keep_inputs=keep_inputs)


@dataclass(frozen=True)
class Series(Measurement):
    """Its artefact has `codes`, as (layers, images, positions), and the recipe's checks.

    The notes say what the positions are: the grid's `cols`, the `tokens`, or the names of `places`.
    """

    component: str
    recipe: Recipe
    states: States = States()
    shuffled: bool = False
    """Whether the training labels are."""
    with_absent: bool = True
    """Whether the ⊥ diagrams are offered in training."""
    paper_recipe: Recipe | None = unmeasured(None)
    folder = "predictions"

    @classmethod
    def of(cls, component: str, recipe: Recipe) -> Series:
        """The series that gives this recipe's `max_acc`."""
        headline = recipe.headline
        return cls(component, headline, paper_recipe=None if headline is recipe else recipe)

    @property
    def paper(self) -> Series:
        """The series that gives its `paper_*` scores."""
        return replace(self, recipe=self.paper_recipe, paper_recipe=None) if self.paper_recipe else self

    @property
    def control(self) -> Series | None:
        """The shuffled-label control that it has to beat, if its recipe asks for one. A control is its own."""
        is_needed = self.recipe.needs_control and self.states == States() and self.with_absent
        return replace(self, shuffled=True) if is_needed else None

    def why_not(self, source: Source) -> str | None:
        is_drawn, is_told_places = isinstance(source, Drawn), self.recipe.is_told_places
        if self.component == "lm_text" and not self.recipe.scores_positions:
            return "it reads image positions, not text"
        if not self.with_absent and (not is_drawn or is_told_places):
            return "these probes are trained without ⊥ anyway"
        if is_told_places and not is_drawn:
            return "it needs to know where the nodes are, which a manifest does not say"
        return self.recipe.why_not(source.question)

    def train_images(self, source: Source) -> int:
        return source.train_images if self.with_absent and self.recipe.learns_absent else source.labelled_images

    @property
    def weights(self) -> Weights:
        return Weights(random=self.states.random_weights)

    @property
    def label(self) -> str:
        return self.component

    @property
    def reads_prompt(self) -> bool:
        return self.component == "lm_text"  # image positions come before the text

    def rows(self, test: TestSet) -> np.ndarray:
        return np.arange(0)

    def probes_key(self, job: Job) -> Key:
        return Key("probes", self.label, self.description(job))

    def annotations(
        self, job: Job, data: Dataset, grid: tuple[int, int], groups: np.ndarray | None = None
    ) -> Annotations:
        return Annotations(
            question=job.aspect,
            data=data,
            grid=None if self.component == "lm_text" else grid,
            has_target=job.source.has_target,
            groups=groups,
            shuffle_seed=job.config.seed if self.shuffled else None,
        )

    def predict(self, probe: object, states: Tensor, known: Annotations) -> np.ndarray:
        return encode(self.recipe.predict(probe, states, known).cpu().numpy(), labels=len(known.question.labels))

    def artefact(
        self, probes: Sequence[object], codes: Sequence[np.ndarray], known: Annotations, tokens: Sequence[str]
    ) -> Artefact:
        notes: dict[str, Any] = {"tokens": list(tokens)}
        if places := self.recipe.places(known):
            notes = {"places": places}
        elif known.grid:
            notes = {"cols": known.grid[1]}
        return Artefact({"codes": np.stack(codes), **self.recipe.checks(probes)}, notes)

    @classmethod
    def measure_together(cls, wanted: Sequence[Self], test: TestSet) -> Iterator[tuple[Self, Artefact]]:
        """Series that read the same states share one pass over the training set, and one over the test set."""
        groups: dict[str, list[Self]] = {}
        for series in wanted:
            groups.setdefault(digest(series.states), []).append(series)
        for group in groups.values():  # all training first, while no test images are held
            _train(group, test)
        for group in groups.values():
            yield from zip(group, _predict(group, test), strict=True)


def _annotations(series: Series, test: TestSet, data: Dataset, groups: np.ndarray | None = None) -> Annotations:
    grid = test.model.grid(series.component)
    return series.annotations(test.job, data, (grid.rows, grid.cols), groups)


def _prompt(group: Sequence[Series], test: TestSet) -> Prompt:
    text = next((series for series in group if series.reads_prompt), None)
    return probed_prompt(test, text.weights) if text else test.prompts[0]


def _train(group: Sequence[Series], test: TestSet) -> None:
    job, states = test.job, group[0].states
    training = cache(partial(job.source.train_set, job.image_size))

    def lesson(series: Series) -> Lesson:
        known = _annotations(series, test, training()[: series.train_images(job.source)], job.source.train_groups)
        layers = states.layers(test.session, series.component)
        return Lesson(series.probes_key(job), series.component, series.recipe, known, layers)

    def stream(images: int, consumers: Mapping[str, Sequence[Consumer]]) -> None:
        title = f"Training probes on {images} images"
        states.stream(test.session, title, training()[:images], _prompt(group, test), consumers)

    untrained = [series for series in group if job.store.get(series.probes_key(job)) is None]
    fit_probes(job, list(map(lesson, untrained)), stream, test.session.device)


def _predict(group: Sequence[Series], test: TestSet) -> list[Artefact]:
    job, states = test.job, group[0].states
    probes = [restore_probes(series.recipe, job.store.require(series.probes_key(job))) for series in group]
    known = [_annotations(series, test, test.data) for series in group]
    codes: list[list[np.ndarray]] = [[] for _ in group]

    def consume(number: int, layer: int, found: Tensor) -> None:
        codes[number].append(group[number].predict(probes[number][layer], found, known[number]))

    consumers: dict[str, list[Consumer]] = {}
    for number, series in enumerate(group):
        consumers.setdefault(series.component, []).append(partial(consume, number))
    title, keep = f"{test.title}: reading {len(test.data)} images", states == States() and len(test.wanted) > 0
    if inputs := states.stream(test.session, title, test.data, _prompt(group, test), consumers, keep):
        test.hold(np.arange(len(test.data)), inputs)
    tokens = test.prompts[0].text_tokens
    return [series.artefact(probes[n], codes[n], known[n], tokens) for n, series in enumerate(group)]
