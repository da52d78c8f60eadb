"""Probes and answers against a swept setting."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..exhibits import Chapter, Exhibit, Plot, Table
from ..maps import Floats
from ..panels import SMALL
from ..results import Results
from ..style import COMPONENTS
from . import marks
from .groups import Group, exhibit_name, first_jobs, jobs_of, pages
from .marks import Series
from .scores import Scores, floats, footnotes, in_order, percents, reasons, score_columns, seeds_text, table_cells
from .sheet import AXIS_ROOM, LINE, Sheet, row_names, wrap
from .sweeps import Sweep, find_sweeps

_ANSWERS = {"accuracy": "Parsed answer", "calibrated": "Calibrated answer"}
_MEASURES = COMPONENTS | _ANSWERS
_LOG_RATIO = 15
"""From this ratio of the largest value to the smallest, the axis is logarithmic."""


def chapter(results: Results, groups: dict[str, Group]) -> Chapter:
    """For each model, aspect and swept key: a figure and a table."""
    measured = pd.concat([results.layers["job"], results.vqa["job"][results.vqa["condition"] == "clean"]])
    jobs = first_jobs(results)
    sweeps = list(find_sweeps(jobs[jobs["job"].isin(results.groups[measured.unique()])]))
    scores = _scores(results) if sweeps else pd.DataFrame()
    return Chapter(
        name="swept",
        title="Swept settings",
        lead="How do the probes and the answers change with one setting, while the others stay as they are?",
        exhibits=[exhibit for sweep in sweeps for exhibit in _exhibits(sweep, scores, groups)],
    )


def _scores(results: Results) -> pd.DataFrame:
    """A row per group and `measure`: a component's peak, or a kind of answer."""
    peaks, answers = results.verdicts, results.pooled("vqa")
    clean = answers[answers["condition"] == "clean"]
    clean = clean.assign(floor=clean["group"].map(peaks.groupby("group")["floor"].max()))
    parts = [peaks.rename(columns={"component": "measure", "max_acc": "accuracy"})]
    for name in _ANSWERS:
        columns = dict(zip(score_columns("accuracy"), score_columns(name), strict=True))
        parts.append(clean.assign(measure=name, **{new: clean[old] for new, old in columns.items()}))
    kept = ["group", "measure", *score_columns("accuracy"), "peak_layer", "chance", "floor", "images", "seeds"]
    return pd.concat([part.reindex(columns=[*kept, "note"]).astype({"note": object}) for part in parts if len(part)])


def _exhibits(sweep: Sweep, scores: pd.DataFrame, groups: dict[str, Group]) -> Iterator[Exhibit]:
    points = sweep.points.assign(place=sweep.points["value"].map(sweep.values.index))
    lines = points[["line"]].drop_duplicates().sort_values("line", key=_natural_order)
    rows = lines.merge(points.sort_values("place"), on="line").merge(scores, on="group")
    members = [groups[name] for name in points["group"]]
    shared = [setting for setting in members[0].settings if all(setting in member.settings for member in members)]
    title = " · ".join([sweep.model, sweep.aspect, *shared])
    subject = f"{sweep.key.replace('.', '-')}-{members[0].id}"
    for page, which, own in pages(rows[["line"]].drop_duplicates(), len(marks.LOOKS)):
        shown = rows[rows["line"].isin(own["line"])]
        yield Plot(
            name=exhibit_name(f"swept-plot{page}", subject),
            title=f"Accuracy against {sweep.key}: {title}{which}",
            caption="Each component's probe at its peak layer, and the model's own answers, with 95% intervals. A "
            f"probe that answers “absent” is wrong, so an uninformed one can score below chance.{seeds_text(shown)}",
            jobs=jobs_of(shown, groups),
            draw=partial(_draw, sweep, shown),
        )
    yield Table(
        name=exhibit_name("swept-table", subject),
        title=f"Accuracy by {sweep.key}: {title}",
        caption="Each component's probe at its peak layer, and the model's own answers, with 95% intervals."
        + seeds_text(rows),
        jobs=jobs_of(rows, groups),
        cells=_cells(sweep, rows),
        data=rows.drop(columns="place").assign(model=sweep.model, aspect=sweep.aspect, key=sweep.key),
    )


def _natural_order(lines: pd.Series) -> pd.Series:
    """So that `per_class=20` comes before `per_class=100`."""
    return lines.str.replace(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(12), regex=True)


