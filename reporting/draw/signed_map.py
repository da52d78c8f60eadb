"""Maps of signed effects, by region and depth."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize

from ..results.scores import Scores
from ..text import NO_DATA_COLOR, bounds, number
from .marks import BLUE, VERMILION
from .panels import SMALL
from .sheet import TICK, WIDTH, Sheet, text_width

BAR_ROOM = 0.9
"""Inches to the right of a map, for its colour bar."""
_COLORS = LinearSegmentedColormap.from_list("signed", [BLUE, "white", VERMILION], N=255)
_DARK = 0.1  # of the scale: black text is lost on its bluest end
_APART = 0.35  # of a cell


def cell_grid(rows: pd.DataFrame, regions: Sequence[str], columns: Sequence[object], key: str) -> pd.DataFrame:
    """A row for every region and value of `key`, in raster order. Those that were not measured are empty."""
    return rows.set_index(["region", key]).reindex(pd.MultiIndex.from_product([regions, columns]))


def signed_scale(limit: float) -> ScalarMappable:
    """Blue below 0, white at 0 and vermilion above."""
    return ScalarMappable(Normalize(-limit, limit), _COLORS.with_extremes(bad=NO_DATA_COLOR))


def draw_map(
    sheet: Sheet,
    axes: Axes,
    scores: Scores,
    scale: ScalarMappable,
    *,
    names: Sequence[str],
    apart: int,
    decimals: int,
) -> np.ndarray:
    """Draw a `cell_grid`, with a gap before column `apart`, and return the columns' centres.

    A cell shows its value, and its interval too, if every cell has room for them.
    """
    grid = scores.value.reshape(len(names), -1)
    columns = np.arange(grid.shape[1])
    centres = columns + _APART * (columns >= apart)
    for part in (columns[:apart], columns[apart:]):
        if len(part):
            edges = centres[part[0]] - 0.5 + np.arange(len(part) + 1), np.arange(len(names) + 1) - 0.5
            mesh = axes.pcolormesh(*edges, grid[:, part], cmap=scale.cmap, edgecolor="#e2e4e7", linewidth=0.3)
            mesh.set_norm(scale.norm)
    axes.set(xlim=(centres[0] - 0.5, centres[-1] + 0.5), ylim=(len(names) - 0.5, -0.5))
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.spines[:].set_visible(False)

    x, y = (part.ravel() for part in np.meshgrid(centres, np.arange(len(names))))
    texts = _cell_texts(scores, decimals, sheet.width(axes) / (np.ptp(centres) + 1))
    dark = np.asarray(scale.norm(scores.value)) < _DARK
    for cell, text in enumerate(texts):
        ink = "white" if dark[cell] else "black"
        axes.text(x[cell], y[cell], text, size=TICK - 1, ha="center", va="center", color=ink)
    if texts:
        x, y = x + 0.41, y - 0.3
    clear = scores.excludes_zero
    axes.plot(x[clear], y[clear], "o", color="black", markersize=2.2, label="95% interval excludes 0")
    if np.isnan(grid).any():
        axes.plot([], [], "s", color=NO_DATA_COLOR, markersize=7, label="Not measured")
    return centres


def _cell_texts(scores: Scores, decimals: int, room: float) -> list[str]:
    values = ["" if np.isnan(value) else number(value, decimals) for value in scores.value]
    intervals = [bounds(low, high, decimals) for low, high in zip(scores.low, scores.high, strict=True)]
    if text_width(max(values, key=len), TICK - 1) > room - 0.1:
        return []
    if text_width(max(intervals, key=len), TICK - 1) > room:
        return values
    return [f"{value}\n{ends}".strip() for value, ends in zip(values, intervals, strict=True)]


def draw_bar(sheet: Sheet, scale: ScalarMappable, label: str, *, top: float, height: float, clipped: bool) -> None:
    """The colour bar. Its ends are pointed if some values lie beyond them."""
    axes = sheet.place(WIDTH - BAR_ROOM + 0.12, top, 0.1, height)
    sheet.figure.colorbar(scale, cax=axes, extend="both" if clipped else "neither").set_label(label, size=SMALL)
    axes.ticklabel_format(axis="y", style="plain", useOffset=False)
