"""Which patches of one test set each condition replaces."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.stats import binom

from ..data_gen import Dataset
from ..data_gen.decoys import NO_LABEL
from ..data_gen.places import target_region
from ..interventions import controls
from ..interventions.controls import Masks
from ..interventions.mean_patching import top_positions
from ..models.adapter import Grid
from ..probing.codes import Codes, credit, without_absent
from ..probing.stats.verdict import ALPHA
from .artefacts import Artefacts, stored
from .engine import Pictures
from .job import Job
from .readers import Reader


class Patches:
    """A condition is a kind, such as `patched` or `control`, followed for a dose by `@` and its share."""

    def __init__(
        self, job: Job, artefacts: Artefacts, subset: int, data: Dataset, grid: Grid, layers: Sequence[int]
    ) -> None:
        """`layers` holds the vision layer of each stream."""
        self._job, self._artefacts, self._subset = job, artefacts, subset
        self._data, self._grid, self._layers = data, grid, layers
        self._classes, self._chance = job.source.classes(data), 1 / len(job.aspect.labels)

    def why_no_targets(self, condition: str) -> str | None:
        if condition.startswith("paper_") and not self._job.config.paper_measures:
            return "paper_measures is false"
        source, is_dose = self._job.source, "@" in condition
        needs_probes = is_dose or condition.startswith("paper_") or not source.has_target
        if needs_probes and source.probes_choose_targets and not self._job.target_reader:
            return f"probe={self._job.rungs[0].recipe.name} scores no single positions, so it chooses no targets"
        if is_dose and not source.probes_choose_targets:
            return "positions can be ranked only in a fixed layout"
        return source.why_no_targets or (self._job.why_no_decoys if condition == "decoy" else None)

    def targets(self, condition: str) -> Masks:
        """What the condition patches, or what it is a control for."""
        kind, _, share = condition.partition("@")
        if not (reader := self._job.target_reader):
            return self._for_all(self._own_regions)
        if share:
            return self._top(reader, float(share))
        images = len(self._data)
        if kind.startswith("paper_"):  # Equation 6
            hits = [credit(codes, self._classes, absent=0).sum(0) for codes in self._codes(reader.paper)]
            return self._for_all(np.array(hits)[:, None] * len(self._job.aspect.labels) > images)
        beyond_luck = binom.isf(ALPHA / self._grid.size, images, self._chance)
        found = self._for_all(np.array([self._earned(codes) for codes in self._codes(reader)])[:, None] > beyond_luck)
        if not self._job.source.has_target:
            return found
        both = found | self._own_regions
        return both if both.mean(2).max() <= 0.5 else self._for_all(self._own_regions)  # a decoy needs as many

    def replaced(self, condition: str, targets: Masks) -> Masks:
        kind = condition.partition("@")[0]
        if kind == "paper_control":
            return controls.paper_control(targets, self._rng(kind))
        if kind == "control":
            return controls.matched_control(targets, self._ink, self._rng(kind))
        return controls.decoy_control(targets, self._decoy_regions()) if kind == "decoy" else targets

    def _codes(self, reader: Reader) -> list[Codes]:
        codes = stored(self._artefacts.predictions(reader, self._subset)).codes
        return [codes[layer] for layer in self._layers]

    def _earned(self, codes: Codes) -> np.ndarray:
        codes = codes if self._job.source.names_target else without_absent(codes)
        return np.asarray(credit(codes, self._classes, absent=self._chance).sum(0, dtype=np.float64))

    def _top(self, reader: Reader, share: float) -> Masks:
        count, rng = max(int(share * self._grid.size), 1), self._rng("ties")
        scores = [(self._earned(codes), self._earned(without_absent(codes))) for codes in self._codes(reader)]
        return self._for_all(np.stack([top_positions(*stream, count, rng) for stream in scores])[:, None])

    @cached_property
    def _own_regions(self) -> np.ndarray:
        return np.array([target_region(sample, self._grid.rows, self._grid.cols) for sample in self._data])

    def _decoy_regions(self) -> np.ndarray:
        """One decoy of each image, at random among those that have a label."""
        decoys, shape = stored(self._job.source.decoys(self._data)), (self._grid.rows, self._grid.cols)
        lots = (decoys.classes != NO_LABEL) + self._rng("decoy").random(decoys.classes.shape)
        names, others = np.unravel_index(lots.reshape(-1, len(self._data)).argmax(0), lots.shape[:2])
        chosen = (
            decoys.samples[name][other][image] for image, (name, other) in enumerate(zip(names, others, strict=True))
        )
        return np.array([target_region(sample, *shape).reshape(shape) for sample in chosen])

    @cached_property
    def _ink(self) -> controls.Ink:
        return controls.ink_shares(Pictures(self._data), self._grid.rows, self._grid.cols)

    def _for_all(self, masks: np.ndarray) -> Masks:
        return np.broadcast_to(masks, (len(self._layers), len(self._data), self._grid.size)).copy()

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self._job.config.seed, self._subset, *purpose.encode()])
