"""Figures of the model's answers: accuracy, and what patching costs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from . import marks
from .exhibits import Plot
from .groups import Group, all_rows, by_model
from .marks import Series
from .panels import GREY
from .published import published_for, published_scores
from .results import COLUMNS
from .scores import Scores, seeds_text
from .sheet import TICK, Sheet, row_names
from .style import NOT_APPLICABLE

_COLUMNS = 4
_EFFECTS = {
    "Clean − patched": ("patched", "calibrated_drop"),
    "Control − patched": ("control", "calibrated_excess_drop"),
    "Decoy − patched": ("decoy", "calibrated_excess_drop"),
}

Rows = Sequence[Group | None]


def accuracy_figure(groups: Sequence[Group]) -> Iterator[Plot]:
    """Table 2 as a picture, with the models side by side."""
    if answered := [group for group in groups if {"clean", "blank"} & set(group.conditions)]:
        yield Plot(
            name="answer-accuracy",
            title="Answer accuracy by aspect",
            caption="Accuracy with 95% intervals. Parsed reads the model's own words; calibrated takes its likeliest "
            "choice after removing its favourites."
            + " A published figure was measured on other diagrams by a laxer rule, and is not a test target."
            * any(pd.notna(_published_accuracy(group)) for group in answered)
            + seeds_text(pd.concat(group.vqa for group in answered)),
            draw=partial(_draw_dot_plots, answered, _draw_accuracy, lanes=2),
        )


def effect_figure(groups: Sequence[Group]) -> Iterator[Plot]:
    """Table 3 as a picture, with the models side by side."""
    patched = [group for group in groups if "patched" in group.conditions]
    if measured := [group for group in patched if not _why_no_effect(group)]:
        effects = [Scores.percent(_condition(measured, condition), name) for condition, name in _EFFECTS.values()]
        yield Plot(
            name="patching-effects",
            title="What patching the target positions costs",
            caption="Paired differences in calibrated accuracy, with 95% intervals. A model that names whatever it "
            "sees gives differences too, so read the verdict in the table. A row lacks what did not apply to it."
            + seeds_text(pd.concat(group.vqa for group in patched)),
            draw=partial(_draw_dot_plots, patched, partial(_draw_effects, marks.signed_limits(*effects)), lanes=3),
        )


def _draw_dot_plots(groups: Sequence[Group], draw: Callable[[Axes, Rows], None], *, lanes: int) -> Figure:
    sheet, panels = Sheet(), by_model(groups)
    titles, every = list(panels), all_rows(panels.values())
    # Models share a line where they have mostly the same rows.
    columns = min(_COLUMNS, len(titles)) if len(groups) >= 0.5 * len(every) * len(titles) else 1
    left = row_names(list(every))[1]
    for start in range(0, len(titles), columns):
        line = titles[start : start + columns]
        rows = all_rows(panels[title] for title in line)
        names = row_names(list(rows))[0]
        height = marks.dot_rows_height(names, lanes * (0.075 if len(rows) > 3 else 0.12) + 0.05)
        found = sheet.row(line, height=height, left=left, gap=0.2, columns=columns)
        marks.dot_axes(found, names)
        for axes, title in zip(found, line, strict=True):
            draw(axes, [panels[title].get(name) for name in rows])
    return sheet.finish()


def _condition(rows: Rows, condition: str) -> pd.DataFrame:
    """Each group's scores in a condition, missing where it has none."""
    found = [group.conditions.get(condition, {}) if group else {} for group in rows]
    return pd.DataFrame(found, index=range(len(found))).reindex(columns=list(COLUMNS["vqa"]))


def _draw_accuracy(axes: Axes, rows: Rows) -> None:
    y, clean, blank = np.arange(len(rows), dtype=float), _condition(rows, "clean"), _condition(rows, "blank")
    marks.draw_dots(axes, y - 0.18, Scores.percent(clean, "accuracy"), Series("Parsed", *marks.LOOKS[0]))
    marks.draw_dots(axes, y + 0.18, Scores.percent(clean, "calibrated"), Series("Calibrated", *marks.LOOKS[1]))
    if blank["accuracy"].notna().any():
        marks.draw_dots(axes, y, Scores.percent(blank, "accuracy"), Series("Blank image, parsed", GREY, "x"))
    published = np.array([_published_accuracy(group) if group else np.nan for group in rows])
    if not np.isnan(published).all():
        look: dict[str, Any] = {"color": "black", "mfc": "none", "markersize": 4, "markeredgewidth": 0.6, "zorder": 4}
        axes.plot(published, y - 0.18, "D", label="Published, on other diagrams", **look)
    marks.draw_row_references(axes, pd.DataFrame({"chance": [group.chance if group else np.nan for group in rows]}), y)
    marks.dot_accuracy_axis(axes)


def _published_accuracy(group: Group) -> float:
    config = group.jobs[0].config
    return float(published_scores(config).get("clean", "nan")) if published_for(config).is_of(config) else np.nan


def _why_no_effect(group: Group) -> str:
    """Without a target the difference is 0 with a narrow interval, which would pass for a null result."""
    row = group.conditions["patched"]
    return NOT_APPLICABLE if pd.isna(row["drop"]) else "nothing was patched" if row["patched_ratio"] == 0 else ""


def _draw_effects(limits: tuple[float, float], axes: Axes, rows: Rows) -> None:
    remarks = [_why_no_effect(group) if group else "" for group in rows]
    for y, remark in enumerate(remarks):
        if remark:
            box = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
            place = axes.get_yaxis_transform()
            axes.text(0.5, y, remark, transform=place, ha="center", va="center", size=TICK - 1, color=GREY, bbox=box)
    rows = [None if remark else group for group, remark in zip(rows, remarks, strict=True)]
    lanes = 0.8 * marks.offsets(len(_EFFECTS))
    for (label, (condition, name)), lane, look in zip(_EFFECTS.items(), lanes, marks.LOOKS, strict=False):
        scores = Scores.percent(_condition(rows, condition), name)
        marks.draw_dots(axes, np.arange(len(rows)) + lane, scores, Series(label, *look))
    axes.axvline(0, color=GREY, linewidth=0.8, label="No effect")
    axes.set(xlim=limits, xlabel="Difference (points)")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
