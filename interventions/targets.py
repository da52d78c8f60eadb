"""Which patches of one test set mean patching replaces. `controls` gives the others that it is compared with."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from jaxtyping import Bool, Float
from scipy.stats import binom

from ..data_gen.dataset import Dataset
from ..data_gen.decoys import NO_LABEL, Decoys
from ..data_gen.places import target_region
from ..probing.codes import Codes, credit, without_absent
from ..probing.stats.contrasts import Classes
from ..probing.stats.verdict import ALPHA
from . import controls
from .controls import Masks


@dataclass(frozen=True, kw_only=True)
class PatchChooser:
    """Each rule takes a probe's predictions on the test set, one array for each stream, and gives the targets."""

    data: Dataset
    classes: Classes
    labels: int
    grid: tuple[int, int]
    streams: int
    may_abstain: bool
    """Whether a probe has to find the target, and so may say ⊥."""
    seed: tuple[int, ...]

    def own_region(self) -> Masks:
        return self._for_all(np.array([target_region(sample, *self.grid) for sample in self.data]))

    def above_chance(self, predictions: Sequence[Codes]) -> Masks:
        """The paper's Equation 6."""
        hits = [credit(codes, self.classes, absent=0).sum(0) for codes in predictions]
        return self._for_all(np.array(hits)[:, None] * self.labels > len(self.data))

    def beyond_luck(self, predictions: Sequence[Codes]) -> Masks:
        luck = binom.isf(ALPHA / prod(self.grid), len(self.data), 1 / self.labels)
        return self._for_all(np.array([self._earned(codes) for codes in predictions])[:, None] > luck)

    def own_region_and_beyond_luck(self, predictions: Sequence[Codes]) -> Masks:
        own = self.own_region()
        both = own | self.beyond_luck(predictions)
        return both if both.mean(2).max() <= 0.5 else own  # a decoy needs as many

    def best(self, predictions: Sequence[Codes], share: float) -> Masks:
        count, rng = max(int(share * prod(self.grid)), 1), self._rng("ties")
        scores = [(self._earned(codes), self._earned(without_absent(codes))) for codes in predictions]
        return self._for_all(np.stack([top_positions(*stream, count, rng) for stream in scores])[:, None])

    def matched_control(self, targets: Masks) -> Masks:
        ink = controls.ink_shares((sample.image for sample in self.data), *self.grid)
        return controls.matched_control(targets, ink, self._rng("control"))

    def paper_control(self, targets: Masks) -> Masks:
        return controls.paper_control(targets, self._rng("paper_control"))

    def decoy_control(self, targets: Masks, decoys: Decoys) -> Masks:
        """At one decoy of each image, drawn among those that have a label."""
        lots = (decoys.classes != NO_LABEL) + self._rng("decoy").random(decoys.classes.shape)
        names, others = np.unravel_index(lots.reshape(-1, len(self.data)).argmax(0), lots.shape[:2])
        chosen = [decoys.samples[names[image]][others[image]][image] for image in range(len(self.data))]
        regions = np.array([target_region(sample, *self.grid).reshape(self.grid) for sample in chosen])
        return controls.decoy_control(targets, regions)

    def _earned(self, codes: Codes) -> np.ndarray:
        codes = codes if self.may_abstain else without_absent(codes)
        return np.asarray(credit(codes, self.classes, absent=1 / self.labels).sum(0, dtype=np.float64))

    def _for_all(self, masks: np.ndarray) -> Masks:
        return np.broadcast_to(masks, (self.streams, len(self.data), prod(self.grid))).copy()

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([*self.seed, *purpose.encode()])


def top_positions(
    score: Float[np.ndarray, " patches"], tie_break: Float[np.ndarray, " patches"], count: int, rng: np.random.Generator
) -> Bool[np.ndarray, " patches"]:
    """The `count` best. Remaining ties fall at random, so that no corner of the image wins them."""
    return np.asarray(np.lexsort((rng.random(len(score)), -tie_break, -score)).argsort() < count)
