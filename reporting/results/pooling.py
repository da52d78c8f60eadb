"""Pooling jobs that differ in their seed and in nothing else."""

import numpy as np
import pandas as pd

from ...probing.stats.intervals import t_interval
from ...probing.stats.use import STEPS, combined_p, judge_use
from ...probing.stats.verdict import (
    CONFOUNDED,
    DECODABLE,
    NOT_ENOUGH_DATA,
    TESTS,
    Evidence,
    Sizes,
    corrected_p,
    judge,
    refit_p,
)
from ..text import reasons
from .tables import METHOD, Table

MIN_SEEDS_FOR_T_INTERVAL = 3
MAIN_SERIES = "probe"

_GROUP = ["group", "model", "aspect", "layout", "method"]


def ladder_series(rung: str, *, shuffled: bool) -> str:
    """The name of a rung's rows in `nulls`."""
    return f"{rung}/{'shuffled' if shuffled else 'true'}"


def seed_groups(jobs: pd.DataFrame) -> "pd.Series[str]":
    """A group takes the id of its job with the lowest seed. Its jobs share a `variant`, and any stage's `code`."""
    ordered = jobs.sort_values(["seed", "job"]).set_index("job", drop=False)
    keys = [*_GROUP[1:], "variant"]
    for column in ordered.columns[ordered.columns.str.endswith(".code")]:
        edited = ordered.groupby(keys, dropna=False)[column].transform("nunique") > 1
        ordered[column] = ordered[column].where(edited)  # a job that lacks the stage agrees with any one version
        keys.append(column)
    firsts = ordered.groupby(keys, dropna=False)["job"].transform("first")
    return firsts.astype("str").rename("group").reindex(jobs["job"])


def pooled(table: Table, frame: pd.DataFrame, groups: "pd.Series[str]", nulls: pd.DataFrame) -> pd.DataFrame:
    frame = frame.assign(group=frame["job"].map(groups)).drop(columns=["job", "seed"])
    combined = _combine(frame, table)
    # Seeds of the earlier method did not store this evidence, so they keep a verdict only where they agree.
    several = combined[(combined["seeds"] > 1) & (combined["method"] == METHOD)]
    if table.name == "vqa":
        _judge_use_again(combined, several, frame)
    elif set(TESTS.values()) <= set(table.columns) and len(several):
        _judge_again(combined, several, nulls.assign(group=nulls["job"].map(groups)))
    return combined


def _combine(frame: pd.DataFrame, declared: Table) -> pd.DataFrame:
    """Seeds count equally. Their intervals' arms add in quadrature (Zou and Donner's MOVER)."""
    keys, headline = [*_GROUP, *declared.keys], str(declared.score)
    scored = frame[headline].notna()
    if not frame.duplicated(keys).any():
        notes = {"note": frame["note"].astype("str").fillna("")} if "note" in frame else {}
        alone = frame.assign(**notes, seeds=scored.astype(int), seed_ci_low=np.nan, seed_ci_high=np.nan)
        return alone.reset_index(drop=True)
    rows = frame.groupby(keys, dropna=False, sort=False).ngroup()
    by_row = frame.groupby(rows)
    table = frame[~rows.duplicated()].reset_index(drop=True)
    counted = scored | ~scored.groupby(rows).transform("any")  # a seed without a score has no say in `patched_ratio`
    for column in frame.columns.difference(keys):
        values = frame[column]
        if column in declared.counts:
            table[column] = by_row[column].sum(min_count=1)
        elif column.endswith(("ci_low", "ci_high")):
            name, _, side = column.rpartition("ci_")
            centre = frame[name.rstrip("_") if name not in ("", "layout_") else headline].astype(float)
            arm = ((values.astype(float) - centre) ** 2).groupby(rows).sum(min_count=1) ** 0.5
            sign = -1 if side == "low" else 1
            table[column] = centre.groupby(rows).mean() + sign * arm / centre.groupby(rows).count()
        elif values.dtype.kind == "f":
            table[column] = values.where(counted).groupby(rows).mean()
        elif column == "note":
            table[column] = by_row[column].agg(reasons)
        else:
            table[column] = table[column].where(by_row[column].nunique() <= 1)
    scores = frame[headline].astype(float).dropna().groupby(rows)
    table = table.assign(
        seeds=scores.count().reindex(table.index, fill_value=0), seed_ci_low=np.nan, seed_ci_high=np.nan
    )
    if declared.is_accuracy:
        for row in table.index[table["seeds"] >= MIN_SEEDS_FOR_T_INTERVAL]:
            across = t_interval(scores.get_group(row).to_numpy())
            table.loc[row, ["seed_ci_low", "seed_ci_high"]] = across.low, across.high
    return table


