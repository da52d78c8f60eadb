"""Probe accuracy by layer: one group with its baselines, a model's aspects (Figures 3 and 5), and models together."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy
from scipy.optimize import isotonic_regression

from ...probing.stats.verdict import CONFOUNDED, DECODABLE, TESTS
from ..draw import marks
from ..draw.panels import GREY
from ..draw.sheet import LEGEND, LINE, MARGIN, TICK, Sheet
from ..draw.tables import Cells, tabulate
from ..exhibits import Plot, ShownTable, exhibit_name, pages
from ..results.groups import Group, aspect_order, by_setup, gather, job_ids, named_rows
from ..results.jobs import Row, records
from ..results.scores import Scores, floats, in_order
from ..text import (
    BASELINES,
    COMPONENT_COLORS,
    COMPONENTS,
    MISSING,
    aspect_name,
    baseline_name,
    category,
    count_text,
    estimate,
    interval,
    number,
    percent,
)
from .captions import earlier_text, ladder_text, seeds_caption, seeds_suffix, seeds_text

LEVEL_ROOM = 0.7
"""Inches to the right of a panel, for the names of its chance and floor lines."""
_MEASURE = "Best-position accuracy (%)"
_PAPER_CURVE = (
    " paper_max_acc is the paper's score of the paper's probe. It picks and scores on the same images, so it rewards "
    "luck, and it counts ⊥ as wrong."
)
_BASELINE_LOOKS: dict[str, dict[str, Any]] = {
    "shuffled": {"color": "#777777", "marker": "x", "markeredgewidth": 0.6},
    "pixels": {"color": marks.SKY, "linestyle": "-."},
    "random_weights": {"color": marks.ORANGE, "marker": "s"},
    "no_absent": {"color": marks.VERMILION, "marker": "^"},
}
_CROSS: dict[str, Any] = {"markersize": 3.2, "markeredgewidth": 0.7, "zorder": 6}
_SHORT = {"vision": "Vision", "lm_image": "LM image", "lm_text": "LM text"}


def group_curves(groups: Sequence[Group]) -> Iterator[Plot]:
    """Each group's curves, with its baselines."""
    for group in groups:
        if len(group.layers) or len(group.baselines):
            yield Plot(
                **group.naming("curves", "Accuracy by layer"),
                caption="max_acc picks the best position on half of a layout's images and scores it on the rest. "
                "Bands are 95% intervals. The shortcut floor is drawn unless it equals chance."
                + _PAPER_CURVE * bool(group.layers["paper_max_acc"].notna().any())
                + earlier_text([group])
                + ladder_text([group])
                + seeds_text(group.layers),
                draw=partial(_draw_group, group),
            )


def _draw_group(group: Group) -> Figure:
    sheet = Sheet()
    shown = [name for name in COMPONENTS if name in {*group.layers["component"], *group.baselines["component"]}]
    panels = sheet.row([COMPONENTS[name] for name in shown], height=1.55, right=LEVEL_ROOM, gap=0.14)
    for face, label in (("black", "max_acc, decodable"), ("white", "max_acc, not shown to be decodable")):
        panels[0].plot([], [], "o-", color="black", markersize=3, linewidth=1.1, zorder=5, mfc=face, label=label)
    if group.layers["verdict"].eq(CONFOUNDED).any():
        panels[0].plot([], [], "x", color="black", label="max_acc, confounded", **_CROSS)
    for axes, component in zip(panels, shown, strict=True):
        rows, color = group.curve(component), COMPONENT_COLORS[component]
        x, found = floats(rows["layer"]), rows["verdict"].isin([DECODABLE]).to_numpy()
        _band(axes, x, rows, color=color, linewidth=1.2, zorder=4)
        for chosen, face in ((found, color), (~found, "white")):
            y = 100 * floats(rows["max_acc"])[chosen]
            axes.plot(x[chosen], y, "o", color=color, mfc=face, markersize=2.6, markeredgewidth=0.6, zorder=5)
        doubted = rows[rows["verdict"].isin([CONFOUNDED])]
        axes.plot(floats(doubted["layer"]), 100 * floats(doubted["max_acc"]), "x", color="black", **_CROSS)
        if not np.isnan(paper := 100 * floats(rows["paper_max_acc"])).all():
            axes.plot(x, paper, "--", color="black", linewidth=0.6, zorder=4.5, label="paper_max_acc")
        for baseline, look in _baseline_looks(group).items():
            _draw_baseline(axes, group.curve(component, baseline), baseline, look)
        layers = pd.concat([rows, group.baselines[group.baselines["component"] == component]])["layer"]
        marks.layer_axis(sheet, axes, layers)
        axes.set_xlabel("Layer")
    _finish_panels(panels, [(group, GREY)])
    return sheet.finish()


