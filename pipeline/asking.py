"""The model's answers on one test set, under each condition."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor

from ..interventions import controls
from ..interventions.controls import Masks
from ..interventions.mean_patching import mean_patch
from ..models.prompts import Prompt
from ..probing.answers.scores import rotations
from ..transfer import send
from .artefacts import stored
from .console import progress_bar
from .evaluation import Evaluation
from .patches import Patches


class Asking:
    def __init__(self, test: Evaluation) -> None:
        self.test, self.job, self.model = test, test.job, test.engine.model
        self.turns = rotations(test.classes, len(self.job.aspect.labels), subset=test.subset)
        grid, layers = self.model.grid("vision"), self.model.adapter.stream_layers()
        self.patches = Patches(self.job, test.artefacts, test.subset, test.data, grid, layers)

    def answer(self, condition: str) -> pd.DataFrame:
        """`clean` must be stored before any patched condition is asked for."""
        if condition == "blank":
            return self._ask_blank().assign(patched_ratio=np.nan)
        if condition == "other_question" and (reason := self.job.why_no_decoys):
            return self._not_applicable(reason, np.nan)
        if condition in ("clean", "other_question"):
            return self._ask_patched(condition, None).assign(patched_ratio=0.0)
        if reason := self.patches.why_no_targets(condition):
            return self._not_applicable(reason, np.nan)
        targets, (kind, _, share) = self.patches.targets(condition), condition.partition("@")
        ratio = targets.mean((0, 2))
        if reason := controls.why_not_applicable(kind, targets):
            return self._not_applicable(reason, ratio)
        if not targets.any():
            return stored(self.test.artefacts.answers("clean", self.test.subset))
        answers = self._ask_patched(condition, (self.patches.replaced(condition, targets), targets))
        return answers.assign(patched_ratio=ratio, **({"k": targets[0].sum(1)} if share else {}))

    def _not_applicable(self, reason: str, ratio: np.ndarray | float) -> pd.DataFrame:
        return pd.DataFrame({"why_not": [reason] * len(self.turns), "patched_ratio": ratio})

    def _prompt(self, condition: str, turn: int) -> Prompt:
        if condition == "other_question":
            return self.model.prompt(*self.job.other_question(turn, self.test.subset))
        return self.test.engine.prompts[turn]

    def _ask_blank(self) -> pd.DataFrame:
        """Every image would be the same, so each order of the choices is asked once."""
        streams = self.model.projector_inputs([Image.new("RGB", self.model.image_size, "white")])
        turns, index = np.unique(self.turns, return_inverse=True)
        return self._ask("blank", turns, lambda images: streams).iloc[index]

    def _ask_patched(self, condition: str, masks: tuple[Masks, Masks] | None) -> pd.DataFrame:
        return self._ask(condition, self.turns, partial(self._projector_inputs, self.test.streams, masks))

    def _projector_inputs(
        self, streams: list[Tensor], masks: tuple[Masks, Masks] | None, images: np.ndarray
    ) -> list[Tensor]:
        streams = [patches[send(images, patches.device)].to(self.model.adapter.network.device) for patches in streams]
        if masks is None:
            return streams
        replaced, targets = (torch.from_numpy(mask[:, images]) for mask in masks)
        return [mean_patch(*stream) for stream in zip(streams, replaced, targets, strict=True)]

    def _ask(self, condition: str, turns: np.ndarray, read: Callable[[np.ndarray], list[Tensor]]) -> pd.DataFrame:
        """Images that share an order of choices share a prompt, so batches need no padding."""
        choices = list(self.job.aspect.wordings.values())
        texts, log_probs = np.empty(len(turns), object), np.empty((len(turns), len(choices)), np.float32)
        with progress_bar(f"{self.test.title}: {condition} answers", len(turns)) as advance:
            for turn in np.unique(turns):
                images = np.flatnonzero(turns == turn)
                batches = self.model.replies(
                    lambda rows, images=images: read(images[rows]),  # type: ignore[misc]
                    len(images),
                    self._prompt(condition, turn),
                    choices=choices,
                    max_new_tokens=self.job.config.prompt.max_new_tokens,
                )
                for rows, replies in batches:
                    texts[images[rows]], log_probs[images[rows]] = replies.texts, replies.log_probs.numpy()
                    advance(len(replies.texts))
        return pd.DataFrame({"text": texts, "log_probs": list(log_probs), "rotation": turns})
