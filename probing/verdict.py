"""Whether a label is decodable: a max-statistic permutation test over layers and positions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int, UInt8
from scipy.special import ndtri

from .intervals import UPPER_TAIL, wilson

ALPHA = 0.05
PERMUTATIONS = 999
MIN_PER_CLASS = 10
MIN_TEST_IMAGES = 50
TIE_BREAK = 1e-3  # of one image. Counts tie often, which would hold the test well below its rate.

DECODABLE, NOT_DECODABLE, NOT_ENOUGH_DATA = "decodable", "not decodable", "not enough data"

Votes = Iterable[Float[np.ndarray, "images positions"]]
"""For each class, 1 where a position names it. For a region, the share of its patches that do, or NaN without any."""


class PermutationTest:
    """The same shuffles of each test layout's labels, for every layer."""

    def __init__(self, labels: Sequence[Int[np.ndarray, " images"]], *, seed: int) -> None:
        rng = np.random.default_rng([seed, PERMUTATIONS])
        self._labellings = [
            np.vstack([true, rng.permuted(np.tile(true, (PERMUTATIONS, 1)), axis=1)]).astype(np.uint8)
            for true in labels
        ]

    def statistics(self, layouts: Sequence[Votes]) -> Float[np.ndarray, " labellings"]:
        """The best position's accuracy, averaged over layouts: for the true labels, then for each shuffle."""
        return np.asarray(np.mean(list(map(_best_accuracy, self._labellings, layouts)), axis=0))


def _best_accuracy(labellings: UInt8[np.ndarray, "labellings images"], votes: Votes) -> np.ndarray:
    hits = None
    for label, named in enumerate(votes):
        if hits is None:
            hits = np.zeros((named.shape[1], len(labellings)), np.float32)
            counts = np.maximum((~np.isnan(named)).sum(0), 1)
        named = np.nan_to_num(named)
        voting = named.any(0)  # most positions only ever say ⊥
        if voting.any():
            hits[voting] += named[:, voting].T @ (labellings == label).astype(np.float32).T
    assert hits is not None
    accuracy = hits / counts[:, None]
    return np.asarray(accuracy.max(0) + TIE_BREAK * accuracy.std(0) / labellings.shape[1])


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What is known of one component's layers, from one seed or pooled over several."""

    statistic: Float[np.ndarray, " layers"]
    draws: Float[np.ndarray, "layers permutations"]
    max_acc: Float[np.ndarray, " layers"]
    ci_low: Float[np.ndarray, " layers"]
    chance: float
    floor: float
    fewest_train: int
    """Training images of the rarest class."""
    fewest_test: int
    test_images: int


def judge(evidence: Evidence) -> tuple[Float[np.ndarray, " layers"], list[str]]:
    """Each layer's p-value, corrected for all layers and positions, and its verdict."""
    layers = len(evidence.statistic)
    if min(evidence.fewest_train, evidence.fewest_test) < MIN_PER_CLASS or evidence.test_images < MIN_TEST_IMAGES:
        return np.full(layers, np.nan), [NOT_ENOUGH_DATA] * layers
    luckiest = evidence.draws.max(0)
    p_values = (1 + (luckiest >= evidence.statistic[:, None] - 1e-12).sum(1)) / (1 + len(luckiest))
    decodable = (p_values <= ALPHA) & (evidence.max_acc > evidence.chance)
    # Saying ⊥ lowers the shuffles' scores, and with them the bar: a probe can then be significant at chance accuracy.
    best_low = [wilson(min(best, 1.0), evidence.test_images).low for best in evidence.statistic]
    decodable &= np.maximum(evidence.ci_low, best_low) > evidence.chance
    if evidence.floor > evidence.chance:
        # A probe that has learnt only the shortcut is significant, and lands above the floor half the time.
        widening = ndtri(1 - ALPHA / layers) / ndtri(UPPER_TAIL)
        decodable &= evidence.max_acc - widening * (evidence.max_acc - evidence.ci_low) > evidence.floor
    return p_values, [DECODABLE if found else NOT_DECODABLE for found in decodable]
