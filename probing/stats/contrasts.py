"""The comparisons behind a verdict. Each gives a z-score: above 0 if it favours the probe or the model.

Every class counts equally, however many images it has.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from ...data_gen.decoys import NO_LABEL

Classes = Int[np.ndarray, " images"]
Credit = Float[np.ndarray, " images"]
"""For each image, how right the answer is, from 0 to 1."""
Votes = Float[np.ndarray, "images classes"]
"""For each image, the credit that the answer would earn if the label were this class."""
DecoyClasses = Int[np.ndarray, "names decoys images"]
"""The label that each image would have if one name in the question stood for another node."""


def class_weights(classes: Int[np.ndarray, "*images"]) -> Float[np.ndarray, "*images"]:
    """Weights that sum to 1, with an equal share for each class that occurs, and none for `NO_LABEL`."""
    sizes = np.bincount(classes.ravel() - NO_LABEL)
    shares = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    shares[0] = 0
    return np.asarray(shares[classes - NO_LABEL] / max(np.count_nonzero(shares), 1))


@dataclass(frozen=True)
class Contrast:
    """A difference in accuracy, and its variance if there is none."""

    difference: float
    variance: float

    @property
    def z(self) -> float:
        return self.difference / self.variance**0.5 if self.variance > 1e-15 else 0.0


def beyond_strata(votes: Votes, classes: Classes, strata: Int[np.ndarray, " images"]) -> Contrast:
    """Accuracy less its mean over all permutations of the labels within each stratum.

    Images of one stratum agree in a shortcut. An answer that follows from the shortcut gains nothing here, and one
    that reads the label gains even if it is less accurate than the shortcut would be.
    """
    count, stratum = votes.shape[1], np.unique(strata, return_inverse=True)[1]
    sizes = np.bincount(stratum)[stratum]

    def stratum_means(values: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(stratum, column)[stratum] for column in values.T], 1) / sizes[:, None]

    truth = np.eye(count)[classes]
    shares = stratum_means(truth)
    gains = votes / np.maximum(truth.sum(0), 1) / count
    gains -= stratum_means(gains)
    gains -= (gains * shares).sum(1, keepdims=True)
    variances = (gains**2 * shares).sum(1) * sizes / np.maximum(sizes - 1, 1)  # Hoeffding's, for such sums
    return Contrast(float((gains * truth).sum()), float(variances.sum()))


def beyond_decoys(
    credit: Credit, classes: Classes, decoy_credit: Float[np.ndarray, "names decoys images"], decoys: DecoyClasses
) -> tuple[float, float]:
    """The target's accuracy against its decoys', for the name whose decoys come closest: the z-score and theirs.

    An image counts once for each decoy that has a label, on both sides, and only classes that decoys have count.
    """
    found = []
    for rival_credit, rivals in zip(decoy_credit, decoys, strict=True):
        if (rivals == NO_LABEL).all():
            continue
        own = np.where((rivals != NO_LABEL) & np.isin(classes, rivals), classes, NO_LABEL)
        accuracy, errors = _accuracy(np.broadcast_to(credit, own.shape), own)
        rival_accuracy, rival_errors = _accuracy(rival_credit, rivals)
        found.append((_z(accuracy - rival_accuracy, (errors - rival_errors).sum(0)), rival_accuracy))
    return min(found, default=(0.0, np.nan))


def paired_z(first: Credit, second: Credit, classes: Classes) -> float:
    """For the accuracy of `first` less that of `second`, on the same images."""
    return _z(*_accuracy(first - second, classes))


def _accuracy(credit: np.ndarray, classes: np.ndarray) -> tuple[float, np.ndarray]:
    """And each answer's share of the error in it."""
    weights, numbers = class_weights(classes), classes.ravel() - NO_LABEL
    class_means = np.bincount(numbers, credit.ravel()) / np.maximum(np.bincount(numbers), 1)
    return float((weights * credit).sum()), weights * (credit - class_means[classes - NO_LABEL])


def _z(difference: float, errors: np.ndarray) -> float:
    # Two more images that disagree, so that a few that all happen to agree do not pass for certainty.
    return Contrast(difference, float((errors**2).sum() + 2 / len(errors) ** 2)).z
