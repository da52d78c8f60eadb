"""The dataset audit: what can be scored without answering the question, and whether the splits are sound."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain, pairwise

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.stats import binom, binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from ...errors import UsageError
from ..dataset import Dataset, Sample
from .features import Features

ACROSS, WITHIN, ABSENT = TESTS = ("across layouts", "within a layout", "absent")

Integers = NDArray[np.intp]
Fold = tuple[NDArray[np.bool_], NDArray[np.bool_]]  # the samples to learn from, and those to score

_ALPHA = 0.05
_CUTS = (1 / 3, 2 / 3, 1)  # of each class: a block between two cuts is scored after learning from all before it
_FEWEST_TO_CHOOSE = 40  # with fewer images to learn from, a comparison of the two models is noise
_LEAF = 5  # images


@dataclass(frozen=True)
class Shortcut:
    """What one feature alone scores in one of `TESTS`.

    Attributes:
        accuracy: Averaged over classes.
        ci_low, ci_high: Its 95% Wilson interval.
        chance: One over the number of classes.
        images: How many were scored.
        leaks: Whether the accuracy is above chance at the 5% level, Bonferroni-corrected for the test's features.
    """

    test: str
    feature: str
    accuracy: float
    ci_low: float
    ci_high: float
    chance: float
    images: int
    leaks: bool


@dataclass(frozen=True)
class SplitCheck:
    """The size, balance and overlap of a training set and its test sets.

    Attributes:
        train_images: With the ⊥ ones.
        largest_class_share: Of the test images.
        balanced: Whether all labels are equally frequent in the training set and in each test set.
        duplicates_across_splits: How many test images are also in the training set.
        duplicates_in_test: How many test images repeat an earlier one.
    """

    train_images: int
    test_images: int
    largest_class_share: float
    balanced: bool
    duplicates_across_splits: int
    duplicates_in_test: int


def find_shortcuts(
    train: Dataset,
    tests: Sequence[Dataset],
    labels: Sequence[str],
    *,
    tables: Mapping[str, Features],
    seed: int,
    groups: Sequence[Integers] = (),
) -> list[Shortcut]:
    """Score each feature in each of `TESTS` that the data allow. `tables` has a row for every image, training first.

    "across layouts" learns from the labelled training images and scores all test images. "within a layout" stays
    inside each fixed test layout, and "absent" tells ⊥ from the rest inside the training set. There, a feature of
    the target nodes is scored on the diagrams that have them all, and the letters, which define ⊥, are left out.

    The last two cross-validate forwards: they score each third of the images but the first after learning from
    the thirds before it. Ordinary folds train on each other, which makes chance results look significant.
    `groups` numbers each test set's images from 0, alike for those that are not independent.
    """
    samples = [*train, *chain(*tests)]
    classes = _classes(samples, labels)
    split = np.repeat(np.arange(len(tests) + 1), [len(train), *map(len, tests)])  # 0 is the training set
    absent = classes == len(labels)
    progress, family = _places_in_class(split, classes, absent_class=len(labels))

    def forwards(part: NDArray[np.bool_]) -> list[Fold]:
        return [(part & (progress < a), part & (a <= progress) & (progress < b)) for a, b in pairwise(_CUTS)]

    fixed = [number for number, test in enumerate(tests, 1) if len(test) and test[0].layout is not None]
    plans = {
        ACROSS: (classes, [((split == 0) & ~absent, (split > 0) & ~absent)]),
        WITHIN: (classes, [fold for number in fixed for fold in forwards(split == number)]),
        ABSENT: (absent.astype(np.intp), forwards(split == 0)),
    }
    features = {name: _Feature(table) for name, table in tables.items()}

    related = np.arange(len(samples))
    for number, own in enumerate(groups, 1):
        related[split == number] = related[split == number][0] + own

    shortcuts = []
    for test, (truth, folds) in plans.items():
        guesses = {
            name: feature.guess(folds, truth, progress, seed=seed)
            for name, feature in features.items()
            if (test, name) != (ABSENT, "letters")
        }
        guesses = {name: guess for name, guess in guesses.items() if (guess >= 0).any()}
        families = family if test == ABSENT else related
        for name, guess in guesses.items():
            shortcuts.append(_score(test, name, guess, truth, families, alpha=_ALPHA / len(guesses)))
    return shortcuts


def shortcut_floor(shortcuts: Sequence[Shortcut]) -> tuple[float, str | None]:
    """The best accuracy across layouts among the features that leak, and that feature; else chance and None."""
    across = [shortcut for shortcut in shortcuts if shortcut.test == ACROSS]
    if not across:
        raise UsageError("a shortcut floor needs labelled training images, test images and a feature to score")
    leaks = [(shortcut.accuracy, shortcut.feature) for shortcut in across if shortcut.leaks]
    return max(leaks, key=lambda leak: leak[0]) if leaks else (across[0].chance, None)


def check_splits(train: Dataset, tests: Sequence[Dataset], labels: Sequence[str]) -> SplitCheck:
    """Count the classes and the duplicates. Those are diagrams that draw the same, and copies of a user's image."""
    counts = np.array([np.bincount(_classes(data, labels), minlength=len(labels) + 1)[:-1] for data in (train, *tests)])
    trained_on = set(map(_identity, train))
    tested_on = list(map(_identity, chain(*tests)))
    if not tested_on:
        raise UsageError("the audit needs at least one test image, got none")
    return SplitCheck(
        train_images=len(train),
        test_images=len(tested_on),
        largest_class_share=float(counts[1:].sum(axis=0).max() / len(tested_on)),
        balanced=bool((counts == counts[:, :1]).all()),
        duplicates_across_splits=sum(image in trained_on for image in tested_on),
        duplicates_in_test=len(tested_on) - len(set(tested_on)),
    )


