"""Probes and answers against a swept setting: one in which groups of a model and aspect differ, and in nothing else."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..draw import marks
from ..draw.marks import Mark
from ..draw.panels import SMALL
from ..draw.sheet import AXIS_ROOM, LINE, Sheet, row_names, wrap
from ..draw.tables import Cells, as_rows, tabulate
from ..exhibits import Chapter, Exhibit, Plot, exhibit_name, pages
from ..results.groups import Group, dotted, gather, job_ids, named_rows, natural_order
from ..results.scores import Floats, Scores, floats, footnotes, in_order, percents
from ..results.settings import assignments, chosen_settings, is_of_one_stage, spelt
from ..text import COMPONENTS, aspect_name, reasons, score_columns
from .captions import earlier_text, seeds_text

_ANSWERS = {"accuracy": "Parsed answer", "calibrated": "Calibrated answer"}
_MEASURES = COMPONENTS | _ANSWERS
_LOG_RATIO = 15
"""From this ratio of the largest value to the smallest, the axis is logarithmic."""


@dataclass(frozen=True)
class SweptSetting:
    key: str
    groups: list[Group]
    points: pd.DataFrame
    """A row per `group`: its `value` of the key, that value's `place`, and the `line` of its other settings."""
    values: list[str]
    """In the order in which to show them."""

    @property
    def name(self) -> str:
        """The key, as tags write it."""
        return spelt([self.key])

    @property
    def title(self) -> str:
        """What its groups have in common, as far as their tags name it."""
        first = self.groups[0]
        shared = [setting for setting in first.settings if all(setting in group.settings for group in self.groups)]
        named = [setting for setting in shared if any(spelt([setting]) in group.tag for group in self.groups)]
        return dotted(aspect_name(first.aspect), first.model, spelt(named))

    @property
    def lines(self) -> list[str]:
        return sorted(set(self.points["line"]), key=natural_order)


def find_sweeps(groups: Sequence[Group]) -> Iterator[SweptSetting]:
    """The sweeps among some groups."""
    for own in gather(groups, lambda group: (group.model, group.aspect)).values():
        if len(own) < 2:
            continue
        jobs = pd.DataFrame([group.jobs[0].own_config for group in own])
        chosen = chosen_settings(jobs[[name for name in jobs if name != "seed" and not is_of_one_stage(str(name))]])
        for key in chosen.columns:
            if len(points := _points(chosen, key)):
                values, swept = _ordered(points["value"]), [group for group in own if group.id in set(points["group"])]
                yield SweptSetting(key, swept, points.assign(place=points["value"].map(values.index)), values)


def _points(chosen: pd.DataFrame, key: str) -> pd.DataFrame:
    chosen = chosen.dropna(subset=key)
    others = chosen.drop(columns=key)
    rest = pd.Series([assignments(row) for _, row in others.iterrows()], chosen.index).factorize()[0]
    swept = (chosen[key].groupby(rest).transform("nunique") > 1).to_numpy()
    values, others = chosen[key][swept], others[swept]
    varying = others[[name for name in others.columns if others[name].nunique(dropna=False) > 1]]
    # Groups that differ in something unseen, such as an aspect's code, cannot share a line.
    places = list(zip(rest[swept], values, strict=True))
    count = Counter(places)
    lines = [
        spelt([*assignments(row), *[f"job={group}"] * (count[place] > 1)])
        for (group, row), place in zip(varying.iterrows(), places, strict=True)
    ]
    return pd.DataFrame({"group": values.index, "value": values.to_numpy(), "line": lines})


def _ordered(values: pd.Series) -> list[str]:
    """Words first, in alphabetical order, then numbers by size."""
    distinct = pd.Series(sorted(set(values), key=natural_order))
    numbers = pd.to_numeric(distinct, errors="coerce")
    return list(distinct[numbers.sort_values(kind="stable", na_position="first").index])


def chapter(groups: Sequence[Group]) -> Chapter:
    """For each model, aspect and swept key: a figure and a table."""
    sweeps = find_sweeps([group for group in groups if group.findings or "clean" in group.conditions])
    return Chapter(
        name="swept",
        title="Swept settings",
        lead="How do the probes and the answers change with one setting, while the others stay as they are?",
        exhibits=[exhibit for sweep in sweeps for exhibit in _exhibits(sweep)],
    )


def _scores(groups: Sequence[Group]) -> pd.DataFrame:
    """A row per group and `measure`: a component's peak, or a kind of answer."""
    peaks, answers = named_rows(groups, "verdicts"), named_rows(groups, "vqa")
    clean = answers[answers["condition"] == "clean"]
    clean = clean.assign(floor=clean["group"].map(peaks.groupby("group")["floor"].max()))
    parts = [peaks.rename(columns={"component": "measure", "max_acc": "accuracy"})]
    for name in _ANSWERS:
        columns = dict(zip(score_columns("accuracy"), score_columns(name), strict=True))
        parts.append(clean.assign(measure=name, **{new: clean[old] for new, old in columns.items()}))
    kept = ["group", "measure", *score_columns("accuracy"), "peak_layer", "chance", "floor", "images", "seeds"]
    return pd.concat([part.reindex(columns=[*kept, "note"]).astype({"note": object}) for part in parts if len(part)])