def _draw(sweep: Sweep, rows: pd.DataFrame) -> Figure:
    sheet, measures = Sheet(), in_order(rows["measure"], _MEASURES)
    series = {line: Series(line, *look) for line, look in zip(rows["line"].unique(), marks.LOOKS, strict=False)}
    numbers = pd.to_numeric(pd.Series(sweep.values), errors="coerce").to_numpy(float)
    bands = [[m for m in measures if m not in _ANSWERS], [m for m in measures if m in _ANSWERS]]
    for band in filter(None, bands):
        titles = [_ANSWERS.get(m) or f"{COMPONENTS.get(m, m)} probe" for m in band]
        columns = max(2, *map(len, bands))
        if np.isfinite(numbers).all():
            label = wrap(sweep.key + " (log scale)" * _is_wide(numbers), 5.7 / columns, SMALL)
            below = AXIS_ROOM + LINE * label.count("\n")
            panels = sheet.row(titles, height=1.5, columns=columns, below=below)
            panels[0].set_ylabel("Accuracy (%)")
            for axes, measure in zip(panels, band, strict=True):
                _draw_curves(axes, rows[rows["measure"] == measure], series, numbers)
                _number_axis(sheet, axes, sweep, numbers)
                axes.set_xlabel(label)
                axes.tick_params(labelleft=axes is panels[0])
        else:
            names, left = row_names(sweep.values)
            height = max(marks.dot_rows_height(names, 0.16 + 0.08 * len(series)), 0.075 * len(sweep.key))
            panels = sheet.row(titles, height=height, left=left + 0.15, columns=columns)
            marks.dot_axes(panels, names)
            panels[0].set_ylabel(sweep.key)
            for axes, measure in zip(panels, band, strict=True):
                _draw_dots(axes, rows[rows["measure"] == measure], series)
    subjects = zip(rows["measure"], rows["value"], rows["line"], strict=True)
    named = [f"{_MEASURES.get(m, m)}, {sweep.key}={value} {line}".strip() for m, value, line in subjects]
    return sheet.finish(footnotes(rows, "accuracy", named))


def _draw_curves(axes: Axes, rows: pd.DataFrame, series: dict[str, Series], numbers: Floats) -> None:
    levels = rows[["place", "chance", "floor"]].drop_duplicates().sort_values("place")
    alike = levels["place"].is_unique
    for (line, look), offset in zip(series.items(), marks.offsets(len(series)), strict=True):
        if len(own := rows[rows["line"] == line]):
            x = numbers[own["place"]]
            marks.draw_points(axes, x, Scores.percent(own, "accuracy"), look, shift=2 * len(series) * offset)
            if not alike:
                marks.draw_references(axes, own, x, color=look.color)
    if alike:
        marks.draw_references(axes, levels, numbers[levels["place"]])
    marks.accuracy_axis(axes)


def _is_wide(numbers: Floats) -> bool:
    return bool(numbers[0] > 0 and numbers[-1] / numbers[0] >= _LOG_RATIO)


def _number_axis(sheet: Sheet, axes: Axes, sweep: Sweep, numbers: Floats) -> None:
    first, last = numbers[0], numbers[-1]
    if _is_wide(numbers):
        spare = (last / first) ** 0.08
        axes.set(xscale="log", xlim=(first / spare, last * spare))
    else:
        spare = 0.08 * (last - first) or 1
        axes.set_xlim(first - spare, last + spare)
    sheet.label_x(axes, numbers, sweep.values)


def _draw_dots(axes: Axes, rows: pd.DataFrame, series: dict[str, Series]) -> None:
    for (line, look), offset in zip(series.items(), marks.offsets(len(series)), strict=True):
        if len(own := rows[rows["line"] == line]):
            y = floats(own["place"])
            marks.draw_dots(axes, y + 0.7 * offset, Scores.percent(own, "accuracy"), look)
            marks.draw_row_references(axes, own, y + offset, height=1 / len(series))
    marks.dot_accuracy_axis(axes)


def _cells(sweep: Sweep, rows: pd.DataFrame) -> pd.DataFrame:
    points = rows.groupby("group", sort=False)[["value", "line", "chance", "floor"]].first()
    cells = {sweep.key: list(points["value"]), "Other settings": list(points["line"])}
    for measure in in_order(rows["measure"], _MEASURES):
        own = rows[rows["measure"] == measure].set_index("group").reindex(points.index)
        cells[f"{_MEASURES.get(measure, measure)} (%)"] = Scores.percent(own, "accuracy").texts()
    cells |= {"Chance (%)": percents(points["chance"]), "Floor (%)": percents(points["floor"])}
    return table_cells(cells | {"Note": [reasons(rows[rows["group"] == group]) for group in points.index]})
