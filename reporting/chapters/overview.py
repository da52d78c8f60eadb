"""The main picture: for each model, aspect × depth through the three components."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ...probing.stats.verdict import CONFOUNDED, DECODABLE, NOT_DECODABLE, NOT_ENOUGH_DATA
from ..draw.marks import GRID
from ..draw.panels import GREY, SMALL, layer_ticks
from ..draw.sheet import AXIS_ROOM, LINE, MARGIN, TICK, WIDTH, Sheet, colour_bar, heading, line_count, row_names
from ..exhibits import Plot
from ..results.groups import Group, all_rows, by_model
from ..results.scores import floats
from ..text import COMPONENTS, category
from .captions import ladder_text, seeds_text
from .layers import LEVEL_ROOM, draw_aspects

MAX_WITH_CURVES = 5
"""Up to this many rows, of one or two models, leave room for their curves."""
HEADROOM = ListedColormap(colormaps["viridis_r"](np.linspace(0.02, 1, 256)))
NOT_FOUND, DOUBTED = "#e6e8eb", "#e9b3a0"
_UNJUDGED: dict[str, Any] = {"hatch": "//////", "fill": False, "edgecolor": GREY, "linewidth": 0}
_REMARK: dict[str, Any] = {"ha": "center", "va": "center_baseline", "size": TICK - 1, "color": GREY}
_JUDGED = (DECODABLE, CONFOUNDED, NOT_DECODABLE)
_FADED = 0.3
_NARROW = 1.3  # inches

Panel = dict[str, Group]


def overview(groups: Sequence[Group]) -> Iterator[Plot]:
    """The picture, if anything was probed."""
    if probed := [group for group in groups if group.findings]:
        yield Plot(
            name="overview",
            title="Where each aspect can be decoded",
            caption="Each cell is one layer. Colour is how far the best position's accuracy (max_acc) has gone from "
            "chance, at 0, to perfect accuracy, at 100. Grey layers are not decodable: they do not beat chance. The "
            "black mark and its number give the first decodable layer."
            + " Pink layers are confounded: they beat chance, but a decoy, a shortcut or a lucky fit could explain it."
            * _has_confounded(probed)
            + " Hatched rows have too few images for a verdict." * (NOT_ENOUGH_DATA in _verdicts(probed))
            + " Below are the accuracies themselves, with 95% intervals." * _has_room_for_curves(probed)
            + seeds_text(pd.concat(group.layers for group in probed)),
            draw=partial(_draw, probed),
        )


def _has_room_for_curves(groups: Sequence[Group]) -> bool:
    return len(groups) <= MAX_WITH_CURVES and len({group.model for group in groups}) <= 2


def _verdicts(groups: Sequence[Group]) -> set[str]:
    return {row["verdict"] for group in groups for row in group.findings.values()}


def _has_confounded(groups: Sequence[Group]) -> bool:
    return any(group.layers["verdict"].eq(CONFOUNDED).any() for group in groups)


def _draw(groups: Sequence[Group]) -> Figure:
    sheet, panels = Sheet(), by_model(groups)
    components = [name for name in COMPONENTS if any(name in group.findings for group in groups)]
    every = all_rows(panels.values())
    left = max(0.55, row_names(list(every))[1])
    # Two models share a line, and its row names, where they have mostly the same rows.
    paired = len(panels) > 2 and len(groups) >= 0.75 * len(every) * len(panels) and left < 1.3
    with_curves = _has_room_for_curves(groups)
    right = LEVEL_ROOM if with_curves else MARGIN
    titles, step = list(panels), 1 + paired
    width = (WIDTH - left - right - 0.2 * paired) / step
    for first in range(0, len(titles), step):
        rows = every if paired else all_rows([panels[titles[first]]])
        names = row_names(list(rows))[0]
        height = len(rows) * max(
            0.26 if with_curves else 0.2 if len(groups) <= 12 else 0.145, LINE * line_count(names) + 0.015
        )
        line = titles[first : first + step]
        sheet.top += max(heading(sheet, title, left + n * (width + 0.2), width) for n, title in enumerate(line)) + 0.16
        for number, title in enumerate(line):
            gap = 0.05 if paired else 0.14
            each = (width - gap * (len(components) - 1)) / len(components)
            starts = left + number * (width + 0.2) + (each + gap) * np.arange(len(components))
            strips = [sheet.place(start, sheet.top, each, height) for start in starts]
            for axes, component in zip(strips, components, strict=True):
                _draw_strips(axes, [panels[title].get(name) for name in rows], component, each)
                _part_rows(axes, [category(group.aspect) for group in rows.values()])
                axes.set_title(COMPONENTS[component], size=TICK if paired else SMALL, y=1, pad=3)
            if number == 0:
                strips[0].set_yticks(range(len(names)), names, parse_math=False)
            if with_curves:
                height += _add_curves(sheet, dict(zip(components, strips, strict=True)), starts, panels[title], height)
            else:
                strips[len(strips) // 2].set_xlabel("Layer", size=TICK, labelpad=1)
        sheet.top += height + AXIS_ROOM - 0.08
    _add_keys(sheet, groups, left)
    return sheet.finish(ladder_text(groups).strip().splitlines())  # summary.png has no caption


def _draw_strips(axes: Axes, rows: Sequence[Group | None], component: str, width: float) -> None:
    curves = [group.curve(component) if group else pd.DataFrame() for group in rows]
    depth = 1 + max((int(curve["layer"].max()) for curve in curves if len(curve)), default=0)
    cells = np.ones((len(rows), depth, 4))
    for y, (group, curve) in enumerate(zip(rows, curves, strict=True)):
        if group is None or curve.empty:
            axes.text((depth - 1) / 2, y, "not probed", **_REMARK)
            continue
        layers = curve["layer"].to_numpy(int)
        found, doubted, refused = (curve["verdict"].isin([verdict]).to_numpy() for verdict in _JUDGED)
        share = np.clip((floats(curve["max_acc"]) - group.chance) / max(1 - group.chance, 1e-9), 0, 1)
        colors = HEADROOM(share)
        faded = np.where((share > 0)[:, None], 1 - _FADED * (1 - colors), 1)
        cells[y, layers] = np.select(
            [found[:, None], doubted[:, None], refused[:, None]], [colors, to_rgba(DOUBTED), to_rgba(NOT_FOUND)], faded
        )
        if found.any():
            _mark_first(axes, int(layers[found][0]), y, inches=width / depth, share=float(share[found][:3].mean()))
        elif not (refused | doubted).any():
            axes.add_patch(Rectangle((-0.5, y - 0.5), layers[-1] + 1, 1, **_UNJUDGED))
        elif width > _NARROW:
            axes.text(layers[-1] / 2, y, CONFOUNDED if doubted.any() else NOT_DECODABLE, **_REMARK)
    axes.imshow(cells, aspect="auto", interpolation="nearest")
    ticks = layer_ticks(list(range(depth))) if any(map(len, curves)) else []
    if width < _NARROW:  # the last would run into the next panel's 0
        ticks = [tick for tick in ticks[:: 1 + (len(ticks) > 4)] if (depth - 0.5 - tick) * width / depth > 0.05]
    axes.set(xticks=ticks, yticks=[])
    axes.tick_params(axis="y", length=0, pad=3)
    axes.spines[:].set_visible(False)


def _mark_first(axes: Axes, layer: int, y: int, *, inches: float, share: float) -> None:
    """The number stands on the grey before the layer, where there is room, so that it hides no score."""
    axes.vlines(layer - 0.5, y - 0.46, y + 0.46, color="black", linewidth=1.3, zorder=4, clip_on=False)
    before = layer * inches > 0.04 + 0.06 * len(str(layer))
    axes.annotate(
        str(layer),
        (layer - 0.5, y),
        (-1.8 if before else 2, 0),
        textcoords="offset points",
        annotation_clip=False,
        ha="right" if before else "left",
        va="center_baseline",
        size=TICK - 1,
        color="black" if before or share < 0.45 else "white",
        zorder=5,
    )


def _part_rows(axes: Axes, categories: list[str]) -> None:
    """White lines between rows, wider between the paper's categories."""
    widths = [0.7 if above == below else 2.2 for above, below in pairwise(categories)]
    between = np.arange(len(widths)) + 0.5
    axes.hlines(between, 0, 1, color="white", linewidth=widths, zorder=3, transform=axes.get_yaxis_transform())