class _Feature:
    """One feature's table, with equal rows stored once, and the models that learn from it."""

    def __init__(self, table: Features) -> None:
        self._known = ~np.isnan(table).any(axis=1)
        numbers: dict[bytes, int] = {}
        self._first = np.array([numbers.setdefault(row.tobytes(), index) for index, row in enumerate(table)])
        self._table = table

    def guess(self, folds: Sequence[Fold], truth: Integers, progress: NDArray[np.float64], *, seed: int) -> Integers:
        """A class for every sample that a fold scores, and -1 for the rest."""
        guess = np.full(len(truth), -1)
        for fold in folds:
            learnt, scored = (np.flatnonzero(part & self._known) for part in fold)
            if not len(scored) or len(np.unique(truth[learnt])) < 2:
                continue
            # The model is chosen on the last third of what is learnt from, never on what is scored.
            early = progress[learnt] <= progress[learnt].max() * 2 / 3
            linear = True
            if len(learnt) >= _FEWEST_TO_CHOOSE and not early.all():
                tried, checked = learnt[early], learnt[~early]
                by_line, by_tree = (
                    (self._fit(tried, truth[tried], checked, linear=kind, seed=seed) == truth[checked])
                    @ (1 / np.bincount(truth[checked])[truth[checked]])
                    for kind in (True, False)
                )
                linear = by_line >= by_tree
            guess[scored] = self._fit(learnt, truth[learnt], scored, linear=linear, seed=seed)
        return guess

    def _fit(self, learnt: Integers, truth: Integers, scored: Integers, *, linear: bool, seed: int) -> Integers:
        classes = truth.max() + 1
        pairs, weights = np.unique(self._first[learnt] * classes + truth, return_counts=True)
        x, y = self._table[pairs // classes], pairs % classes
        weights = weights * len(truth) / len(np.unique(truth)) / np.bincount(truth)[y]
        varies = (x != x[0]).any(axis=0)
        if not varies.any() or (y == y[0]).all():
            return np.full(len(scored), np.bincount(truth).argmax())
        rows = self._table[learnt][:, varies]
        mean, spread = rows.mean(axis=0), rows.std(axis=0)
        model = (
            LogisticRegression(tol=2e-3, max_iter=1000)
            if linear
            else DecisionTreeClassifier(min_weight_fraction_leaf=_LEAF / len(learnt), random_state=seed)
        )
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):  # a third of a small fit
            model.fit((x[:, varies] - mean) / spread, y, sample_weight=weights)
            guess: Integers = model.predict((self._table[scored][:, varies] - mean) / spread)
        return guess


def _classes(samples: Sequence[Sample], labels: Sequence[str]) -> Integers:
    """Each sample's index into `labels`; ⊥ comes after them all."""
    numbers = {label: number for number, label in enumerate([*labels, None])}
    for sample in samples:
        if sample.label not in numbers:
            raise UsageError(f"an image has the unknown label {sample.label!r} (labels: {', '.join(labels)})")
    return np.array([numbers[sample.label] for sample in samples], dtype=np.intp)


def _places_in_class(split: Integers, classes: Integers, *, absent_class: int) -> tuple[NDArray[np.float64], Integers]:
    """How far through its class each sample comes, from 0 to below 1, and the number of its family.

    The i-th training diagrams of all labels are one family, since they share a generator, and so are the ⊥ diagrams
    made from them. A family has one place, so that no model is scored on the relatives of what it has learnt.
    """
    progress, family = np.zeros(len(classes)), np.zeros(len(classes), dtype=np.intp)
    for part, number in set(zip(split.tolist(), classes.tolist(), strict=True)):
        members = np.flatnonzero((split == part) & (classes == number))
        absent = number == absent_class
        rank = np.arange(len(members)) // (absent_class if absent else 1)
        progress[members], family[members] = rank / (rank[-1] + 1), 2 * rank + absent
    return progress, family


def _score(test: str, feature: str, guess: Integers, truth: Integers, family: Integers, *, alpha: float) -> Shortcut:
    scored = guess >= 0
    truth, correct = truth[scored], guess[scored] == truth[scored]
    sizes = np.bincount(truth)
    chance = 1 / np.count_nonzero(sizes)
    weights = chance / sizes[truth]
    accuracy = round(float(weights @ correct), 12)

    # Relatives are right or wrong together, so they count as fewer images (Kish's design effect).
    surprise = weights * (correct - np.bincount(truth, correct)[truth] / sizes[truth])
    together, apart = (np.bincount(family[scored], surprise) ** 2).sum(), (surprise**2).sum()
    trials = round((apart / together if together > apart else 1) / (weights**2).sum())
    successes = round(accuracy * trials)
    low, high = binomtest(successes, trials).proportion_ci(method="wilson")
    leaks = bool(binom.sf(successes - 1, trials, chance) < alpha)
    return Shortcut(test, feature, accuracy, float(low), float(high), float(chance), len(truth), leaks)


def _identity(sample: Sample) -> Hashable:
    if sample.diagram is None:
        return getattr(sample, "picture", None) or sha256(sample.image.tobytes()).digest()
    nodes, edges = sample.diagram.nodes, sample.diagram.edges
    return frozenset([*nodes, *((nodes[e.source], nodes[e.target], e.color, e.style) for e in edges)])
