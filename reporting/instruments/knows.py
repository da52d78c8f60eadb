"""Knows but does not say: the best text probe beside the model's own answers."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..exhibits import Chapter, Exhibit, Plot, Table
from ..panels import GREY
from ..results import Results
from ..style import MISSING
from . import marks
from .groups import Group, exhibit_name, jobs_of, pages
from .marks import Series
from .scores import Scores, percents, seeds_text, table_cells, whole_numbers
from .sheet import Sheet, row_names

_SERIES = {
    "probe": Series("Best text probe", *marks.LOOKS[0]),
    "answer": Series("Parsed answer", *marks.LOOKS[1]),
    "calibrated": Series("Calibrated answer", *marks.LOOKS[2]),
}
_GAPS = {"gap": "answer", "calibrated_gap": "calibrated"}


def chapter(results: Results, groups: dict[str, Group]) -> Chapter:
    """A dot plot for each model, and one table."""
    rows = results.pooled("knows")
    place = {name: number for number, name in enumerate(groups)}
    rows = rows.assign(settings=[", ".join(groups[name].settings) for name in rows["group"]])
    rows = rows.sort_values("group", key=lambda names: names.map(place))
    plots: list[Exhibit] = [
        Plot(
            name=exhibit_name(f"knows-plot{page}", str(model)),
            title=f"Text probe against the model's answers: {model}{which}",
            caption="Left: the best probe of the text tokens and the model's own answers, on the same images. "
            f"Right: the probe less each kind of answer, paired by image. Bars are 95% intervals.{seeds_text(own)}",
            jobs=jobs_of(own, groups),
            draw=partial(_draw, own),
        )
        for model, of_model in rows.groupby("model", sort=False)
        for page, which, own in pages(of_model, marks.MAX_ROWS)
    ]
    return Chapter(
        name="knows",
        title="Knows but does not say",
        lead="Can a probe read the answer from the text tokens more often than the model gives it?",
        exhibits=[*plots, _table(rows)],
    )


def _draw(rows: pd.DataFrame) -> Figure:
    sheet, y = Sheet(), np.arange(len(rows), dtype=float)
    names, left = row_names([f"{a}\n{s}".strip() for a, s in zip(rows["aspect"], rows["settings"], strict=True)])
    levels, gaps = sheet.row(["", ""], height=marks.dot_rows_height(names, 0.3), left=left, gap=0.35)
    marks.dot_axes([levels, gaps], names)
    lanes = dict(zip(_SERIES, 0.8 * marks.offsets(len(_SERIES)), strict=True))
    for name, series in _SERIES.items():
        marks.draw_dots(levels, y + lanes[name], Scores.percent(rows, name), series)
    marks.draw_row_references(levels, rows, y)
    marks.dot_accuracy_axis(levels)

    differences = {answer: Scores.percent(rows, gap) for gap, answer in _GAPS.items()}
    for answer, scores in differences.items():
        marks.draw_dots(gaps, y + lanes[answer], scores, _SERIES[answer])
    gaps.axvline(0, color=GREY, linewidth=0.8, label="No gap")
    gaps.set(xlim=marks.signed_limits(*differences.values()), xlabel="Probe − answer (points)")
    gaps.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    return sheet.finish()


def _table(rows: pd.DataFrame) -> Table:
    cells = {
        "Model": list(rows["model"]),
        "Aspect": list(rows["aspect"]),
        "Settings": list(rows["settings"]),
        "Probe (%)": Scores.percent(rows, "probe").texts(),
        "Layer": whole_numbers(rows["layer"]),
        "Token": [MISSING if pd.isna(token) else f"“{token}”" for token in rows["token"]],
        "Parsed (%)": Scores.percent(rows, "answer").texts(),
        "Probe − parsed": Scores.percent(rows, "gap").texts(signed=True),
        "Calibrated (%)": Scores.percent(rows, "calibrated").texts(),
        "Probe − calibrated": Scores.percent(rows, "calibrated_gap").texts(signed=True),
        "Chance (%)": percents(rows["chance"]),
        "Floor (%)": percents(rows["floor"]),
        "Images": whole_numbers(rows["images"]),
    }
    return Table(
        name="knows-table",
        title="Text probe against the model's answers",
        caption="The probe's layer and token are picked on one half of the images and scored on the other; those named "
        "are the best on all images, unless seeds disagree. Differences are paired, in points, and brackets are "
        f"95% intervals.{seeds_text(rows)}",
        cells=table_cells(cells),
        data=rows.reset_index(drop=True),
    )
