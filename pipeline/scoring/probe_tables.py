"""A series' scores as tables: by layer, by position, and the evidence behind its verdicts."""

import numpy as np
import pandas as pd

from ...reporting.results.tables import Table
from ..measuring.measurement import Measurement
from ..measuring.series import Series
from .probes import SeriesScores

LAYER_SCORES = (
    *("component", "layer", "max_acc", "ci_low", "ci_high", "layout_ci_low", "layout_ci_high"),
    *("paper_max_acc", "chance", "floor", "images", "p_value", "verdict", "failed_test"),
    *("shuffled_p", "decoy_p", "shortcut_p", "decoy_acc", "detectable"),
)
POSITION_SCORES = (
    *("component", "layer", "subset", "row", "col", "token", "position", "region"),
    *("accuracy", "label_accuracy", "absent_rate", "paper_accuracy"),
)
NULLS = Table(
    name="nulls",
    about="One row per series, component and layer: the evidence behind its verdict, kept for pooling seeds.",
    columns=(
        *("series", "component", "layer", "statistic", "draws", "fewest_train", "fewest_test"),
        *("chance_z", "shuffled_z", "decoy_z", "shortcut_z", "perfect_z"),
    ),
    is_raw=True,
)


def read_for(series: Series, *, paper_measures: bool) -> list[Measurement]:
    """All that the tables of this series are made from."""
    return [own for own in (series, series.control, series.paper if paper_measures else None) if own]


def series_tables(scores: SeriesScores, *, paper_measures: bool) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Its rows of `layers`, `positions` and `nulls`."""
    series, names, maps = scores.series, scores.position_names(), []
    paper = SeriesScores(scores.scoring, series.paper) if series.paper_recipe and paper_measures else None
    for layer, subset in np.ndindex(scores.depth, len(scores.codes)):
        found = scores.maps(layer, subset)
        if series.paper_recipe:
            found["paper_accuracy"] = paper.maps(layer, subset)["paper_accuracy"] if paper else np.array(np.nan)
        maps.append(names.assign(layer=layer, subset=subset, **found))
    positions = pd.concat(maps).dropna(subset="accuracy", ignore_index=True).assign(component=series.component)
    layers, nulls = scores.layers()
    return layers.assign(paper_max_acc=paper_max_acc(positions)), positions, nulls


def paper_max_acc(positions: pd.DataFrame) -> np.ndarray:
    """The paper's Equation 5, which picks and scores a position on the same images and so runs high."""
    return positions.groupby(["layer", "subset"])["paper_accuracy"].max().groupby("layer").mean().to_numpy()
