"""The paper's part of one aspect as the peer runs it: nnsight, scikit-learn, and `generate` with a hook.

It takes a job's diagrams, prompts, validation split, regions and control masks, but no model or solver code.
"""

from collections.abc import Callable, Iterator
from math import isqrt
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor

from diagram_probe.data_gen import REGIONS
from diagram_probe.data_gen.places import target_region
from diagram_probe.interventions import controls
from diagram_probe.pipeline.job import Job
from diagram_probe.probing.annotations import classes_of
from diagram_probe.probing.answers.scores import rotations
from diagram_probe.probing.codes import pool

from .equal_loss import PENALTIES, held_out_images, peer_features
from .measuring import timed
from .peer_model import Patch, PeerModel
from .peer_probes import PeerProbe, fit, fit_many

Value = TypeVar("Value")


class PeerStudy:
    def __init__(self, job: Job, model: PeerModel) -> None:
        self.job, self.model = job, model
        vision = model.network.config.vision_config
        self.size, self.side = vision.image_size, vision.image_size // vision.patch_size
        self.seconds = dict.fromkeys(("states", "probes", "answers"), 0.0)

    def run(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each position's scores and each answer, in the form of `results.positions` and `results.answers`."""
        source, labels = self.job.source, len(self.job.aspect.labels)
        train = source.train_set(self.size)
        states = self._states([sample.image for sample in train])
        probes = self._charge("probes", self._fit, states, classes_of(self.job.aspect, train))
        positions, answers = [], []
        for subset in source.subsets:
            test = source.evaluation_set(subset, self.size)
            images, y = [sample.image for sample in test], classes_of(self.job.aspect, test)
            states = self._states(images)
            predictions = self._charge("probes", _predict, probes, states)
            sides = {name: isqrt(states[name][0].shape[1]) for name in ("vision", "lm_image") if source.by_region}
            regions = {name: np.stack([sample.regions(n, n).ravel() for sample in test]) for name, n in sides.items()}
            for (component, layer), found in predictions.items():
                table = _scores({"paper_accuracy": found == y[:, None]}, regions.get(component))
                positions.append(table.assign(component=component, layer=layer, subset=subset))
            if regions:
                targets = np.array([target_region(sample, self.side, self.side) for sample in test])
            else:
                hits = (predictions["vision", len(states["vision"]) - 1] == y[:, None]).sum(0)
                targets = np.tile(hits * labels > len(y), (len(y), 1))
            patches = dict(self._patches(targets[None], subset))
            turns = rotations(y, labels, subset=subset)
            answers.append(self._charge("answers", self._answers, images, turns, patches).assign(subset=subset))
        return pd.concat(positions), pd.concat(answers)

    def _charge(self, step: str, work: Callable[..., Value], *arguments: Any) -> Value:
        value, seconds = timed(lambda: work(*arguments))
        self.seconds[step] += seconds
        return value

    def _states(self, images: list[Image.Image]) -> dict[str, list[Tensor]]:
        return self._charge("states", self.model.states, images, self.job.aspect.question, self.job.message())

    def _fit(self, states: dict[str, list[Tensor]], y: np.ndarray) -> dict[str, list[PeerProbe]]:
        held_out, cores = held_out_images(torch.from_numpy(y), self.job.config.seed), torch.get_num_threads()
        lm_image = ((peer_features(x), None) for x in states["lm_image"])
        lm_text = ((peer_features(token), None) for x in states["lm_text"] for token in x.split(1, 1))
        return {
            "vision": [fit(peer_features(x), y, held_out, PENALTIES) for x in states["vision"]],
            "lm_image": fit_many(lm_image, y, held_out, PENALTIES, processes=cores),
            "lm_text": fit_many(lm_text, y, held_out, PENALTIES, processes=cores),
        }

    def _patches(self, targets: controls.Masks, subset: int) -> Iterator[tuple[str, Patch | None]]:
        """Like a job, it asks nothing again if there is no target, and skips the conditions that do not apply."""
        yield "clean", None
        for name in ("paper_patched", "paper_control") if targets.any() else ():
            if targets.all(-1).any():
                continue
            replaced, rng = targets, np.random.default_rng([self.job.config.seed, subset, *name.encode()])
            if name == "paper_control":
                replaced = controls.paper_control(targets, rng)
            yield name, (replaced[0], targets[0])

    def _answers(self, images: list[Image.Image], turns: np.ndarray, patches: dict[str, Patch | None]) -> pd.DataFrame:
        tables = []
        for turn in np.unique(turns):
            rows = np.flatnonzero(turns == turn)
            texts = self.model.answers(
                [images[row] for row in rows],
                self.job.message(turn),
                {name: patch and (patch[0][rows], patch[1][rows]) for name, patch in patches.items()},
                self.job.config.prompt.max_new_tokens,
            )
            tables.append(pd.DataFrame(texts).assign(image=rows))
        return pd.concat(tables).melt("image", var_name="condition", value_name="text")


def _scores(outcomes: dict[str, np.ndarray], regions: np.ndarray | None) -> pd.DataFrame:
    """The mean over the images, at each position or in each region."""
    if regions is not None:
        outcomes = {name: pool(found, regions, len(REGIONS)) for name, found in outcomes.items()}
    means = pd.DataFrame({name: pd.DataFrame(found).mean() for name, found in outcomes.items()})
    return means.dropna().reset_index(names="position")


def _predict(probes: dict[str, list[PeerProbe]], states: dict[str, list[Tensor]]) -> dict[tuple[str, int], np.ndarray]:
    predictions = {}
    for component, layers in states.items():
        in_order = iter(probes[component])
        for layer, x in enumerate(layers):
            parts = x.split(1, 1) if component == "lm_text" else [x]
            predictions[component, layer] = np.hstack([next(in_order).predict(part.float().numpy()) for part in parts])
    return predictions
