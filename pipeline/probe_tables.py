"""The tables of probe scores, from stored predictions."""

from typing import Any

import numpy as np
import pandas as pd

from ..reporting.results.pooling import MAIN_SERIES, ladder_series
from .parts import PROBING_PARTS
from .readers import Reader
from .scoring import Scoring
from .series import Series


def probe_tables(scoring: Scoring, part: str) -> dict[str, pd.DataFrame]:
    kind, _ = PROBING_PARTS[part]
    readers = scoring.job.candidates(part)
    if kind == "ladder":
        return _ladder_tables(scoring, readers)
    layers, positions, nulls = _tables(Series(scoring, readers[0]))
    if kind is None:
        return {"layers": layers, "positions": positions, "nulls": nulls.assign(series=MAIN_SERIES)}
    return {
        "baselines": layers.assign(baseline=kind),
        "baseline_positions": positions.assign(baseline=kind),
        "nulls": nulls.assign(series=kind),
    }


def _ladder_tables(scoring: Scoring, readers: list[Reader]) -> dict[str, pd.DataFrame]:
    rows, draws = [], []
    for reader in readers:
        rung, shuffled = reader.rung.recipe.name, reader.baseline is not None
        names: dict[str, Any] = {"rung": rung, "shuffled": shuffled, "component": reader.component}
        if reason := reader.why_not_applicable(scoring.job.source):
            rows.append(pd.DataFrame([names | {"note": reason}]))
            continue
        series = Series(scoring, reader)
        layers, positions, nulls = _tables(series)
        rows += [table.assign(**names, note="") for table in (layers, *_places(series, positions))]
        draws.append(nulls.assign(series=ladder_series(rung, shuffled=shuffled)))
    ladder = pd.concat(
        [pd.DataFrame({"layer": [], "place": [], "verdict": [], "failed_test": []}), *rows], ignore_index=True
    )
    texts = dict.fromkeys(("place", "verdict", "failed_test"), "str")
    tables = {"ladder": ladder.astype(texts | {"layer": "Int16", "shuffled": "bool"})}
    return tables | ({"nulls": pd.concat(draws, ignore_index=True)} if draws else {})


def _tables(series: Series) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """`layers`, `positions` and `nulls`."""
    reader, names, maps = series.reader, series.position_names(), []
    has_shared = reader.located and series.scoring.job.config.paper_measures
    paper = Series(series.scoring, reader.paper) if has_shared else None
    for layer, subset in np.ndindex(series.depth, len(series.predictions)):
        scores = series.maps(layer, subset)
        if reader.located:
            scores["paper_accuracy"] = paper.maps(layer, subset)["paper_accuracy"] if paper else np.array(np.nan)
        maps.append(names.assign(layer=layer, subset=subset, **scores))
    positions = pd.concat(maps).dropna(subset="accuracy", ignore_index=True).assign(component=reader.component)
    layers, nulls = series.layers()
    return layers.assign(paper_max_acc=_paper_max_acc(positions)), positions, nulls


def _paper_max_acc(positions: pd.DataFrame) -> np.ndarray:
    """The paper's Equation 5, which picks and scores a position on the same images and so runs high."""
    return positions.groupby(["layer", "subset"])["paper_accuracy"].max().groupby("layer").mean().to_numpy()


def _places(series: Series, positions: pd.DataFrame) -> list[pd.DataFrame]:
    """Each place's own scores, for a probe that reads several."""
    places, layers = series.first.places or [], range(series.depth)
    return [
        pd.DataFrame(series.headline(series.best_credit(layer, slice(at, at + 1))) for layer in layers).assign(
            layer=layers, place=name, paper_max_acc=_paper_max_acc(positions[positions["position"] == at])
        )
        for at, name in enumerate(places)
        if len(places) > 1
    ]
