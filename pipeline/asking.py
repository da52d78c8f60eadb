"""The model's answers on one test set, under each condition."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor

from ..data_gen import REGIONS
from ..interventions import controls
from ..interventions.controls import Masks
from ..interventions.mean_patching import mean_patch, top_positions
from ..probing.answer_scores import rotations
from ..probing.positions import Outcomes, outcomes
from ..transfer import send
from .artefacts import stored
from .console import progress_bar
from .engine import Pictures
from .evaluation import Evaluation

TARGET_REGIONS = [REGIONS.index("target_node"), REGIONS.index("target_edge")]


class Asking:
    def __init__(self, test: Evaluation) -> None:
        self.test, self.job, self.model = test, test.job, test.engine.model
        self.grid = self.model.grid("vision")
        self.turns = rotations(test.classes, len(self.job.aspect.labels), subset=test.subset)

    def answer(self, condition: str) -> pd.DataFrame:
        """`clean` must be stored before any patched condition is asked for."""
        if condition == "clean":
            return self._ask_patched(condition, None).assign(patched_ratio=0.0)
        if condition == "blank":
            return self._ask_blank().assign(patched_ratio=np.nan)
        kind, _, share = condition.partition("@")
        if reason := self._why_no_targets(ranked=bool(share)):
            return self._not_applicable(reason, np.nan)
        targets = self._top(float(share)) if share else self._targets()
        ratio = targets.mean((0, 2))
        if reason := controls.why_not_applicable(kind, targets):
            return self._not_applicable(reason, ratio)
        if not targets.any():
            return stored(self.test.artefacts.answers("clean", self.test.subset))
        answers = self._ask_patched(condition, (self._replaced(kind, targets), targets))
        return answers.assign(patched_ratio=ratio, **({"k": targets[0].sum(1)} if share else {}))

    def _why_no_targets(self, *, ranked: bool) -> str | None:
        source = self.job.source
        if source.probes_choose_targets and not self.job.target_reader:
            return f"probe={self.job.rungs[0].recipe.name} scores no single positions, so it chooses no targets"
        if ranked and not source.probes_choose_targets:
            return "positions can be ranked only in a fixed layout"
        return source.why_no_targets

    def _not_applicable(self, reason: str, ratio: np.ndarray | float) -> pd.DataFrame:
        return pd.DataFrame({"why_not": [reason] * len(self.turns), "patched_ratio": ratio})

    @cached_property
    def _probed(self) -> list[Outcomes]:
        """How the vision probes did at each stream's layer."""
        test = self.test
        codes = stored(test.artefacts.predictions(stored(self.job.target_reader), test.subset)).codes
        return [outcomes(codes[layer], test.classes) for layer in self.model.adapter.stream_layers()]

    def _targets(self) -> Masks:
        """Equation 6, for each stream. Where there is no fixed layout, each image's own target region."""
        if self.job.target_reader:
            hits = np.stack([found.correct.sum(0) for found in self._probed])
            return self._for_all((hits * len(self.job.aspect.labels) > len(self.turns))[:, None])
        regions = [sample.regions(self.grid.rows, self.grid.cols).ravel() for sample in self.test.data]
        return self._for_all(np.isin(regions, TARGET_REGIONS))

    def _top(self, share: float) -> Masks:
        count, rng = max(int(share * self.grid.size), 1), self._rng("ties")
        scores = [(found.correct.sum(0), found.label_correct.sum(0)) for found in self._probed]
        return self._for_all(np.stack([top_positions(*stream, count, rng) for stream in scores])[:, None])

    def _for_all(self, masks: np.ndarray) -> Masks:
        return np.broadcast_to(masks, (len(self.model.adapter.stream_layers()), len(self.turns), self.grid.size)).copy()

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.job.config.seed, self.test.subset, *purpose.encode()])

    @cached_property
    def _ink(self) -> controls.Ink:
        return controls.ink_shares(Pictures(self.test.data), self.grid.rows, self.grid.cols)

    def _replaced(self, kind: str, targets: Masks) -> Masks:
        if kind == "patched":
            return targets
        if kind == "paper_control":
            return controls.paper_control(targets, self._rng(kind))
        return controls.matched_control(targets, self._ink, self._rng(kind))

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
        choices = list(self.job.aspect.replies.values())
        texts, log_probs = np.empty(len(turns), object), np.empty((len(turns), len(choices)), np.float32)
        with progress_bar(f"{self.test.title}: {condition} answers", len(turns)) as advance:
            for turn in np.unique(turns):
                images = np.flatnonzero(turns == turn)
                batches = self.model.replies(
                    lambda rows, images=images: read(images[rows]),  # type: ignore[misc]
                    len(images),
                    self.test.engine.prompts[turn],
                    choices=choices,
                    max_new_tokens=self.job.config.prompt.max_new_tokens,
                )
                for rows, replies in batches:
                    texts[images[rows]], log_probs[images[rows]] = replies.texts, replies.log_probs.numpy()
                    advance(len(replies.texts))
        return pd.DataFrame({"text": texts, "log_probs": list(log_probs), "rotation": turns})
