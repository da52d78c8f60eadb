"""Knows but does not say: the best text probe beside the model's own answers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...probing.stats.verdict import DECODABLE
from ..draw import marks
from ..draw.marks import Mark
from ..draw.panels import GREY
from ..draw.sheet import Sheet, row_names
from ..draw.tables import as_rows, tabulate
from ..exhibits import Chapter, Plot, ShownTable, exhibit_name, pages
from ..results.groups import Group, by_model, job_ids, named_rows
from ..results.scores import Scores, percents, whole_numbers
from ..text import MISSING, aspect_name
from .captions import earlier_text, seeds_text

_SERIES = {
    "probe": Mark("Best text probe", *marks.LOOKS[0]),
    "answer": Mark("Parsed answer", *marks.LOOKS[1]),
    "calibrated": Mark("Calibrated answer", *marks.LOOKS[2]),
}
_NO_KNOWLEDGE = "its layer is not decodable, so the gap is no sign of hidden knowledge"
_GAPS = {"gap": "answer", "calibrated_gap": "calibrated"}


def chapter(groups: Sequence[Group]) -> Chapter:
    """A dot plot for each model, and one table."""
    scored = [group for group in groups if len(group.knows)]
    return Chapter(
        name="knows",
        title="Knows but does not say",
        lead="Can a probe read the answer from the text tokens more often than the model gives it?",
        exhibits=[*_plots(scored), _table(scored)] if scored else [],
    )


def _plots(groups: Sequence[Group]) -> Iterator[Plot]:
    for title, panel in by_model(groups).items():
        for page, which, names in pages(list(panel), marks.MAX_ROWS):
            own = [panel[name] for name in names]
            rows = named_rows(own, "knows")
            yield Plot(
                name=exhibit_name(f"knows-plot{page}", title),
                title=f"Text probe against the model's answers: {title}{which}",
                caption="Left: the best probe of the text tokens and the model's own answers, on the same images. "
                "Right: the probe less each kind of answer, paired by image. Bars are 95% intervals."
                + f" Open marks belong to a probe that shows nothing: {_NO_KNOWLEDGE}." * bool(_unproven(rows).any())
                + earlier_text(own)
                + seeds_text(rows),
                jobs=job_ids(own),
                draw=partial(_draw, rows, names),
            )


def _unproven(rows: pd.DataFrame) -> np.ndarray:
    """A model that gives invalid answers falls short even of a guessing probe, as any does of a shortcut."""
    return np.asarray(~rows["verdict"].isin([DECODABLE]))


def _draw(rows: pd.DataFrame, names: Sequence[str]) -> Figure:
    sheet, y = Sheet(), np.arange(len(rows), dtype=float)
    names, left = row_names(names)
    levels, gaps = sheet.row(["", ""], height=marks.dot_rows_height(names, 0.3), left=left, gap=0.35)
    marks.dot_axes([levels, gaps], names)
    lanes = dict(zip(_SERIES, 0.8 * marks.offsets(len(_SERIES)), strict=True))
    for name, series in _SERIES.items():
        marks.draw_dots(levels, y + lanes[name], Scores.percent(rows, name), series)
    marks.draw_row_references(levels, rows, y)
    marks.dot_accuracy_axis(levels)

    differences = {answer: Scores.percent(rows, gap) for gap, answer in _GAPS.items()}
    unproven = _unproven(rows)
    for answer, scores in differences.items():
        marks.draw_dots(gaps, y + lanes[answer], scores, _SERIES[answer])
        hollow = replace(_SERIES[answer], label="").style
        gaps.plot(scores.value[unproven], y[unproven] + lanes[answer], mfc="white", mew=0.7, ls="none", **hollow)
    if unproven.any():
        gaps.plot([], [], "o", color=GREY, mfc="white", markersize=3.5, label="Probe not decodable")
    gaps.axvline(0, color=GREY, linewidth=0.8, label="No gap")
    gaps.set(xlim=marks.signed_limits(*differences.values()), xlabel="Probe − answer (points)")
    gaps.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    return sheet.finish()


def _table(groups: Sequence[Group]) -> ShownTable:
    rows = named_rows(groups, "knows")
    cells = {
        "Model": [group.model for group in groups],
        "Aspect": [aspect_name(group.aspect) for group in groups],
        "Settings": [group.tag for group in groups],
        "Probe (%)": Scores.percent(rows, "probe").texts(),
        "Decodable": [
            MISSING if pd.isna(found) else "yes" if found == DECODABLE else "no" for found in rows["verdict"]
        ],
        "Layer": whole_numbers(rows["layer"]),
        "Token": [MISSING if pd.isna(token) else f"“{token.strip()}”" for token in rows["token"]],
        "Parsed (%)": Scores.percent(rows, "answer").texts(),
        "Probe − parsed": Scores.percent(rows, "gap").texts(signed=True),
        "Calibrated (%)": Scores.percent(rows, "calibrated").texts(),
        "Probe − calibrated": Scores.percent(rows, "calibrated_gap").texts(signed=True),
        "Chance (%)": percents(rows["chance"]),
        "Floor (%)": percents(rows["floor"]),
        "Images": whole_numbers(rows["images"]),
    }
    return tabulate(
        as_rows(cells),
        name="knows-table",
        title="Text probe against the model's answers",
        caption="The probe's layer and token are picked on one half of the images and scored on the other; those named "
        "are the best on all images, unless seeds disagree. Differences are paired, in points, and brackets are "
        f"95% intervals. “No” for a probe means that {_NO_KNOWLEDGE}.{earlier_text(groups)}{seeds_text(rows)}",
        data=rows,
    )
