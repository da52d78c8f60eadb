"""Curves, dots and reference lines, drawn alike in every chapter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from ..results.scores import Floats, Scores, floats
from .panels import GREY, layer_ticks
from .sheet import LINE, Sheet, line_count

# Okabe and Ito's colours, less the yellow. Each has a marker of its own, for print in grey.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
LOOKS = tuple(zip((BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY), "osD^vP", strict=True))
GRID = "#eceef0"
_TICK_ROOM = 0.22  # inches
MAX_ROWS = 22
"""Of a dot plot, so that it fits on a page."""

# The floor is a pale band under the dots of chance, so both show where they coincide.
_REFERENCES: dict[str, dict[str, Any]] = {
    "chance": {"label": "Chance", "color": "black", "linestyle": ":", "linewidth": 1, "zorder": 1.6},
    "floor": {"label": "Shortcut floor", "color": GREY, "alpha": 0.35, "linewidth": 2.2, "zorder": 1.5},
}


@dataclass(frozen=True)
class Mark:
    """How one set of scores looks. Without a label it stays out of the legend."""

    label: str
    color: str = BLUE
    marker: str = "o"

    @property
    def style(self) -> dict[str, Any]:
        return {"label": self.label, "color": self.color, "marker": self.marker, "markersize": 3.5, "zorder": 3}


def draw_band(axes: Axes, x: Floats, scores: Scores, series: Mark) -> None:
    """A curve inside its interval."""
    if len(x) == 1:  # a band would have no width
        return draw_points(axes, x, scores, series)
    draw_curve(axes, x, scores, **series.style | {"linewidth": 1.1, "markersize": 1.8})


def draw_curve(axes: Axes, x: Floats, scores: Scores, **look: Any) -> None:
    """As `draw_band`, with any look that `Axes.plot` takes."""
    axes.fill_between(x, scores.low, scores.high, color=look["color"], alpha=0.22, linewidth=0)
    axes.plot(x, scores.value, **look)


def draw_points(axes: Axes, x: Floats, scores: Scores, series: Mark, *, shift: float = 0) -> None:
    """Joined points with their intervals, moved `shift` points sideways to clear another series."""
    moved = offset_copy(axes.transData, axes.get_figure(root=True), x=shift, units="points")
    axes.vlines(x, scores.low, scores.high, color=series.color, linewidth=1, zorder=3, transform=moved)
    axes.plot(x, scores.value, linewidth=1.1 * (len(x) > 1), transform=moved, **series.style)


def draw_dots(axes: Axes, y: Floats, scores: Scores, series: Mark) -> None:
    """A dot plot's dots, with their intervals."""
    axes.hlines(y, scores.low, scores.high, color=series.color, linewidth=1, zorder=3)
    axes.plot(scores.value, y, linestyle="none", **series.style)


def draw_references(axes: Axes, rows: pd.DataFrame, x: Floats | None = None, *, color: str | None = None) -> None:
    """Chance and the floor, where the rows have them: through `x`, or across the panel."""
    for level, style in _references(rows):
        if x is None:
            axes.axhline(np.nanmax(level), **style)
        elif color:
            axes.plot([], [], **style)  # the legend's key stands for every colour
            axes.plot(x, level, **style)[0].set(color=color, label="")
        else:
            axes.plot(x, level, **style)


def draw_row_references(axes: Axes, rows: pd.DataFrame, y: Floats, *, height: float = 1) -> None:
    """Chance and the floor of each of a dot plot's rows."""
    for level, style in _references(rows):
        axes.vlines(level, y - height / 2, y + height / 2, **style)


def _references(rows: pd.DataFrame) -> list[tuple[Floats, dict[str, Any]]]:
    known = [name for name in _REFERENCES if name in rows and rows[name].notna().any()]
    return [(100 * floats(rows[name]), _REFERENCES[name]) for name in known]


def offsets(count: int) -> Floats:
    """Where each of some series lies within a slot of width 1 around 0."""
    return (np.arange(count) - (count - 1) / 2) / count


def accuracy_axis(axes: Axes, *, top: float = 104) -> None:
    """The fixed 0–100% scale, upwards."""
    axes.set(ylim=(-4, top), yticks=range(0, 101, 25))
    axes.grid(axis="y", color=GRID)


def signed_limits(*scores: Scores, reach: float = 0) -> tuple[float, float]:
    """Limits that hold these intervals, 0 and `reach`."""
    ends = np.concatenate([[0, reach], *(part for s in scores for part in (s.value, s.low, s.high))])
    low, high = np.nanmin(ends), np.nanmax(ends)
    spare = 0.06 * (high - low) or 1
    return low - spare, high + spare


def signed_axis(axes: Axes, limits: tuple[float, float], zero: str = "") -> None:
    """An upward scale with a line at 0, which the legend calls `zero`."""
    axes.set_ylim(limits)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(axis="y", style="plain", useOffset=False)
    axes.axhline(0, color=GREY, linewidth=0.8, label=zero)
    axes.grid(axis="y", color=GRID)


def layer_axis(sheet: Sheet, axes: Axes, layers: pd.Series, *, before: tuple[float, str] | None = None) -> None:
    """Layers from left to right, and perhaps a named place before them."""
    every = list(range(int(layers.min()), int(layers.max()) + 1)) if len(layers) else []
    round_ones = layer_ticks(every) if every else []
    if len(round_ones) * _TICK_ROOM > sheet.width(axes):
        round_ones = round_ones[::2]
    ticks = dict([before] if before else []) | {layer: str(layer) for layer in round_ones}
    first, last = min([*ticks, *every]), max([*ticks, *every])
    spare = 0.05 * (last - first) or 1
    axes.set_xlim(first - spare, last + spare)
    sheet.label_x(axes, list(ticks), list(ticks.values()))


def dot_rows_height(names: Sequence[str], least: float) -> float:
    """The height of a dot plot whose rows each need `least` inches, or room for their names."""
    return len(names) * max(least, LINE * line_count(names) + 0.06)


def dot_axes(panels: Sequence[Axes], names: Sequence[str]) -> None:
    """Rows from the top down, named beside the first panel and parted by lines."""
    for axes in panels:
        between = np.arange(len(names) - 1) + 0.5
        axes.hlines(between, 0, 1, color=GRID, linewidth=0.8, zorder=0, transform=axes.get_yaxis_transform())
        axes.set(ylim=(len(names) - 0.5, -0.5), yticks=[])
    panels[0].set_yticks(range(len(names)), names, parse_math=False)


def dot_accuracy_axis(axes: Axes) -> None:
    """The fixed 0–100% scale, rightwards."""
    axes.set(xlim=(-3, 103), xticks=range(0, 101, 25), xlabel="Accuracy (%)")
