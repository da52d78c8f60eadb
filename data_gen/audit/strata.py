"""Dividing the test images into strata: small sets that a shortcut cannot tell apart."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from ..dataset import Dataset
from .features import Features

MAX_NEIGHBOURS, MAX_GAP = 4, 0.15  # the gap is between their probabilities of any one label

Integers = NDArray[np.intp]


def shortcut_strata(train: Dataset, tests: Sequence[Dataset], sizes: Sequence[int], table: Features) -> Integers:
    """The strata of the first `sizes` images of each test set. `table` holds one feature of all images, training first.

    Images with the same value of the feature form one. If the feature is a measurement and not a count, an image with
    a value of its own joins a few others of its test set to which a classifier gives nearly the same odds. In a fixed
    layout a feature says more than it does across layouts, so there the classifier learns from that whole test set.
    """
    learnt, *tested = np.split(np.nan_to_num(table, nan=-1), np.cumsum([len(train), *map(len, tests)])[:-1])
    wanted = np.concatenate([part[:size] for part, size in zip(tested, sizes, strict=True)])
    _, stratum, counts = np.unique(wanted, axis=0, return_inverse=True, return_counts=True)
    if (wanted == wanted.round()).all():
        return stratum
    alone, subsets = counts[stratum] == 1, np.repeat(range(len(tests)), sizes)
    for subset in np.unique(subsets[alone]):
        lessons = (learnt, train) if tests[subset][0].layout is None else (tested[subset], tests[subset])
        odds = _classifier(*lessons).predict_proba(wanted)
        for neighbours in _neighbours(odds, np.flatnonzero(alone & (subsets == subset))):
            stratum[neighbours] = stratum[neighbours[0]]
    return stratum


def _classifier(table: Features, data: Dataset) -> Pipeline:
    labelled = [index for index, sample in enumerate(data) if sample.label is not None]
    classifier = make_pipeline(StandardScaler(), LogisticRegression(C=1000, solver="newton-cholesky"))
    return classifier.fit(table[labelled], [data[index].label for index in labelled])


def _neighbours(odds: Features, images: Integers) -> Iterator[Integers]:
    """Halve the images along the odds that vary most, until few are left and they are alike."""
    if len(images) <= MAX_NEIGHBOURS and np.ptp(odds[images], axis=0).max() <= MAX_GAP:
        yield images
        return
    order = np.argsort(odds[images, odds[images].var(0).argmax()], kind="stable")
    for half in np.array_split(images[order], 2):
        yield from _neighbours(odds, half)
