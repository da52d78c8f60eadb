"""A figure of a paper's width, filled from the top. Placing axes by hand is far faster than a layout engine."""

import re
import textwrap
from collections.abc import Sequence
from functools import lru_cache
from math import ceil
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import ScaledTranslation

from ..results.scores import Floats
from .panels import GREY, SMALL

TICK = SMALL - 1
# In inches.
WIDTH, MARGIN = 7.0, 0.1
LINE = 0.13
AXIS_ROOM = 0.42
"""Below a panel, for its ticks and its label."""
LEGEND: dict[str, Any] = {"frameon": False, "fontsize": TICK, "borderpad": 0, "borderaxespad": 0}
_NAME_WIDTH = 1.9
_LEGEND_KEY = 0.55


@lru_cache(4096)
def text_width(text: str, size: float = TICK) -> float:
    """In inches, with some to spare for hinting."""
    font = FontProperties(size=size)
    lines = filter(None, text.split("\n"))
    return 1.06 * max((text_to_path.get_text_width_height_descent(x, font, False)[0] for x in lines), default=0) / 72


def wrap(text: str, width: float, size: float = TICK) -> str:
    """Text broken into lines of at most `width` inches. Nothing is cut: the end may be what tells two names apart."""
    wrapped, columns = text, max(map(len, text.split("\n")))
    while (found := text_width(wrapped, size)) > width and columns > 1:
        columns = max(1, min(columns - 1, int(columns * width / found)))
        wrapped = "\n".join(textwrap.fill(line, columns) for line in text.split("\n"))
    return wrapped


def line_count(texts: Sequence[str]) -> int:
    """The lines of the tallest text."""
    return max((text.count("\n") + 1 for text in texts if text), default=0)


def row_names(names: Sequence[str]) -> tuple[list[str], float]:
    """Names wrapped for the left margin, and the width of that margin."""
    wrapped = [wrap(re.sub(r",(?=[^\s\d])", ", ", name), _NAME_WIDTH) for name in names]  # lists break at commas
    return wrapped, max(map(text_width, wrapped)) + 2 * MARGIN


class Sheet:
    """Add rows of panels, draw on them, then call `finish`."""

    def __init__(self) -> None:
        self.figure = Figure((WIDTH, 1), dpi=150)
        self.top = MARGIN
        self._boxes: dict[Axes, tuple[float, float, float, float]] = {}

    def place(self, left: float, top: float, width: float, height: float) -> Axes:
        """Axes at a place in inches from the top left."""
        axes = self.figure.add_axes((0, 0, 1, 1), axisbelow=True)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=TICK, length=2, pad=2)
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set(size=SMALL, parse_math=False)
            axis.labelpad = 2
        self._boxes[axes] = (left, top, width, height)
        return axes

    def row(
        self,
        titles: Sequence[str],
        *,
        height: float,
        left: float = 0.55,
        right: float = 0.16,
        gap: float = 0.22,
        below: float = AXIS_ROOM,
        columns: int | None = None,
    ) -> list[Axes]:
        """A panel for each title, each as wide as if there were `columns` of them."""
        columns = columns or len(titles)
        width = (WIDTH - left - right - gap * (columns - 1)) / columns
        titles = [wrap(title, width + gap - MARGIN, SMALL) for title in titles]
        self.top += (LINE + 0.01) * line_count(titles) + 0.06
        panels = [self.place(left + n * (width + gap), self.top, width, height) for n in range(len(titles))]
        for axes, title in zip(panels, titles, strict=True):
            axes.set_title(title, size=SMALL, y=1, pad=4, parse_math=False)
        self.top += height + below
        return panels

    def width(self, axes: Axes) -> float:
        """A panel's width in inches."""
        return self._boxes[axes][2]

    def label_x(self, axes: Axes, places: Sequence[float] | Floats, names: Sequence[str]) -> None:
        """Tick these places, and name each that earlier ones leave room for. Set the scale and limits first."""
        left, right, *scaled = axes.xaxis.get_transform().transform(np.array([*axes.get_xlim(), *places], float))
        shown: list[str] = []
        taken: list[tuple[float, float]] = []
        for place, name in zip(scaled, names, strict=True):
            centre, half = self.width(axes) * (place - left) / (right - left), text_width(name) / 2 + 0.02
            free = all(abs(centre - other) >= half + reach for other, reach in taken)
            shown.append(name if free else "")
            taken += [(centre, half)] * free
        axes.minorticks_off()
        axes.set_xticks(places, shown, parse_math=False)

    def finish(self, notes: Sequence[str] = ()) -> Figure:
        """Add one legend for all the panels and the notes below it, and give the figure its height."""
        keys = [key for axes in self._boxes for key in zip(*axes.get_legend_handles_labels(), strict=True)]
        handles: dict[str, Artist] = {}
        for handle, label in sorted(keys, key=lambda key: -key[0].get_zorder()):  # scores before reference lines
            handles.setdefault(wrap(label, WIDTH - 2 * MARGIN - _LEGEND_KEY), handle)
        widths = [text_width(label) + _LEGEND_KEY for label in handles]
        room = WIDTH - 2 * MARGIN
        columns = len(handles) if sum(widths) <= room else max(1, int(room / max(widths)))
        rows = ceil(len(handles) / max(columns, 1))
        legend_top = self.top + 0.02
        notes_top = legend_top + rows * (LINE * line_count(list(handles)) + 0.04) + 0.04
        footer = wrap("\n".join(notes), room)
        height = notes_top + LINE * line_count([footer]) + 0.04

        self.figure.set_size_inches(WIDTH, height)
        for axes, (left, top, width, tall) in self._boxes.items():
            axes.set_position((left / WIDTH, 1 - (top + tall) / height, width / WIDTH, tall / height))
        if handles:
            legend = self.figure.legend(
                list(handles.values()),
                list(handles),
                loc="upper center",
                bbox_to_anchor=(0.5, 1 - legend_top / height),
                ncols=columns,
                **LEGEND,
            )
            for text in legend.get_texts():
                text.set_parse_math(False)
        if footer:
            place = MARGIN / WIDTH, 1 - notes_top / height
            self.figure.text(*place, footer, size=TICK, color=GREY, va="top", parse_math=False)
        return self.figure


def heading(sheet: Sheet, text: str, left: float, width: float) -> float:
    """Write a bold title at the sheet's top, and return the inches that it takes."""
    figure, wrapped = sheet.figure, wrap(text, 0.87 * width, SMALL)  # bold is wider
    # From the top left corner, since the figure's height is set last.
    place = figure.transFigure + ScaledTranslation(left, -sheet.top, figure.dpi_scale_trans)
    figure.text(0, 1, wrapped, transform=place, va="top", size=SMALL, weight="bold", parse_math=False)
    return (LINE + 0.01) * line_count([wrapped]) + 0.02


def colour_bar(sheet: Sheet, scale: ScalarMappable, label: str, *, left: float, width: float) -> Axes:
    """A level bar from 0 to 100 at the sheet's top. With its labels it needs `AXIS_ROOM`."""
    axes = sheet.place(left, sheet.top, width, 0.09)
    sheet.figure.colorbar(scale, cax=axes, orientation="horizontal", ticks=range(0, 101, 25))
    axes.set_xlabel(label, size=TICK, labelpad=1)
    axes.tick_params(labelsize=TICK, length=2, pad=1)
    return axes
