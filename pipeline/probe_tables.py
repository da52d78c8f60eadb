"""The tables of probe scores, from stored predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..data_gen import REGIONS
from ..probing.max_accuracy import max_accuracy, mean_score
from ..probing.positions import outcomes, pool
from ..probing.verdict import Evidence, PermutationTest, judge
from ..reporting.pooling import MAIN_SERIES, ladder_series
from .artefacts import stored
from .parts import PROBING_PARTS
from .readers import Reader
from .scoring import Scoring


def probe_tables(scoring: Scoring, part: str) -> dict[str, pd.DataFrame]:
    kind, _ = PROBING_PARTS[part]
    readers = scoring.job.candidates(part)
    if kind == "ladder":
        return _ladder_tables(scoring, readers)
    series = _Series(scoring, readers[0])
    layers, nulls = series.layers()
    if kind is None:
        return {"layers": layers, "positions": series.positions(), "nulls": nulls.assign(series=MAIN_SERIES)}
    return {
        "baselines": layers.assign(baseline=kind),
        "baseline_positions": series.positions().assign(baseline=kind),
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
        series = _Series(scoring, reader)
        layers, nulls = series.layers()
        rows += [table.assign(**names, note="") for table in (layers, *series.places())]
        draws.append(nulls.assign(series=ladder_series(rung, shuffled=shuffled)))
    ladder = pd.concat([pd.DataFrame({"layer": [], "place": [], "verdict": []}), *rows], ignore_index=True)
    tables = {"ladder": ladder.astype({"layer": "Int16", "place": "str", "verdict": "str", "shuffled": bool})}
    return tables | ({"nulls": pd.concat(draws, ignore_index=True)} if draws else {})


class _Series:
    """One reader's predictions on every test set."""

    def __init__(self, scoring: Scoring, reader: Reader) -> None:
        self.scoring, self.component, self.subsets = scoring, reader.component, scoring.job.source.subsets
        self.predictions = [stored(scoring.artefacts.predictions(reader, subset)) for subset in self.subsets]
        self.first = self.predictions[0]
        self.depth, _, count = self.first.codes.shape
        self.regions = None
        if self.first.cols is not None and scoring.job.source.by_region:
            grid = (count // self.first.cols, self.first.cols)
            self.regions = [np.stack([sample.regions(*grid).ravel() for sample in data]) for data in scoring.tests]

    def _pooled(self, subset: int, scores: np.ndarray) -> np.ndarray:
        if self.regions is not None:
            scores = pool(scores, self.regions[subset], len(REGIONS))
        return self.scoring.by_unit(subset, scores)

    def _votes(self, layer: int, subset: int) -> Iterator[np.ndarray]:
        codes = self.predictions[subset].codes[layer]
        for label in range(len(self.scoring.class_sizes)):
            yield self._pooled(subset, (codes == label).astype(np.float32))

    def _scores(self, positions: slice) -> pd.DataFrame:
        scoring, rows = self.scoring, []
        for layer in range(self.depth):
            hits = (
                p.codes[layer] == classes[:, None] for p, classes in zip(self.predictions, scoring.classes, strict=True)
            )
            scores = [self._pooled(subset, found.astype(np.float32))[:, positions] for subset, found in enumerate(hits)]
            layouts = list(zip(scores, scoring.unit_classes, strict=True))
            best = max_accuracy(layouts, groups=scoring.unit_groups, seed=scoring.seed)
            across = best.across_layouts
            rows.append(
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
        totals: dict[str, Any] = {"chance": scoring.chance, "floor": scoring.floor, "images": scoring.class_sizes.sum()}
        return pd.DataFrame(rows).assign(component=self.component, **totals)

    def layers(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each layer's scores and verdict, and the permutation draws behind the verdict."""
        scoring, table = self.scoring, self._scores(slice(None))
        test = PermutationTest(scoring.unit_classes, seed=scoring.seed)
        statistics = np.stack([test.statistics([self._votes(n, s) for s in self.subsets]) for n in range(self.depth)])
        evidence = Evidence(
            statistic=statistics[:, 0],
            draws=statistics[:, 1:],
            max_acc=table["max_acc"].to_numpy(),
            ci_low=table["ci_low"].to_numpy(),
            chance=scoring.chance,
            floor=scoring.floor,
            fewest_train=scoring.fewest_train,
            fewest_test=scoring.class_sizes.min(),
            test_images=scoring.class_sizes.sum(),
        )
        table["p_value"], table["verdict"] = judge(evidence)
        nulls = table[["component", "layer"]].assign(
            statistic=evidence.statistic, fewest_train=evidence.fewest_train, fewest_test=evidence.fewest_test
        )
        return table, nulls.assign(draws=pd.Series(list(evidence.draws)))

    def places(self) -> list[pd.DataFrame]:
        """Each place's own scores, for a probe that reads several."""
        places = self.first.places or []
        return [self._scores(slice(i, i + 1)).assign(place=name) for i, name in enumerate(places) if len(places) > 1]

    def positions(self) -> pd.DataFrame:
        names, tables = self._position_names(), []
        for layer, subset in np.ndindex(self.depth, len(self.subsets)):
            found = outcomes(self.predictions[subset].codes[layer], self.scoring.classes[subset])
            correct, label_correct, absent = (self._pooled(subset, s).astype(np.float64) for s in vars(found).values())
            table = names.assign(
                layer=layer,
                subset=subset,
                accuracy=mean_score(correct),
                label_accuracy=mean_score(label_correct),
                absent_rate=mean_score(absent),
            )
            tables.append(table.iloc[np.flatnonzero(~np.isnan(correct).all(0))])  # a region that no image has
        return pd.concat(tables, ignore_index=True).assign(component=self.component)

    def _position_names(self) -> pd.DataFrame:
        """What each position is: a grid cell, a token, or a region or place."""
        first, regions = self.first, self.first.places if self.regions is None else REGIONS
        position = np.arange(len(regions) if regions else first.codes.shape[2])
        row, col = (None, None) if regions or first.cols is None else np.divmod(position, first.cols)
        table = pd.DataFrame({"position": position, "row": row, "col": col, "token": first.tokens, "region": regions})
        return table.astype({"row": "Int16", "col": "Int16", "token": "str", "region": "str"})
