"""One test layout: the probes' predictions, then every answer, from a single vision pass."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..data_gen import REGIONS
from ..interventions import controls
from ..interventions.controls import Masks
from ..interventions.mean_patching import mean_patch
from ..probing.answer_scores import rotations
from ..probing.positions import encode, outcomes
from .artefacts import Artefacts, Predictions, stored
from .console import progress_bar
from .engine import Engine
from .job import Pictures

TARGET_REGIONS = [REGIONS.index("target_node"), REGIONS.index("target_edge")]


class Evaluation:
    def __init__(self, engine: Engine, artefacts: Artefacts, subset: int) -> None:
        self.engine, self.job, self.artefacts, self.subset = engine, engine.job, artefacts, subset
        self.data = self.job.evaluation_set(subset, engine.image_size)
        self.classes = self.job.classes(self.data)
        self.title = f"Layout {subset + 1} of {len(self.job.subsets)}"
        self.streams: list[Tensor] = []

    def run(self, components: Sequence[str], conditions: Sequence[str]) -> None:
        """Compute and store these. `clean` must be stored already, or come first."""
        if components:
            self._forward(components, keep_projector_inputs=bool(conditions))
        for condition in conditions:
            answers = self._answer(condition).assign(image_size=self.engine.image_size)
            self.artefacts.save_answers(condition, self.subset, answers)

    def _forward(self, components: Sequence[str], *, keep_projector_inputs: bool) -> None:
        engine = self.engine
        probes = {name: stored(self.artefacts.probes(name)) for name in components}
        codes: dict[str, list[np.ndarray]] = {name: [] for name in components}
        title = f"{self.title}: reading {len(self.data)} diagrams"
        forward = engine.forward(title, self.data, components, keep_projector_inputs=keep_projector_inputs)
        with forward as (layers, extraction):
            for found in layers:
                name = found.component
                codes[name].append(encode(probes[name][found.layer].logits(found.states).cpu().numpy()))
                if len(codes[name]) == len(probes[name]):
                    self._save_predictions(name, np.stack(codes.pop(name)))
                del found  # or the last vision layer would outlive its use
        self.streams = extraction.streams

    def _save_predictions(self, component: str, codes: np.ndarray) -> None:
        engine = self.engine
        if component == "lm_text":
            predictions = Predictions(codes, None, list(engine.prompts[0].text_tokens), engine.image_size)
        else:
            predictions = Predictions(codes, engine.model.grid(component).cols, None, engine.image_size)
        self.artefacts.save_predictions(component, self.subset, predictions)

    def _answer(self, condition: str) -> pd.DataFrame:
        if condition == "clean":
            return self._ask(condition, None).assign(patched_ratio=0.0)
        if not (self.job.layout.is_fixed or self.job.aspect.has_target):
            return self._not_applicable("a global aspect has no target region in a random layout", np.nan)
        targets = self._targets()
        ratio = targets.mean((0, 2))
        if reason := controls.why_not_applicable(condition, targets):
            return self._not_applicable(reason, ratio)
        if not targets.any():
            return stored(self.artefacts.answers("clean", self.subset))
        return self._ask(condition, (self._replaced(condition, targets), targets)).assign(patched_ratio=ratio)

    def _not_applicable(self, reason: str, ratio: np.ndarray | float) -> pd.DataFrame:
        return pd.DataFrame({"why_not": [reason] * len(self.data), "patched_ratio": ratio})

    def _targets(self) -> Masks:
        """Equation 6, for each stream. In a random layout, each image's own target region."""
        grid, layers = self.engine.model.grid("vision"), self.engine.model.adapter.stream_layers()
        if self.job.layout.is_fixed:
            codes = stored(self.artefacts.predictions("vision", self.subset)).codes
            hits = np.stack([outcomes(codes[layer], self.classes).correct.sum(0) for layer in layers])
            masks = (hits * len(self.job.aspect.labels) > len(self.data))[:, None]
        else:
            masks = np.isin([sample.regions(grid.rows, grid.cols).ravel() for sample in self.data], TARGET_REGIONS)
        return np.broadcast_to(masks, (len(layers), len(self.data), grid.size)).copy()

    def _replaced(self, condition: str, targets: Masks) -> Masks:
        if condition == "patched":
            return targets
        rng = np.random.default_rng([self.job.config.seed, self.subset, *condition.encode()])
        if condition == "paper_control":
            return controls.paper_control(targets, rng)
        grid = self.engine.model.grid("vision")
        return controls.matched_control(targets, controls.ink_shares(Pictures(self.data), grid.rows, grid.cols), rng)

    def _ask(self, condition: str, masks: tuple[Masks, Masks] | None) -> pd.DataFrame:
        """Images that share an order of choices share a prompt, so batches need no padding."""
        if not self.streams:
            self._forward((), keep_projector_inputs=True)
        aspect, count = self.job.aspect, len(self.data)
        turns = rotations(self.classes, len(aspect.labels), subset=self.subset)
        choices = list(aspect.replies.values())
        texts, log_probs = np.empty(count, object), np.empty((count, len(choices)), np.float32)
        with progress_bar(f"{self.title}: {condition} answers", count) as advance:
            for turn in np.unique(turns):
                images = np.flatnonzero(turns == turn)
                batches = self.engine.model.replies(
                    lambda rows, images=images: self._projector_inputs(images[rows], masks),  # type: ignore[misc]
                    len(images),
                    self.engine.prompts[turn],
                    choices=choices,
                    max_new_tokens=self.job.config.prompt.max_new_tokens,
                )
                for rows, replies in batches:
                    texts[images[rows]], log_probs[images[rows]] = replies.texts, replies.log_probs.numpy()
                    advance(len(replies.texts))
        return pd.DataFrame({"text": texts, "log_probs": list(log_probs), "rotation": turns})

    def _projector_inputs(self, images: np.ndarray, masks: tuple[Masks, Masks] | None) -> list[Tensor]:
        streams = [patches[images].to(self.engine.device) for patches in self.streams]
        if masks is None:
            return streams
        replaced, targets = (torch.from_numpy(mask[:, images]) for mask in masks)
        return [mean_patch(*stream) for stream in zip(streams, replaced, targets, strict=True)]