def _add_curves(sheet: Sheet, strips: dict[str, Axes], starts: np.ndarray, panel: Panel, below: float) -> float:
    """The accuracies behind the colours, under them on the same axis. Returns the inches that they take."""
    top, height = sheet.top + below + 0.08, 1.25
    under = {
        component: sheet.place(start, top, sheet.width(axes), height)
        for (component, axes), start in zip(strips.items(), starts, strict=True)
    }
    lines = draw_aspects(under, panel)
    for component, axes in under.items():
        axes.set(xlim=strips[component].get_xlim(), xticks=strips[component].get_xticks(), xlabel="Layer")
        axes.grid(axis="y", color=GRID)
        strips[component].set_xticks([])
    if len(panel) > 1:  # each row's name gets its curve's key
        first = next(iter(strips.values()))
        for y, line in enumerate(lines):
            first.plot([-0.045], [y], transform=first.get_yaxis_transform(), clip_on=False, **line)
        first.tick_params(axis="y", pad=11)
    return height + 0.16


def _add_keys(sheet: Sheet, groups: Sequence[Group], left: float) -> None:
    left = min(left, 1.2)
    label = "Decodable: accuracy from chance (0) to perfect (100)"
    colour_bar(sheet, ScalarMappable(Normalize(0, 100), HEADROOM), label, left=left, width=2.3)
    keys = sheet.place(left + 2.55, sheet.top, WIDTH - left - 2.55, 0.1)
    keys.set(xlim=(0, sheet.width(keys)), ylim=(0, 1))
    keys.set_axis_off()
    keys.vlines(0.02, 0, 1, color="black", linewidth=1.3)
    swatches: dict[str, dict[str, Any]] = {"Not decodable": {"color": NOT_FOUND, "linewidth": 0}}
    if _has_confounded(groups):
        swatches["Confounded"] = {"color": DOUBTED, "linewidth": 0}
    if (verdicts := _verdicts(groups)) - set(_JUDGED):
        swatches["Not enough data" if NOT_ENOUGH_DATA in verdicts else "No verdict"] = _UNJUDGED
    keys.text(0.08, 0.5, "First decodable layer", size=TICK, va="center_baseline")
    for number, (name, look) in enumerate(swatches.items()):
        line, place = divmod(number, 2)
        keys.add_patch(Rectangle((1.22 + place, -1.5 * line), 0.16, 1, clip_on=False, **look))
        keys.text(1.42 + place, 0.5 - 1.5 * line, name, size=TICK, va="center_baseline")
    sheet.top += AXIS_ROOM