def judge_series(layers: pd.DataFrame, nulls: pd.DataFrame) -> dict[str, np.ndarray]:
    """One component's verdicts, from its rows of `layers` in order and the `nulls` of one seed or several.

    Seeds are independent, so their z-scores combine by Stouffer's rule, and the mean of their n-th shuffles is a
    shuffle of the mean.
    """
    by_layer = nulls.groupby("layer")

    def z(column: str) -> np.ndarray:
        return np.asarray(by_layer[column].mean().to_numpy(float) * np.sqrt(by_layer.size().to_numpy()))

    shuffled_p = corrected_p(z("shuffled_z"), len(layers))
    if nulls["statistic"].notna().all():
        draws = np.stack([np.mean(list(own), axis=0) for _, own in by_layer["draws"]])
        shuffled_p = refit_p(np.column_stack([by_layer["statistic"].mean(), draws]))
    sizes = Sizes(
        fewest_train=nulls["fewest_train"].min(),
        fewest_test=by_layer["fewest_test"].sum().min(),
        test_images=layers["images"].min(),
        perfect_z=z("perfect_z").min(),
    )
    return judge(
        Evidence(
            chance_z=z("chance_z"),
            shuffled_p=shuffled_p,
            decoy_z=z("decoy_z"),
            shortcut_z=z("shortcut_z"),
            ci_low=layers["ci_low"].to_numpy(),
            chance=layers["chance"].max(),
            sizes=sizes,
        )
    )


def _judge_again(table: pd.DataFrame, several: pd.DataFrame, nulls: pd.DataFrame) -> None:
    series = several.get("baseline", pd.Series(MAIN_SERIES, several.index))
    if "rung" in several:
        names = [ladder_series(r, shuffled=s) for r, s in zip(several["rung"], several["shuffled"], strict=True)]
        series = pd.Series(names, several.index).where(several["place"].isna())
    nulls_of = nulls.groupby(["group", "series", "component"])
    for key, rows in several.sort_values("layer").groupby(["group", series, "component"]):
        for column, values in judge_series(rows, nulls_of.get_group(key)).items():
            table.loc[rows.index, column] = values


def _judge_use_again(table: pd.DataFrame, several: pd.DataFrame, seeds: pd.DataFrame) -> None:
    judged = seeds[seeds["condition"] == "patched"].groupby("group")
    for row, group in several.loc[(several["condition"] == "patched"), "group"].items():
        own = judged.get_group(group)
        p_values = {column: combined_p(own[column].to_numpy(float)) for column in STEPS}
        table.loc[row, list(p_values)] = list(p_values.values())  # type: ignore[index]
        table.loc[row, "verdict"] = judge_use(p_values, enough_data=set(own["verdict"]) != {NOT_ENOUGH_DATA})


def verdicts(layers: pd.DataFrame) -> pd.DataFrame:
    """From pooled `layers`. The scores are those of the peak layer."""
    keys = [*_GROUP, "component"]
    scores = ["max_acc", "ci_low", "ci_high", "chance", "floor", "images", "seeds", "detectable"]
    rows = []
    for key, own in layers.groupby(keys, sort=False):
        peak = own.iloc[np.lexsort([own["layer"], -own["max_acc"]])[0]]  # of tied layers, the first
        first = own.loc[own["verdict"] == DECODABLE, "layer"].min()
        best = next(
            (own[own["verdict"] == found] for found in (DECODABLE, CONFOUNDED) if found in set(own["verdict"])), own
        )
        verdict, failed = best.sort_values("max_acc").iloc[-1][["verdict", "failed_test"]]
        rows.append((*key, verdict, failed, first, own["p_value"].min(), peak["layer"], *peak[scores]))
    table = pd.DataFrame(
        rows, columns=[*keys, "verdict", "failed_test", "first_layer", "p_value", "peak_layer", *scores]
    )
    return table.astype({"first_layer": "Int16"})
