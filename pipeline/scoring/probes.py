"""One series' predictions on every test set, scored layer by layer and set against the controls."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...data_gen import REGIONS, Dataset, Sample
from ...probing.codes import ABSENT_BIT, credit, pool, without_absent
from ...probing.stats.contrasts import Credit, beyond_decoys, class_weights, paired_z
from ...probing.stats.intervals import t_interval
from ...probing.stats.max_accuracy import BestPositions, Scores
from ...probing.stats.verdict import NOT_DECODABLE, detectable
from ...reporting.results.pooling import judge_series
from ..measuring.series import Series
from ..store.artefacts import Artefact
from .scoring import Scoring

MIN_LAYOUTS_FOR_T_INTERVAL = 5

Samples = Sequence[Dataset | list[Sample]]
"""For each test set: itself, or one of its lists of decoys."""


class SeriesScores:
    def __init__(self, scoring: Scoring, series: Series, predictions: Sequence[Artefact] | None = None) -> None:
        """By default, the predictions are the stored ones."""
        source, predictions = scoring.job.source, predictions or series.all_stored(scoring.job)
        self.scoring, self.series = scoring, series
        self.codes = [own.arrays["codes"] for own in predictions]
        self.depth, _, count = self.codes[0].shape
        self.tokens, self.places, cols = (predictions[0].notes.get(name) for name in ("tokens", "places", "cols"))
        self._cols, self._checks = cols, predictions[0].arrays
        self._region_grid = (count // cols, cols) if cols and source.by_region else None
        # A patch on the target would name its own label without having found the target, if ⊥ were ruled out.
        self._may_abstain = bool(cols) and source.names_target

    def _pooled(self, scores: np.ndarray, subset: int, samples: Samples) -> Scores:
        """By region where positions are not comparable, with NaN where an image lacks one, and by unit."""
        if self._region_grid:
            scores = pool(scores, self.scoring.regions(samples[subset], *self._region_grid), len(REGIONS))
        return self.scoring.by_unit(subset, scores)

    def credit(self, layer: int, classes: Sequence[np.ndarray], samples: Samples | None = None) -> list[Scores]:
        """For each test set, what its positions earn if these are the labels. ⊥ earns as much as a guess."""
        scoring, found = self.scoring, []
        for subset, (every, own) in enumerate(zip(self.codes, classes, strict=True)):
            codes = every[layer] if self._may_abstain else without_absent(every[layer])
            scores = self._pooled(credit(codes, own, absent=scoring.chance), subset, samples or scoring.tests)
            found.append(np.nan_to_num(scores, nan=scoring.chance) if self._region_grid else scores)
        return found

    def _best(self, scores: Sequence[Scores], classes: Sequence[np.ndarray]) -> BestPositions:
        shared = self._cols is None or self._region_grid is not None
        return BestPositions(scores, classes, self.scoring.halves, shared=shared)

    def best_credit(self, layer: int, positions: slice = slice(None)) -> Credit:
        """What each unit earns at the best of these positions."""
        scores = [own[:, positions] for own in self.credit(layer, self.scoring.classes)]
        return self._best(scores, self.scoring.unit_classes).read(scores)

    def headline(self, earned: Credit) -> dict[str, Any]:
        """The columns of `layers` that follow from each unit's credit."""
        scoring = self.scoring
        row: dict[str, Any] = scoring.accuracy(earned, trained=True).columns("max_acc", headline=True)
        row |= {"layout_ci_low": np.nan, "layout_ci_high": np.nan}
        if len(scoring.tests) >= MIN_LAYOUTS_FOR_T_INTERVAL:
            across = t_interval(pd.Series(earned).groupby(scoring.all_subsets).mean().to_numpy())
            row |= {"layout_ci_low": across.low, "layout_ci_high": across.high}
        totals = {"chance": scoring.chance, "floor": scoring.floor, "images": len(earned)}
        return row | totals | {"component": self.series.component}

    def layers(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each layer's scores and verdict, and the evidence behind the verdict."""
        scoring = self.scoring
        control = SeriesScores(scoring, self.series.control) if self.series.control else None
        rows, evidence = zip(*(self._layer(layer, control) for layer in range(self.depth)), strict=True)
        table, sizes = pd.DataFrame(rows), scoring.sizes
        nulls = pd.DataFrame(evidence).assign(
            component=self.series.component,
            fewest_train=sizes.fewest_train,
            fewest_test=sizes.fewest_test,
            perfect_z=sizes.perfect_z,
        )
        finds = partial(
            detectable,
            scoring.all_classes,
            layouts=scoring.fixed_layouts,
            training=scoring.train_images,
            layers=self.depth,
        )
        table = table.assign(
            **judge_series(table, nulls), detectable=np.nan if sizes.shortage else finds(scoring.strata)
        )
        # A weak signal is learnt with some seeds and missed with others, so a null allows for any that it could miss.
        nulls_reach = np.where(table["verdict"] == NOT_DECODABLE, finds([]), 0)
        return table.assign(ci_high=np.maximum(table["ci_high"], nulls_reach)), nulls

    def _layer(self, layer: int, control: "SeriesScores | None") -> tuple[dict[str, Any], dict[str, Any]]:
        scoring, classes = self.scoring, self.scoring.all_classes
        scores = self.credit(layer, scoring.classes)
        best = self._best(scores, scoring.unit_classes)
        earned = best.read(scores)
        as_if = ([np.full_like(own, label) for own in scoring.classes] for label in range(scoring.labels))
        votes = np.stack([best.read(self.credit(layer, labels)) for labels in as_if], axis=1)
        decoy_z, decoy_acc = self._against_decoys(layer, earned)
        evidence: dict[str, Any] = {"layer": layer, "statistic": np.nan, "draws": None, "decoy_z": decoy_z}
        evidence |= {"chance_z": scoring.chance_z(votes), "shortcut_z": scoring.shortcut_z(votes)}
        evidence["shuffled_z"] = paired_z(earned, control.best_credit(layer), classes) if control else np.nan
        if "fits" in (checks := self._checks):
            fits, left_out = checks["fits"][layer].max(0), checks["decoy_z"][layer]
            probe = sum(own.sum(0) for own in scores).argmax() if len(left_out) > 1 else 0  # type: ignore[union-attr]
            evidence |= {"statistic": fits[0], "draws": fits[1:], "decoy_z": np.fmin(decoy_z, left_out[probe])}
        return {"layer": layer, **self.headline(earned), "decoy_acc": decoy_acc}, evidence

    def _against_decoys(self, layer: int, earned: Credit) -> tuple[float, float]:
        """Each decoy is scored at its own best position, as the target is."""
        scoring = self.scoring
        if not scoring.job.source.names_target:
            return np.nan, np.nan
        if not scoring.decoys or self.series.recipe.is_told_places:  # nothing shows that the target was found
            return 0.0, np.nan
        classes = np.concatenate([decoys.classes for decoys in scoring.decoys], axis=2)
        rivals = np.empty(classes.shape)
        for name, decoy in np.ndindex(classes.shape[:2]):
            own = [decoys.classes[name, decoy] for decoys in scoring.decoys]
            scores = self.credit(layer, own, [decoys.samples[name][decoy] for decoys in scoring.decoys])
            rivals[name, decoy] = self._best(scores, own).read(scores)
        return beyond_decoys(earned, scoring.all_classes, rivals, classes)

    def maps(self, layer: int, subset: int) -> dict[str, np.ndarray]:
        """Each position's scores on one test set. NaN for a region that no image has."""
        scoring, codes = self.scoring, self.codes[subset][layer]
        classes, weights = scoring.classes[subset], class_weights(scoring.unit_classes[subset])

        def averaged(scores: np.ndarray) -> np.ndarray:
            pooled = self._pooled(scores, subset, scoring.tests)
            present = weights @ ~np.isnan(pooled)
            return np.asarray(weights @ np.nan_to_num(pooled) / np.where(present, present, np.nan)).round(12)

        strict, named = (averaged(credit(own, classes, absent=0)) for own in (codes, without_absent(codes)))
        absent = averaged((codes >= ABSENT_BIT).astype(np.float32))
        accuracy = strict + scoring.chance * absent if self._may_abstain else named
        return {"accuracy": accuracy, "label_accuracy": named, "absent_rate": absent, "paper_accuracy": strict}

    def position_names(self) -> pd.DataFrame:
        """What each position is: a grid cell, a token, or a region or place."""
        regions = REGIONS if self._region_grid else self.places
        position = np.arange(len(regions) if regions else self.codes[0].shape[2])
        row, col = (None, None) if regions or self._cols is None else np.divmod(position, self._cols)
        table = pd.DataFrame({"position": position, "row": row, "col": col, "token": self.tokens, "region": regions})
        return table.astype({"row": "Int16", "col": "Int16", "token": "str", "region": "str"})
