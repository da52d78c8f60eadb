"""The `layers` and `positions` tables, from stored predictions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..data_gen import REGIONS, Dataset
from ..probing.max_accuracy import max_accuracy, mean_score
from ..probing.positions import outcomes, pool
from .artefacts import Predictions
from .job import Job


def probe_tables(
    job: Job, component: str, predictions: Sequence[Predictions], datasets: Sequence[Dataset]
) -> dict[str, pd.DataFrame]:
    """`predictions` and `datasets` have one entry per test layout."""
    first = predictions[0]
    depth, _, count = first.codes.shape
    regions = None
    if first.cols is not None and not job.layout.is_fixed:
        grid = (count // first.cols, first.cols)
        regions = [np.stack([sample.regions(*grid).ravel() for sample in data]) for data in datasets]
    places = _places(first, pooled=regions is not None)
    classes = [job.classes(data) for data in datasets]

    layers, positions = [], []
    for layer in range(depth):
        scored = []
        for subset, labels in enumerate(classes):
            found = outcomes(predictions[subset].codes[layer], labels)
            if regions is not None:
                found = pool(found, regions[subset], len(REGIONS))
            scored.append((found.correct, labels))
            table = places.assign(
                layer=layer,
                subset=subset,
                accuracy=mean_score(found.correct.astype(np.float64)),
                label_accuracy=mean_score(found.label_correct.astype(np.float64)),
                absent_rate=mean_score(found.absent.astype(np.float64)),
            )
            positions.append(table[~np.isnan(found.correct).all(0)])  # a region that no diagram has
        best = max_accuracy(scored, seed=job.config.seed)
        across = best.across_layouts
        layers.append(
            {
                "layer": layer,
                "max_acc": best.cross_fitted.value,
                "ci_low": best.cross_fitted.low,
                "ci_high": best.cross_fitted.high,
                "layout_ci_low": across.low if across else np.nan,
                "layout_ci_high": across.high if across else np.nan,
                "paper_max_acc": best.paper,
            }
        )
    totals = {"chance": 1 / len(job.aspect.labels), "images": sum(map(len, datasets))}
    return {
        "layers": pd.DataFrame(layers).assign(component=component, **totals),
        "positions": pd.concat(positions, ignore_index=True).assign(component=component),
    }


def _places(predictions: Predictions, *, pooled: bool) -> pd.DataFrame:
    """What each position is: a grid cell, a token or a region."""
    position = np.arange(len(REGIONS) if pooled else predictions.codes.shape[2])
    row, col = (None, None) if pooled or predictions.cols is None else np.divmod(position, predictions.cols)
    names = {"token": predictions.tokens, "region": REGIONS if pooled else None}
    table = pd.DataFrame({"position": position, "row": row, "col": col, **names})
    return table.astype({"row": "Int16", "col": "Int16", "token": "str", "region": "str"})
