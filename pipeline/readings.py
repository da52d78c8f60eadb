"""A reader at work on one set of images: what its probes are given, and how their logits become predictions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..data_gen import Aspect, Dataset
from ..data_gen.dataset import DrawnSample
from ..data_gen.places import links, node_masks, probe_places
from ..data_gen.training_places import interest, sides, target_places
from ..models.adapter import Grid
from ..probing.codes import Codes, encode
from ..probing.located import Annotations, fit_located
from ..probing.recipes import PooledRecipe, StructuralRecipe
from .artefacts import Predictions
from .job import Job
from .readers import Reader


class Reading:
    """For probes that need the states and nothing else."""

    def __init__(self, job: Job, reader: Reader, data: Dataset, grid: Grid) -> None:
        self.job, self.reader, self.data, self.grid = job, reader, data, grid
        self.classes = job.source.classes(data)
        self.labelled = int((self.classes < len(job.aspect.labels)).sum())
        self.places = None if reader.rung.recipe.scores_positions else ["whole image"]
        """The names of the probe's outputs, unless it has one for each position."""

    def fit(self, states: Tensor, device: str) -> Any:
        count = self.labelled if self.reader.baseline == "no_absent" else len(self.data)
        return self._fit(states[:count], device)

    def predict(self, probe: Any, states: Tensor) -> Codes:
        return self._encode(probe.logits(states))

    def predictions(self, probes: Sequence[Any], codes: Sequence[Codes], tokens: Sequence[str]) -> Predictions:
        """Every layer's, with what their positions stand for."""
        if self.places:
            return Predictions(np.stack(codes), places=self.places)
        if self.reader.component == "lm_text":
            return Predictions(np.stack(codes), tokens=list(tokens))
        return Predictions(np.stack(codes), cols=self.grid.cols)

    def _order(self, count: int) -> np.ndarray:
        """Whose target each of the first `count` images is trained on."""
        if self.reader.baseline != "shuffled":
            return np.arange(count)
        return np.random.default_rng([self.job.config.seed, *b"shuffled"]).permutation(count)

    def _fit(self, states: Tensor, device: str, **known: Any) -> Any:
        targets = np.concatenate([self.classes[self._order(self.labelled)], self.classes[self.labelled :]])
        return self.reader.rung.recipe.fit(
            states,
            torch.from_numpy(targets[: len(states)]),
            per_position=self.reader.component == "lm_text",
            seed=self.job.config.seed,
            device=device,
            **known,
        )

    def _encode(self, logits: Tensor) -> Codes:
        return encode(logits.cpu().numpy(), labels=len(self.job.aspect.labels))


class _Located(Reading):
    """Told the target's place in training alone. The other nodes show it what is no target, so ⊥ is left out."""

    @cached_property
    def _known(self) -> Annotations:
        source, data, shape = self.job.source, self.data[: self.labelled], (self.grid.rows, self.grid.cols)
        decoys = source.decoys(data)
        known = Annotations(self.classes[self._order(self.labelled)], decoys.classes if decoys else None)
        if self.reader.component == "lm_text" or not source.has_target:
            return known
        return replace(
            known,
            places=np.stack([target_places(sample, *shape) for sample in data], axis=1),
            interest=np.array([interest(sample, *shape) for sample in data]),
            sides=np.array([sides(sample, *shape) for sample in data]),
        )

    def fit(self, states: Tensor, device: str) -> Any:
        return fit_located(
            states[: self.labelled],
            self._known,
            l2=getattr(self.reader.rung.recipe, "l2", None),
            per_position=self.reader.component == "lm_text",
            seed=self.job.config.seed,
            device=device,
        )

    def predictions(self, probes: Sequence[Any], codes: Sequence[Codes], tokens: Sequence[str]) -> Predictions:
        checks = {name: np.stack([getattr(probe, name) for probe in probes]) for name in ("fits", "decoy_z")}
        return replace(super().predictions(probes, codes, tokens), checks=checks)


class _AtPlaces(Reading):
    """⊥ diagrams lack the places, and so are left out."""

    def __init__(self, job: Job, reader: Reader, data: Dataset, grid: Grid) -> None:
        super().__init__(job, reader, data, grid)
        found = [
            probe_places(sample, grid.rows, grid.cols)
            for sample in data[: self.labelled]
            if isinstance(sample, DrawnSample)
        ]
        self.places = list(found[0])
        self._masks = [np.array([masks[place] for masks in found]) for place in self.places]

    def fit(self, states: Tensor, device: str) -> Any:
        return self._fit(states[: self.labelled], device, places=self._masks)

    def predict(self, probe: Any, states: Tensor) -> Codes:
        return self._encode(probe.logits(states, self._masks))


class _BetweenNodes(Reading):
    """Learns from every pair of nodes, whatever their letters, and is then asked about the target pair."""

    def __init__(self, job: Job, reader: Reader, data: Dataset, grid: Grid) -> None:
        super().__init__(job, reader, data, grid)
        self.places = ["both nodes"]
        self._diagrams = [sample.diagram for sample in data if sample.diagram]
        most = max(len(diagram.nodes) for diagram in self._diagrams)
        self._nodes = np.zeros((len(data), most, grid.size), bool)
        self._links = np.zeros((len(data), most, most), np.int64)
        for image, diagram in enumerate(self._diagrams):
            count = len(diagram.nodes)
            self._nodes[image, :count] = node_masks(diagram, grid.rows, grid.cols)
            self._links[image, :count, :count] = links(diagram)

    def fit(self, states: Tensor, device: str) -> Any:
        return self._fit(states, device, nodes=self._nodes, links=self._links[self._order(len(states))])

    def predict(self, probe: Any, states: Tensor) -> Codes:
        aspect = self.job.aspect
        assert isinstance(aspect, Aspect) and aspect.link_labels
        first, second = ([diagram.find(name) for diagram in self._diagrams] for name in aspect.target_nodes)
        by_link = probe.logits(states, self._nodes)[range(len(states)), first, second].cpu().softmax(-1)
        means = torch.tensor([[label == link for label in [*aspect.labels, None]] for link in aspect.link_labels])
        return self._encode((by_link @ means.float())[:, None])


def reading(job: Job, reader: Reader, data: Dataset, grid: Grid) -> Reading:
    if reader.located:
        return _Located(job, reader, data, grid)
    recipe = reader.rung.recipe
    placed = _AtPlaces if isinstance(recipe, PooledRecipe) else Reading
    return (_BetweenNodes if isinstance(recipe, StructuralRecipe) else placed)(job, reader, data, grid)
