"""The best text probe beside the model's own answers to the same images."""

import numpy as np
import pandas as pd

from ..probing.intervals import paired_difference, proportion
from ..probing.max_accuracy import cross_fitted_scores, max_accuracy
from .artefacts import stored
from .grading import Graded
from .scoring import Scoring


def knows_tables(scoring: Scoring) -> dict[str, pd.DataFrame]:
    """A token means the same in every layout, so one layer and token are picked for all of them."""
    [reader], hits = scoring.job.candidates("lm_text"), []
    for subset, classes in enumerate(scoring.classes):
        predictions = stored(scoring.artefacts.predictions(reader, subset))
        by_image = predictions.codes.transpose(1, 0, 2).reshape(len(classes), -1)
        hits.append(scoring.by_unit(subset, (by_image == classes[:, None]).astype(np.float32)))
    scores, labels, tokens = np.concatenate(hits), np.concatenate(scoring.unit_classes), stored(predictions.tokens)
    layer, token = divmod(int(scores.mean(0).argmax()), len(tokens))
    groups = np.concatenate([own * len(hits) + subset for subset, own in enumerate(scoring.unit_groups)])
    probed, answers = cross_fitted_scores(scores, labels, groups), Graded(scoring, "clean")
    parsed, calibrated = answers.scores("parsed"), answers.scores("calibrated")
    row = {
        **{"layer": layer, "token": tokens[token], "chance": scoring.chance, "floor": scoring.floor},
        **max_accuracy([(scores, labels)], groups=[groups], seed=scoring.seed).cross_fitted.columns("probe"),
        **proportion(parsed).columns("answer"),
        **proportion(calibrated).columns("calibrated"),
        **paired_difference(probed, parsed, seed=scoring.seed).columns("gap"),
        **paired_difference(probed, calibrated, seed=scoring.seed).columns("calibrated_gap"),
        "images": len(labels),
    }
    return {"knows": pd.DataFrame([row])}
