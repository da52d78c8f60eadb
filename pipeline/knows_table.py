"""The best text probe beside the model's own answers to the same images."""

import numpy as np
import pandas as pd

from ..probing.stats.contrasts import class_weights
from ..probing.stats.intervals import paired_difference
from ..probing.stats.max_accuracy import BestPositions
from .artefacts import stored
from .grading import Graded
from .scoring import Scoring
from .series import Series


def knows_tables(scoring: Scoring) -> dict[str, pd.DataFrame]:
    """One layer and token are picked for all layouts. The verdict is that layer's."""
    series, classes = Series(scoring, scoring.job.candidates("lm_text")[0]), scoring.all_classes
    by_layer = [series.credit(layer, scoring.classes) for layer in range(series.depth)]
    scores, tokens = [np.hstack(own) for own in zip(*by_layer, strict=True)], stored(series.first.tokens)
    layer, token = divmod(int((class_weights(classes) @ np.concatenate(scores)).argmax()), len(tokens))
    probed = BestPositions(scores, scoring.unit_classes, scoring.halves, shared=True).read(scores)
    answers = Graded(scoring, "clean")
    parsed, calibrated = answers.scores("parsed"), answers.scores("calibrated")
    row = {
        **{"layer": layer, "token": tokens[token], "chance": scoring.chance, "floor": scoring.floor},
        **scoring.accuracy(probed, trained=True).columns("probe"),
        **scoring.accuracy(parsed).columns("answer"),
        **scoring.accuracy(calibrated).columns("calibrated"),
        **paired_difference(probed, parsed, classes, seed=scoring.seed).columns("gap"),
        **paired_difference(probed, calibrated, classes, seed=scoring.seed).columns("calibrated_gap"),
        **{"images": len(classes), "verdict": series.layers()[0]["verdict"][layer]},
    }
    return {"knows": pd.DataFrame([row])}