def _exhibits(sweep: SweptSetting) -> Iterator[Exhibit]:
    points = pd.DataFrame({"line": sweep.lines}).merge(sweep.points.sort_values("place"), on="line")
    rows, first = points.merge(_scores(sweep.groups), on="group"), sweep.groups[0]
    subject = f"{sweep.key.replace('.', '-')}-{first.id}"
    about = "Each component's probe at its peak layer, and the model's own answers, with 95% intervals."
    for page, which, lines in pages(sweep.lines, len(marks.LOOKS)):
        shown = rows[rows["line"].isin(lines)]
        yield Plot(
            name=exhibit_name(f"swept-plot{page}", subject),
            title=f"Accuracy against {sweep.name}: {sweep.title}{which}",
            caption=about + earlier_text(group for group in sweep.groups if group.findings) + seeds_text(shown),
            jobs=job_ids(group for group in sweep.groups if group.id in set(shown["group"])),
            draw=partial(_draw, sweep, shown),
        )
    yield tabulate(
        _cells(sweep, rows),
        name=exhibit_name("swept-table", subject),
        title=f"Accuracy by {sweep.name}: {sweep.title}",
        caption=about + seeds_text(rows),
        jobs=job_ids(sweep.groups),
        data=rows.drop(columns="place").assign(model=first.model, aspect=first.aspect, key=sweep.key),
    )


def _draw(sweep: SweptSetting, rows: pd.DataFrame) -> Figure:
    sheet, measures = Sheet(), in_order(rows["measure"], _MEASURES)
    series = {line: Mark(line, *look) for line, look in zip(rows["line"].unique(), marks.LOOKS, strict=False)}
    numbers = pd.to_numeric(pd.Series(sweep.values), errors="coerce").to_numpy(float)
    bands = [[m for m in measures if m not in _ANSWERS], [m for m in measures if m in _ANSWERS]]
    for band in filter(None, bands):
        titles = [_ANSWERS.get(m) or f"{COMPONENTS.get(m, m)} probe" for m in band]
        columns = max(2, *map(len, bands))
        if np.isfinite(numbers).all():
            label = wrap(sweep.name + " (log scale)" * _is_wide(numbers), 5.7 / columns, SMALL)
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
            height = max(marks.dot_rows_height(names, 0.16 + 0.08 * len(series)), 0.075 * len(sweep.name))
            panels = sheet.row(titles, height=height, left=left + 0.15, columns=columns)
            marks.dot_axes(panels, names)
            panels[0].set_ylabel(sweep.name)
            for axes, measure in zip(panels, band, strict=True):
                _draw_dots(axes, rows[rows["measure"] == measure], series)
    subjects = zip(rows["measure"], rows["value"], rows["line"], strict=True)
    named = [f"{_MEASURES.get(m, m)}, {sweep.name}={value} {line}".strip() for m, value, line in subjects]
    return sheet.finish(footnotes(rows, "accuracy", named))


def _draw_curves(axes: Axes, rows: pd.DataFrame, series: dict[str, Mark], numbers: Floats) -> None:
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


def _number_axis(sheet: Sheet, axes: Axes, sweep: SweptSetting, numbers: Floats) -> None:
    first, last = numbers[0], numbers[-1]
    if _is_wide(numbers):
        spare = (last / first) ** 0.08
        axes.set(xscale="log", xlim=(first / spare, last * spare))
    else:
        spare = 0.08 * (last - first) or 1
        axes.set_xlim(first - spare, last + spare)
    sheet.label_x(axes, numbers, sweep.values)


def _draw_dots(axes: Axes, rows: pd.DataFrame, series: dict[str, Mark]) -> None:
    for (line, look), offset in zip(series.items(), marks.offsets(len(series)), strict=True):
        if len(own := rows[rows["line"] == line]):
            y = floats(own["place"])
            marks.draw_dots(axes, y + 0.7 * offset, Scores.percent(own, "accuracy"), look)
            marks.draw_row_references(axes, own, y + offset, height=1 / len(series))
    marks.dot_accuracy_axis(axes)


def _cells(sweep: SweptSetting, rows: pd.DataFrame) -> list[Cells]:
    points = rows.groupby("group", sort=False)[["value", "line", "chance", "floor"]].first()
    cells = {sweep.name: list(points["value"]), "Other settings": list(points["line"])}
    for measure in in_order(rows["measure"], _MEASURES):
        own = rows[rows["measure"] == measure].set_index("group").reindex(points.index)
        cells[f"{_MEASURES.get(measure, measure)} (%)"] = Scores.percent(own, "accuracy").texts()
    cells |= {"Chance (%)": percents(points["chance"]), "Floor (%)": percents(points["floor"])}
    return as_rows(cells | {"Note": [reasons(rows["note"][rows["group"] == group]) for group in points.index]})
