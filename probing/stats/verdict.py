"""Whether a layer is decodable: the four tests that it must pass, and how strong a signal they would have found."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.special import ndtr, ndtri

from .contrasts import Classes, Contrast, beyond_strata, class_weights
from .intervals import TRAINING_VARIANCE, UPPER_TAIL, effective_size, equivalent_count

ALPHA = 0.05
AMPLE_Z = 20  # for a perfect probe, so that one with a quarter of its skill still passes
POWER = 0.9
MIN_PER_CLASS = 10
MIN_TEST_IMAGES = 50
DEEP_STACK = 40  # layers. Whether there is enough data is judged for such a stack, so that no model is needed to know

DECODABLE, CONFOUNDED, NOT_DECODABLE, NOT_ENOUGH_DATA = "decodable", "confounded", "not decodable", "not enough data"
TESTS = {"chance": "p_value", "shuffled": "shuffled_p", "decoys": "decoy_p", "shortcuts": "shortcut_p"}
"""Each test, and the column of its p-value."""

PerLayer = Float[np.ndarray, " layers"]


@dataclass(frozen=True, kw_only=True)
class Sizes:
    """How much data stands behind a verdict. It is known before any model runs."""

    fewest_train: int
    """Training images of the rarest class."""
    fewest_test: int
    test_images: int
    perfect_z: float = np.inf
    """How far beyond the hardest shortcut a probe that is always right would be."""

    @property
    def shortage(self) -> str | None:
        """Why there can be no verdict, if there cannot."""
        if self.fewest_train < MIN_PER_CLASS:
            return f"a class has {self.fewest_train} training images, and {MIN_PER_CLASS} are needed"
        if self.fewest_test < MIN_PER_CLASS:
            return f"a class has {self.fewest_test} test images, and {MIN_PER_CLASS} are needed"
        if self.test_images < MIN_TEST_IMAGES:
            return f"there are {self.test_images} test images, and {MIN_TEST_IMAGES} are needed"
        if self.perfect_z < critical_z(DEEP_STACK):
            return f"on {self.test_images} test images, not even a perfect probe could be told from a shortcut"
        return None


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What is known of one component's layers, from one seed or pooled over several. NaN: the test does not apply."""

    chance_z: PerLayer
    shuffled_p: PerLayer
    decoy_z: PerLayer
    shortcut_z: PerLayer
    ci_low: PerLayer
    chance: float
    sizes: Sizes


def critical_z(layers: int) -> float:
    return float(ndtri(1 - ALPHA / layers))


def corrected_p(z: PerLayer, layers: int) -> PerLayer:
    """By Bonferroni's rule, for having looked at so many layers."""
    return np.asarray(np.minimum(layers * ndtr(-z), 1))


def refit_p(fits: Float[np.ndarray, "layers labellings"]) -> PerLayer:
    """The share of labellings whose best layer fits as well as this layer fits the true one, which comes first."""
    return np.asarray((fits.max(0) >= fits[:, :1]).mean(1))


def judge(evidence: Evidence) -> dict[str, np.ndarray]:
    """For each layer: the p-values, the `verdict` and the `failed_test`."""
    layers = len(evidence.ci_low)
    if evidence.sizes.shortage:
        unknown = dict.fromkeys(TESTS.values(), np.full(layers, np.nan))
        return unknown | {"verdict": np.full(layers, NOT_ENOUGH_DATA), "failed_test": np.full(layers, "")}
    chance_p = corrected_p(evidence.chance_z, layers)
    at_chance = (chance_p > ALPHA) | (evidence.ci_low <= evidence.chance)
    candidates = max(int((~at_chance).sum()), 1)  # the other layers cannot be called decodable by luck
    p_values = {
        "chance": chance_p,
        "shuffled": evidence.shuffled_p,
        "decoys": corrected_p(evidence.decoy_z, candidates),
        "shortcuts": corrected_p(evidence.shortcut_z, candidates),
    }
    others = [", ".join(test for test, p in p_values.items() if p[layer] > ALPHA) for layer in range(layers)]
    failed = np.where(at_chance, "chance", others)
    verdicts = np.select([at_chance, failed != ""], [NOT_DECODABLE, CONFOUNDED], DECODABLE)
    return {TESTS[test]: p for test, p in p_values.items()} | {"verdict": verdicts, "failed_test": failed}


def perfect_reader(classes: Classes, strata: Classes) -> Contrast:
    return beyond_strata(np.eye(classes.max() + 1)[classes], classes, strata)


def with_joint_strata(classes: Classes, strata: list[Classes]) -> list[Classes]:
    """Add a division that holds several shortcuts fixed at once, since a probe can combine them.

    They join it strongest first. One is left out if too few images would then be alike for the test to have power.
    """
    joint, joined = np.zeros_like(classes), 0
    for division in sorted(strata, key=lambda own: perfect_reader(classes, own).z):
        finer = np.unique(np.stack([joint, division], 1), axis=0, return_inverse=True)[1]
        if perfect_reader(classes, finer).z >= AMPLE_Z:
            joint, joined = finer, joined + 1
    return [*strata, joint] if joined > 1 else strata


def detectable(classes: Classes, strata: list[Classes], *, layouts: int, training: float, layers: int) -> float:
    """The lowest accuracy at which a probe passes every test nine times in ten, if its mistakes fall at random.

    `strata` holds a division of the test images for each shortcut. It is 1 if only a perfect probe might pass.
    """
    count, images = classes.max() + 1, effective_size(class_weights(classes))
    skill, needed = np.linspace(0, 1, 1001), critical_z(layers) + ndtri(POWER)
    chance = 1 / count
    gain = skill * (1 - chance)
    spread, chance_spread = (chance + gain) * (1 - chance - gain), chance * (1 - chance)

    interval = ndtri(UPPER_TAIL) * np.sqrt(chance_spread / equivalent_count(images, layouts, training))
    passes = gain - ndtri(POWER) * np.sqrt(spread * (1 / images + TRAINING_VARIANCE / training)) > interval
    passes &= gain > needed * np.sqrt((spread + chance_spread) / training)  # the tests on the training images
    guesses = np.eye(count)[np.random.default_rng(0).integers(count, size=len(classes))]
    for division in [np.zeros_like(classes), *strata]:
        perfect, noise = perfect_reader(classes, division), beyond_strata(guesses, classes, division).variance
        passes &= skill * perfect.difference > needed * np.sqrt(skill**2 * perfect.variance + (1 - skill**2) * noise)
    return float(chance + gain[passes][0]) if passes.any() else 1.0
