"""The model's answers on one test set: as it is, or with some patches replaced by the mean of the others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...data_gen.dataset import Dataset
from ...data_gen.decoys import decoys_of
from ...probing.annotations import classes_of
from ...probing.answers.scores import rotations
from ...probing.recipes import Recipe
from ..console import progress_bar
from ..job import Job
from ..store.artefacts import Artefact
from .measurement import Measurement
from .series import Series
from .testset import TestSet

if TYPE_CHECKING:
    from torch import Tensor

    from ...interventions.controls import Masks
    from ...interventions.targets import PatchChooser
    from ...models.prompts import Prompt


@dataclass(frozen=True)
class Answers(Measurement):
    """The clean answers. The artefact has each image's `log_probs`, `rotation`, `patched_ratio` and `text`."""

    folder = "answers"

    @property
    def label(self) -> str:
        return "clean"

    def measure(self, test: TestSet) -> Artefact:
        test.load_inputs()
        return self.ask(test, turns_of(test), test.prompts, test.inputs, ratio=0.0)

    def ask(
        self,
        test: TestSet,
        turns: np.ndarray,
        prompts: Sequence[Prompt],
        read: Callable[[np.ndarray], list[Tensor]],
        ratio: np.ndarray | float,
    ) -> Artefact:
        """`read` gives some images' projector inputs. Those that share a turn share a prompt, so none is padded."""
        texts, log_probs = np.empty(len(turns), object), np.empty((len(turns), len(test.choices)), np.float32)
        device, length = test.model.adapter.network.device, test.job.config.prompt.max_new_tokens
        with progress_bar(f"{test.title}: {self.label} answers", len(turns)) as advance:
            for turn in np.unique(turns):
                images = np.flatnonzero(turns == turn)

                def inputs(rows: slice, images: np.ndarray = images) -> list[Tensor]:
                    return [patches.to(device) for patches in read(images[rows])]

                batches = test.model.replies(
                    inputs, len(images), prompts[turn], choices=test.choices, max_new_tokens=length
                )
                for rows, replies in batches:
                    texts[images[rows]], log_probs[images[rows]] = replies.texts, replies.log_probs.numpy()
                    advance(len(replies.texts))
        arrays = {"log_probs": log_probs, "rotation": turns, "patched_ratio": np.full(len(turns), ratio)}
        return Artefact(arrays, {"text": texts.tolist()})


@dataclass(frozen=True)
class Refused(Answers):
    """A condition that does not apply to the job."""

    reason: str

    @property
    def label(self) -> str:
        return "refused"

    def rows(self, test: TestSet) -> np.ndarray:
        return np.arange(0)

    def measure(self, test: TestSet) -> Artefact:
        return Artefact.not_applicable(self.reason, patched_ratio=np.full(len(test.data), np.nan))


@dataclass(frozen=True)
class PatchedAnswers(Answers):
    """A subclass says which patches are the targets. The artefact also has their number in each image, `k`."""

    chooser: Series | None
    """The probes whose predictions choose the targets, if any do."""
    control: str | None = None
    """What is replaced in place of the targets: `control`, `decoy` or `paper_control`."""

    def targets(self, patches: PatchChooser, predictions: Sequence[np.ndarray], job: Job) -> Masks:
        raise NotImplementedError

    @property
    def label(self) -> str:
        return self.control or "patched"

    def reads(self, job: Job) -> list[Measurement]:
        return [Answers(), self.chooser] if self.chooser else [Answers()]

    def measure(self, test: TestSet) -> Artefact:
        import torch

        from ...interventions.controls import why_too_many
        from ...interventions.mean_patching import mean_patch

        job, grid, layers = test.job, test.model.grid("vision"), test.model.adapter.stream_layers()
        patches = patch_chooser(job, test.subset, test.data, (grid.rows, grid.cols), len(layers))
        codes = self.chooser.stored(job, test.subset).arrays["codes"] if self.chooser else None
        targets = self.targets(patches, [] if codes is None else [codes[layer] for layer in layers], job)
        ratio = targets.mean((0, 2))
        if reason := why_too_many(targets, self.control):
            return Artefact.not_applicable(reason, patched_ratio=ratio)
        if not targets.any():
            return Answers().stored(job, test.subset)
        masks = self.replaced(patches, targets, job), targets

        def read(images: np.ndarray) -> list[Tensor]:
            inputs = [stream.to(test.model.adapter.network.device) for stream in test.inputs(images)]
            replaced, left_out = (torch.from_numpy(mask[:, images]) for mask in masks)
            return list(map(mean_patch, inputs, replaced, left_out))

        test.load_inputs()
        answers = self.ask(test, turns_of(test), test.prompts, read, ratio)
        return Artefact(answers.arrays | {"k": targets[0].sum(1)}, answers.notes)

    def replaced(self, patches: PatchChooser, targets: Masks, job: Job) -> Masks:
        if self.control == "decoy":
            decoys = decoys_of(job.aspect, patches.data)
            assert decoys
            return patches.decoy_control(targets, decoys)
        if self.control == "paper_control":
            return patches.paper_control(targets)
        return patches.matched_control(targets) if self.control else targets


def turns_of(test: TestSet) -> np.ndarray:
    """How far each image's choices are rotated."""
    return rotations(test.classes, len(test.choices), subset=test.subset)


def patch_chooser(job: Job, subset: int, data: Dataset, grid: tuple[int, int], streams: int) -> PatchChooser:
    from ...interventions.targets import PatchChooser

    return PatchChooser(
        data=data,
        classes=classes_of(job.aspect, data),
        labels=len(job.aspect.labels),
        grid=grid,
        streams=streams,
        may_abstain=job.source.names_target,
        seed=(job.config.seed, subset),
    )


def choosing_series(job: Job, recipe: Recipe) -> Series | None:
    """The probes that choose what is patched, if any can."""
    return Series.of("vision", recipe) if job.source.probes_choose_targets and recipe.scores_positions else None


def why_probes_cannot_choose(job: Job, recipe: Recipe) -> str | None:
    """In a layout where others could."""
    if job.source.probes_choose_targets and not recipe.scores_positions:
        return f"probe={recipe.name} scores no single positions, so it chooses no targets"
    return None