def _baseline_looks(group: Group) -> dict[str, dict[str, Any]]:
    others = ({"color": color, "marker": marker} for color, marker in cycle(marks.LOOKS[::-1]))
    return {
        name: _BASELINE_LOOKS.get(name) or next(others) for name in in_order(group.baselines["baseline"], BASELINES)
    }


def _draw_baseline(axes: Axes, rows: pd.DataFrame, baseline: str, look: dict[str, Any]) -> None:
    if rows.empty:
        return
    look = look | {"label": baseline_name(baseline), "linewidth": 0.8, "markersize": 2.2}
    if len(rows) == 1:  # pixels, for one, have no layers
        scores = Scores.percent(rows, "max_acc")
        axes.axhspan(scores.low[0], scores.high[0], color=look["color"], alpha=0.2, linewidth=0)
        axes.axhline(scores.value[0], **look)
    else:
        _band(axes, floats(rows["layer"]), rows, markevery=1 + len(rows) // 14, **look)


def _band(axes: Axes, x: np.ndarray, rows: pd.DataFrame, **look: Any) -> None:
    marks.draw_curve(axes, x, Scores.percent(rows, "max_acc"), **look)


def _look(number: int, label: str = "") -> dict[str, Any]:
    color, marker = marks.LOOKS[number]
    return {"color": color, "marker": marker, "markersize": 3, "linewidth": 1, "label": label}


def _finish_panels(panels: Sequence[Axes], curves: Sequence[tuple[Group, str]]) -> None:
    """Panels in a row: one scale, and the curves' chance and floor lines, named on the right."""
    for axes in panels:
        marks.accuracy_axis(axes)
        axes.tick_params(labelleft=axes is panels[0])
        levels = _draw_levels(axes, curves)
    panels[0].set_ylabel(_MEASURE, size=TICK)
    _name_levels(panels[-1], levels)


def _draw_levels(axes: Axes, curves: Sequence[tuple[Group, str]]) -> list[tuple[float, str, str]]:
    """Returns each line's height, name and colour. A line has its curve's colour, unless curves share it."""
    levels = []
    for name, same in gather(curves, lambda curve: percent(curve[0].chance, "")).items():
        if not np.isnan(chance := 100 * same[0][0].chance):
            color = same[0][1] if len(same) == 1 < len(curves) else "black"
            axes.axhline(chance, color=color, linestyle=":", linewidth=0.9, zorder=1.6)
            levels.append((chance, f"chance {name}", color))
    raised = [(group, color) for group, color in curves if group.floor > group.chance + 5e-4]
    for name, same in gather(raised, lambda curve: percent(curve[0].floor, "")).items():
        floor, color = 100 * same[0][0].floor, same[0][1] if len(same) == 1 else GREY
        axes.axhline(floor, color=color, alpha=0.35, linewidth=2, zorder=1.5)
        levels.append((floor, f"floor {name}", color))
    return sorted(levels)


def _name_levels(axes: Axes, levels: Sequence[tuple[float, str, str]], *, apart: float = 8.5) -> None:
    """In the right margin, where they hide no curve, and moved apart where they would overlap."""
    heights = np.array([level[0] for level in levels])
    steps = apart * np.arange(len(levels))
    moved = isotonic_regression(heights - steps).x + steps if levels else heights
    for y, (_, name, color) in zip(moved, levels, strict=True):
        axes.text(1, y, f" {name}", transform=axes.get_yaxis_transform(), va="center", color=color, size=TICK - 1)


def draw_aspects(panels: Mapping[str, Axes], groups: Mapping[str, Group]) -> list[dict[str, Any]]:
    """A few groups' curves in each component's panel. Returns how each group looks."""
    looks = [_look(number) for number in range(len(groups))]
    if len(looks) == 1:
        looks[0]["marker"] = ""  # markers only tell curves apart
    for component, axes in panels.items():
        for group, look in zip(groups.values(), looks, strict=True):
            rows = group.curve(component)
            _band(axes, floats(rows["layer"]), rows, markevery=max(1, len(rows) // 7), **look)
    _finish_panels(list(panels.values()), [(g, look["color"]) for g, look in zip(groups.values(), looks, strict=True)])
    return looks


def aspect_curves(groups: Sequence[Group]) -> Iterator[Plot]:
    """For each model and settings with several aspects: all of them together."""
    for setup, own in by_setup(group for group in groups if group.findings).items():
        if len(own) > 1:
            yield Plot(
                name=exhibit_name("aspects-by-layer", setup),
                title=f"Every aspect by layer: {setup}",
                caption="max_acc with 95% intervals, by the paper's categories, as in its Figures 3 and 5. Dotted "
                "lines are chance, and pale lines are shortcut floors above it. Each has its aspect's colour unless "
                f"several share it.{earlier_text(own)}{seeds_text(pd.concat(group.layers for group in own))}",
                jobs=job_ids(own),
                draw=partial(_draw_setup, own),
            )


def _draw_setup(groups: Sequence[Group]) -> Figure:
    sheet = Sheet()
    shown = [name for name in COMPONENTS if any(name in group.findings for group in groups)]
    for name, own in gather(groups, lambda group: category(group.aspect)).items():
        for start in range(0, len(own), 5):
            rows = {aspect_name(group.aspect): group for group in own[start : start + 5]}
            sheet.top += LINE + 0.03
            panels = sheet.row([COMPONENTS[c] for c in shown], height=1.25, right=LEVEL_ROOM, gap=0.14, below=0.36)
            looks = draw_aspects(dict(zip(shown, panels, strict=True)), rows)
            for axes, component in zip(panels, shown, strict=True):
                marks.layer_axis(sheet, axes, pd.concat(group.curve(component) for group in groups)["layer"])
                axes.set_xlabel("Layer", size=TICK, labelpad=1)
            _row_legend(panels[0], name, dict(zip(rows, looks, strict=True)))
    return sheet.finish()


def _row_legend(axes: Axes, title: str, looks: Mapping[str, dict[str, Any]]) -> None:
    handles = [Line2D([], [], linestyle="none"), *(Line2D([], [], **look) for look in looks.values())]
    legend = axes.legend(
        handles,
        [f"{title}:", *(name if len(name) <= 20 else f"{name[:9]}…{name[-10:]}" for name in looks)],
        loc="lower left",
        bbox_to_anchor=(0, 1),
        bbox_transform=offset_copy(axes.transAxes, axes.get_figure(root=True), x=-0.3, y=0.19),
        ncols=len(handles),
        **LEGEND,
        columnspacing=1.2,
        handletextpad=0.5,
    )
    legend.get_texts()[0].set_fontstyle("italic")


def side_by_side(groups: Sequence[Group]) -> Iterator[Plot]:
    """The aspects that ran with several models or settings, a panel each."""
    aspects = gather((group for group in groups if group.findings), lambda group: group.aspect)
    setups = list(by_setup(group for own in aspects.values() if len(own) > 1 for group in own).items())
    for page, which, share in pages(setups, len(marks.LOOKS)):
        yield Plot(
            name=f"side-by-side{page}",
            title=f"Models and settings side by side{which}",
            caption="max_acc with 95% intervals. Models differ in depth, so each component runs from its input to its "
            "last layer. Dotted lines are chance, and pale lines are shortcut floors above it."
            + ladder_text(group for _, own in share for group in own)
            + seeds_text(pd.concat(group.layers for _, own in share for group in own)),
            draw=partial(_draw_side_by_side, dict(share)),
        )


def _draw_side_by_side(setups: Mapping[str, Sequence[Group]]) -> Figure:
    sheet, looks = Sheet(), {setup: _look(number, setup) for number, setup in enumerate(setups)}
    aspects = gather((group for own in setups.values() for group in own), lambda group: group.aspect)
    order, columns = sorted(aspects, key=aspect_order), 1 if len(aspects) == 1 else 2
    shown = [c for c in COMPONENTS if any(c in group.findings for own in setups.values() for group in own)]
    height = 1.5 if len(order) <= 2 else 0.85
    for start in range(0, len(order), columns):
        line = order[start : start + columns]
        titles = list(map(aspect_name, line))
        panels = sheet.row(titles, height=height, right=LEVEL_ROOM, gap=0.95, below=0.2, columns=columns)
        for axes, aspect in zip(panels, line, strict=True):
            for group in aspects[aspect]:
                for place, component in enumerate(shown):
                    rows = group.curve(component)
                    x = place + 0.05 + 0.9 * floats(rows["layer"]) / max(1, rows["layer"].max())
                    _band(axes, x, rows, markevery=max(1, len(rows) // 3), **looks[group.setup] | {"markersize": 2.4})
            marks.accuracy_axis(axes)
            levels = _draw_levels(axes, [(group, looks[group.setup]["color"]) for group in aspects[aspect]])
            _name_levels(axes, levels, apart=10.5 / height)
            axes.vlines(range(1, len(shown)), 0, 100, color=GREY, linewidth=0.5)
            axes.set(xlim=(0, len(shown)), yticks=[0, 50, 100])
            axes.set_xticks(np.arange(len(shown)) + 0.5, [_SHORT[component] for component in shown])
            axes.tick_params(axis="x", length=0)
            if order.index(aspect) >= len(order) - columns:
                axes.set_xlabel("Relative depth in each component", size=TICK)
        panels[0].set_ylabel(_MEASURE if height > 1 else "Accuracy (%)", size=TICK)
    sheet.top += LINE + MARGIN
    return sheet.finish()


def baseline_tables(groups: Sequence[Group]) -> Iterator[ShownTable]:
    """For each model and settings: the probes' peaks beside their baselines."""
    for setup, own in by_setup(group for group in groups if len(group.baselines) and group.findings).items():
        pairs = [_baseline_row(group, component) for group in own for component in group.findings]
        yield tabulate(
            [cells for cells, _ in pairs],
            data=pd.DataFrame([numbers for _, numbers in pairs]),
            name=exhibit_name("baselines", setup),
            title=f"Probes beside their baselines: {setup}",
            caption="max_acc (%) with 95% intervals. Selectivity is the probe's peak less what shuffled labels score "
            "at that layer. Each other baseline is at its own best layer. Without ⊥ a probe may score by reading its "
            f"own patch, whatever the question asks about (the paper's Appendix C.1).{seeds_caption(own)}",
            jobs=job_ids(own),
        )


def _baseline_row(group: Group, component: str) -> tuple[Cells, Row]:
    peak = group.findings[component]
    cells: Cells = {"Aspect": aspect_name(group.aspect), "Component": COMPONENTS[component]}
    cells |= {"Layer": str(peak["peak_layer"]), "Probe": estimate(peak, "max_acc") + seeds_suffix(peak, group)}
    numbers = {
        name: peak[name] for name in ("model", "aspect", "component", "peak_layer", "max_acc", "ci_low", "ci_high")
    }
    for baseline in dict.fromkeys([*BASELINES, *group.baselines["baseline"]]):
        name = baseline_name(baseline)
        rows = [row for row in records(group.curve(component, baseline)) if pd.notna(row["max_acc"])]
        if baseline == "shuffled":
            rows = [row for row in rows if row["layer"] == peak["peak_layer"]]
        found = max(rows, key=lambda row: row["max_acc"], default=None)
        cells[name] = estimate(found, "max_acc") + seeds_suffix(found, group) if found else MISSING
        if found:
            numbers |= {f"{baseline}_{column}": found[column] for column in ("layer", "max_acc", "ci_low", "ci_high")}
        if baseline == "shuffled":
            numbers["selectivity"] = _selectivity(group, component, peak["peak_layer"])
            cells["Selectivity"] = percent(numbers["selectivity"], "", signed=True)
    return cells, numbers


def _selectivity(group: Group, component: str, layer: int) -> float:
    """Seed by seed, so that a seed without the baseline counts on neither side."""

    def here(rows: pd.DataFrame) -> list[Row]:
        return [row for row in records(rows) if (row["component"], row["layer"]) == (component, layer)]

    differences = [
        true["max_acc"] - other["max_acc"]
        for job in group.jobs
        for true in here(job.results.layers)
        for other in here(job.results.baselines)
        if other["baseline"] == "shuffled"
    ]
    return float(pd.Series(differences, dtype=float).mean())


def layer_tables(groups: Sequence[Group]) -> Iterator[ShownTable]:
    """Each group's numbers at every layer."""
    for group in groups:
        if group.layers.empty:
            continue
        rows: list[Cells] = [
            {
                "Component": name,
                "Layer": str(row["layer"]),
                "max_acc": estimate(row, "max_acc") + seeds_suffix(row, group),
                "Across layouts": interval(row["layout_ci_low"], row["layout_ci_high"]),
                "Across seeds": interval(row["seed_ci_low"], row["seed_ci_high"]),
                "paper_max_acc": percent(row["paper_max_acc"], ""),
                "Decoys": percent(row["decoy_acc"], ""),
                **{("p, against", test): number(row[column], 3) for test, column in TESTS.items()},
                "Verdict": MISSING if pd.isna(row["verdict"]) else row["verdict"],
                "Failed": MISSING if pd.isna(row["failed_test"]) else row["failed_test"],
                "Images": count_text(row["images"]),
            }
            for component, name in COMPONENTS.items()
            for row in records(group.curve(component))
        ]
        probes = named_rows([group], "layers").assign(series="probe")
        baselines = named_rows([group], "baselines").rename(columns={"baseline": "series"})
        yield tabulate(
            rows,
            data=pd.concat([f for f in (probes, baselines) if len(f)]).sort_values(["series", "component", "layer"]),
            **group.naming("layers", "Every layer's numbers"),
            caption=f"Accuracy (%) with 95% intervals; chance is {percent(group.chance)} and the floor "
            f"{percent(group.layers['floor'].max())}. Decoys is what the same probe scores for the closest decoys. "
            "p is corrected for the layers tested." + seeds_caption([group]),
            folded=True,
        )
