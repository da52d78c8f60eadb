"""Turn the tidy `positions` frame into arrays: patch grids, and tokens or regions by layer."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .jobs import JobResults
from .scores import Floats


@dataclass(frozen=True)
class PatchMaps:
    """An image component's scores, as (subset, layer, row, col) arrays with NaN where there is none."""

    subsets: list[int]
    layers: list[int]
    accuracy: Floats
    label_accuracy: Floats
    absent_rate: Floats


@dataclass(frozen=True)
class LayerMap:
    """Accuracy as a (token or region, layer) array, averaged over the test layouts (Equation 4)."""

    kind: str
    names: list[str]
    layers: list[int]
    accuracy: Floats


def has_patches(job: JobResults, component: str) -> bool:
    """Whether a component is scored by patch."""
    return bool(_chosen(job, component, "row").any())


def _chosen(job: JobResults, component: str, place: str) -> "pd.Series[bool]":
    positions = job.results.positions
    return (positions["component"] == component) & positions[place].notna()


def patch_maps(job: JobResults, component: str) -> PatchMaps | None:
    """A component's patch grids, or None if it is not scored by patch."""
    numbers = ["subset", "layer", "row", "col", "accuracy", "label_accuracy", "absent_rate"]
    rows = job.results.positions[numbers][_chosen(job, component, "row")]
    if rows.empty:
        return None
    subset, subsets = pd.factorize(rows["subset"].to_numpy(int), sort=True)
    layer, layers = pd.factorize(rows["layer"].to_numpy(int), sort=True)
    index = (subset, layer, rows["row"].to_numpy(int), rows["col"].to_numpy(int))

    def grid(column: str) -> Floats:
        values = np.full([axis.max() + 1 for axis in index], np.nan)
        values[index] = rows[column].to_numpy(float, na_value=np.nan)
        return values

    return PatchMaps(subsets.tolist(), layers.tolist(), grid("accuracy"), grid("label_accuracy"), grid("absent_rate"))


def layer_map(job: JobResults, component: str) -> LayerMap | None:
    """A component's token × layer or region × layer map, or None if it is scored by neither."""
    kind = "token" if component == "lm_text" else "region"
    rows = job.results.positions[["position", "layer", "accuracy", kind]][_chosen(job, component, kind)]
    if rows.empty:
        return None
    # By position, since a question may repeat a token.
    table: pd.DataFrame = rows.groupby(["position", "layer"])["accuracy"].mean().unstack()
    names = [str(name) for name in rows.groupby("position")[kind].first()]
    if kind == "region":
        names = [name.replace("_", " ") for name in names]
    return LayerMap(kind, names, table.columns.to_numpy(int).tolist(), table.to_numpy(float, na_value=np.nan))
