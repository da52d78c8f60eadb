"""Fitting probes one layer at a time, as the training images pass through the model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np

from ...data_gen.dataset import Pictures
from ...probing.annotations import Annotations
from ...probing.recipes import Recipe
from ..console import warn
from ..job import Job
from ..store.artefacts import Artefact
from ..store.keys import Key
from .measurement import Weights
from .testset import TestSet

if TYPE_CHECKING:
    from torch import Tensor

    from ...models.prompts import Prompt
    from ..session.session import Consumer

SAVE_EVERY_SECONDS = 60  # so that fitting which outlasts a job's time limit still gets done
LEAD_IN_IMAGES = 5


@dataclass
class Lesson:
    """One series in training."""

    key: Key
    component: str
    recipe: Recipe
    known: Annotations
    layers: int
    probes: list[Any] = field(default_factory=list)
    saved_at: float = field(default_factory=monotonic)

    @property
    def unfinished_key(self) -> Key:
        return replace(self.key, label=f"{self.key.label}-partial")


def fit_probes(
    job: Job, lessons: Sequence[Lesson], stream: Callable[[int, Mapping[str, Sequence[Consumer]]], None], device: str
) -> None:
    """`stream` passes so many training images. A job that wants the same probes waits here, then reuses them."""
    with ExitStack() as locks:
        for name in sorted(lesson.key.name for lesson in lessons):
            locks.enter_context(job.store.lock(name))
        consumers: dict[str, list[Consumer]] = {}
        for lesson in (missing := [lesson for lesson in lessons if job.store.get(lesson.key) is None]):
            if unfinished := job.store.get(lesson.unfinished_key):
                lesson.probes = restore_probes(lesson.recipe, unfinished)
            consumers.setdefault(lesson.component, []).append(partial(_learn, job, lesson, device))
        if missing:
            stream(max(len(lesson.known.data) for lesson in missing), consumers)


def _learn(job: Job, lesson: Lesson, device: str, layer: int, states: Tensor) -> None:
    if layer < len(lesson.probes):
        return
    lesson.probes.append(_fit(lesson, states[: len(lesson.known.data)], job.config.seed, device))
    if len(lesson.probes) == lesson.layers:
        job.store.put(lesson.key, _stacked(lesson.probes))
        job.store.discard(lesson.unfinished_key)
    elif monotonic() - lesson.saved_at > SAVE_EVERY_SECONDS:
        job.store.put(lesson.unfinished_key, _stacked(lesson.probes))
        lesson.saved_at = monotonic()


def _fit(lesson: Lesson, states: Tensor, seed: int, device: str) -> Any:
    import torch

    with suppress(torch.OutOfMemoryError):
        return lesson.recipe.train(states, lesson.known, seed=seed, device=device)
    warn(f"the GPU has no room to fit the {lesson.component} probes, so the CPU fits them")
    return lesson.recipe.train(states, lesson.known, seed=seed, device="cpu")


def _stacked(probes: Sequence[Any]) -> Artefact:
    return Artefact({name: np.stack([getattr(probe, name) for probe in probes]) for name in vars(probes[0])})


def restore_probes(recipe: Recipe, stored: Artefact) -> list[Any]:
    import torch

    layers = zip(*map(torch.tensor, stored.arrays.values()), strict=True)
    return [recipe.restore(dict(zip(stored.arrays, tensors, strict=True))) for tensors in layers]


def probed_prompt(test: TestSet, weights: Weights) -> Prompt:
    """With what the model usually says before its answer, so that the last position probed predicts the answer.

    That is stored, because on another device a near tie could fall the other way between training and testing.
    """
    job, prompt = test.job, test.prompts[0]
    about = {"model": job.model_description, "weights": weights, "prompt": job.prompt_description}
    key = Key("answers", "lead_in", about | {"images": job.source.training_description, "seed": job.config.seed})
    with job.store.lock(key.name):
        if (stored := job.store.get(key)) is None:
            images = Pictures(job.source.train_set(job.image_size)[:LEAD_IN_IMAGES])
            tokens = test.model.usual_lead_in(images, prompt, test.choices, job.config.prompt.max_new_tokens)
            job.store.put(key, stored := Artefact(notes={"tokens": tokens}))
    return prompt.at_answer(tuple(stored.notes["tokens"]))
