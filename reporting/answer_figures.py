"""Figures of the model's answers: accuracy, what patching costs, and confusion matrices."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from . import marks
from .answers import INVALID, confusion, group_answers
from .drawing import colour_bar
from .exhibits import Plot
from .groups import Group, all_rows, by_model
from .marks import Series
from .panels import GREY, heat_scale
from .published import published_for, published_scores
from .results import COLUMNS
from .scores import Scores, seeds_text
from .sheet import AXIS_ROOM, MARGIN, TICK, WIDTH, Sheet, row_names, text_width
from .style import condition_name, printable

_COLUMNS = 4
_MAX_NAMED, _MAX_COUNTED = 40, 10  # classes whose names, and whose counts, have room in a confusion matrix
_EFFECTS = {
    "Clean − patched": ("patched", "drop"),
    "Control − patched": ("control", "excess_drop"),
    "Control − patched, calibrated": ("control", "calibrated_excess_drop"),
}

Rows = Sequence[Group | None]


def accuracy_figure(groups: Sequence[Group]) -> Iterator[Plot]:
    """Table 2 as a picture, with the models side by side."""
    if answered := [group for group in groups if {"clean", "blank"} & set(group.conditions)]:
        yield Plot(
            name="answer-accuracy",
            title="Answer accuracy by aspect",
            caption="Accuracy with 95% intervals. Parsed reads the model's own words; calibrated takes its likeliest "
            "choice after removing its favourites. A published figure is drawn only beside its own checkpoint. It was "
            "measured on other diagrams by a laxer rule, and is not a test target."
            + seeds_text(pd.concat(group.vqa for group in answered)),
            draw=partial(_draw_dot_plots, answered, _draw_accuracy, lanes=2),
        )


def effect_figure(groups: Sequence[Group]) -> Iterator[Plot]:
    """Table 3 as a picture, with the models side by side."""
    if patched := [group for group in groups if group.vqa["drop"].notna().any()]:
        effects = [Scores.percent(_condition(patched, condition), name) for condition, name in _EFFECTS.values()]
        yield Plot(
            name="patching-effects",
            title="What patching the probes' positions costs",
            caption="Paired differences in accuracy, with 95% intervals. Control − patched is above 0 when the "
            "positions that the probes found matter more than as many others. A row lacks what did not apply to it."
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


def _draw_effects(limits: tuple[float, float], axes: Axes, rows: Rows) -> None:
    lanes = 0.8 * marks.offsets(len(_EFFECTS))
    for (label, (condition, name)), lane, look in zip(_EFFECTS.items(), lanes, marks.LOOKS, strict=False):
        scores = Scores.percent(_condition(rows, condition), name)
        marks.draw_dots(axes, np.arange(len(rows)) + lane, scores, Series(label, *look))
    axes.axvline(0, color=GREY, linewidth=0.8, label="No effect")
    axes.set(xlim=limits, xlabel="Difference (points)")
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))


def confusion_figures(groups: Sequence[Group]) -> Iterator[Plot]:
    """Each group's parsed answers against the labels, in every condition."""
    for group in groups:
        if any(len(job.results.answers) for job in group.jobs):
            yield Plot(
                **group.naming("confusion", "Confusion matrices"),
                caption="How many images of each label got each parsed answer. Colour is the share of the row. An "
                f"invalid answer names no label, or several.{seeds_text(group.vqa)}",
                draw=partial(_draw_confusion, group),
            )


def _draw_confusion(group: Group) -> Figure:
    sheet, counts = Sheet(), confusion(group, group_answers(group))
    labels = [printable(label)[:24] for label in next(iter(counts.values())).index]
    named = slice(None, None, -(-len(labels) // _MAX_NAMED))
    room = max(text_width(label, TICK - 1) for label in [*labels, INVALID])
    columns = 1 if len(labels) > _MAX_COUNTED else 3 if len(labels) > 5 else max(4, len(counts))
    left = room + 0.3
    side = min((WIDTH - left - MARGIN - 0.15 * (columns - 1)) / columns, 0.3 * len(labels) + 0.9, 4.5)
    conditions = list(counts)
    for start in range(0, len(conditions), columns):
        line = conditions[start : start + columns]
        right = WIDTH - left - columns * side - 0.15 * (columns - 1)
        titles = [condition_name(name) for name in line]
        panels = sheet.row(
            titles, height=0.9 * side, left=left, right=right, gap=0.15, below=room + 0.3, columns=columns
        )
        for axes, condition in zip(panels, line, strict=True):
            table = counts[condition].to_numpy()
            shares = 100 * table / np.maximum(1, table.sum(1, keepdims=True))
            axes.imshow(heat_scale().to_rgba(shares), aspect="auto", interpolation="nearest")
            for (y, x), count in np.ndenumerate(table) if len(labels) <= _MAX_COUNTED else ():
                color = "white" if shares[y, x] > 72 else "black"
                axes.text(x, y, str(count or ""), size=TICK - 1.5, ha="center", va="center", color=color)
            places = list(range(len(labels)))[named]
            axes.set_xticks([*places, len(labels)], [*labels[named], INVALID], rotation=90, size=TICK - 1)
            axes.set_yticks(places, labels[named] if axes is panels[0] else [], size=TICK - 1)
            axes.set_xlabel("Answer", size=TICK)
        panels[0].set_ylabel("Label", size=TICK)
    colour_bar(sheet, heat_scale(), "Share of the label's images (%)", left=left, width=2.3)
    sheet.top += AXIS_ROOM - 0.08
    return sheet.finish()
