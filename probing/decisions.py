"""Turning a regression's outputs into decisions. Both rules are learnt from images that were left out of its fit."""

import numpy as np
from jaxtyping import Bool, Float

from .answers.scores import rank_in_class
from .stats.contrasts import Classes, paired_z

CLEAR_Z = 3.0
SHRINKAGE = 1e-3  # of the outputs' covariance, which is singular

Outputs = Float[np.ndarray, "images rows classes"]
OnTarget = Bool[np.ndarray, "images rows"]
Affine = tuple[Float[np.ndarray, "classes classes"], Float[np.ndarray, " classes"]]


def threshold(outputs: Float[np.ndarray, "images rows"], on_target: OnTarget) -> float | None:
    """The output above which a row is likelier to be on the target than not. None if no such rows are clear."""
    order = np.argsort(-outputs, axis=None)
    ranked, lead = outputs.ravel()[order], np.where(on_target.ravel()[order], 1, -1).cumsum()
    lead[lead < CLEAR_Z * np.sqrt(np.arange(len(lead)) + 1)] = 0
    last = int(lead.argmax())
    return float(ranked[last : last + 2].mean()) if lead[last] else None


def label_rule(outputs: Outputs, on_target: OnTarget, classes: Classes) -> Affine:
    """From the outputs to logits of at most about 1.

    Where classes lie in a row, as counts do, the largest output never belongs to a middle one. A linear discriminant
    on the outputs mends that, but adds noise, so it has to do clearly better on images that it has not seen.
    """
    count, images = outputs.shape[2], np.nonzero(on_target)[0]
    rows, truth, odd = outputs[on_target].astype(np.float64), classes[images], rank_in_class(classes)[images] % 2 == 1
    matrix, offset = np.eye(count), np.zeros(count)
    if all(len(set(truth[half])) == count for half in (odd, ~odd)):
        named = np.empty_like(truth)
        for half in (odd, ~odd):
            weight, bias = _discriminant(rows[~half], truth[~half])
            named[half] = (rows[half] @ weight.T + bias).argmax(1)
        mended, plain = (np.bincount(images, found == truth, len(classes)) for found in (named, rows.argmax(1)))
        if paired_z(mended, plain, classes) > CLEAR_Z:
            matrix, offset = _discriminant(rows, truth)
    scale = np.abs(rows @ matrix.T + offset).max(initial=0) or 1.0
    return matrix / scale, offset / scale


def _discriminant(rows: np.ndarray, classes: Classes) -> Affine:
    """Fisher's, for equally likely classes."""
    means = np.stack([rows[classes == label].mean(0) for label in range(rows.shape[1])])
    covariance = np.cov(rows - means[classes], rowvar=False)
    covariance += (SHRINKAGE * rows.var(0).mean() + 1e-30) * np.eye(len(means))
    weight = np.linalg.solve(covariance, means.T).T
    bias = -(weight * means).sum(1) / 2
    return weight - weight.mean(0), bias - bias.mean()
