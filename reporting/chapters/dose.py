"""The dose-response curve of mean patching."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..draw import marks
from ..draw.marks import Mark
from ..draw.sheet import Sheet
from ..draw.tables import Cells, as_rows, tabulate
from ..exhibits import Chapter, Exhibit, Plot
from ..results.groups import Group, named_rows
from ..results.scores import Scores, floats, footnotes, labels, logit_decimals, span, whole_numbers
from .captions import seeds_text

_SERIES = {"patched": Mark("Top positions", *marks.LOOKS[1]), "control": Mark("Matched controls", *marks.LOOKS[0])}
_DIFFERENCE = Mark("Control − patched", "black", "D")


@dataclass(frozen=True)
class _Measure:
    name: str
    excess: str
    title: str
    in_logits: bool = False

    @property
    def scores(self) -> Callable[[pd.DataFrame, str], Scores]:
        return Scores.logits if self.in_logits else Scores.percent


_MEASURES = (
    _Measure("accuracy", "excess_drop", "Parsed answer"),
    _Measure("calibrated", "calibrated_excess_drop", "Calibrated answer"),
    _Measure("evidence", "evidence_excess_drop", "Evidence", in_logits=True),
)


def chapter(groups: Sequence[Group]) -> Chapter:
    """For each group: curves and a table."""
    return Chapter(
        name="dose",
        title="Dose-response",
        lead="How many of the positions that the probes rank highest must be replaced by the mean before the answer "
        "suffers, compared with as many other positions?",
        exhibits=[exhibit for group in groups if len(group.dose) for exhibit in _exhibits(group)],
    )


def _exhibits(group: Group) -> Iterator[Exhibit]:
    rows = named_rows([group], "dose").sort_values("k", kind="stable")
    scored = rows.dropna(subset="accuracy")
    about = (
        " k = 0 is the clean run. Evidence is the right choice's logit less the mean over choices, whose order rotates."
    )
    about += f" {span(scored['images'])} images.{seeds_text(rows)}" if len(scored) else ""
    if len(scored):
        yield Plot(
            **group.naming("dose-curves", "Dose-response of mean patching"),
            caption="Above: the answers with the top k positions, or k matched controls, replaced by the mean. "
            f"Below: their difference, paired by image. Bars are 95% intervals.{about}",
            draw=partial(_draw, rows),
        )
    yield tabulate(
        _cells(rows),
        **group.naming("dose-table", "Answers by number of patched positions"),
        caption=f"Brackets are 95% intervals, and differences are paired by image.{about}",
        data=rows,
    )


def _draw(rows: pd.DataFrame) -> Figure:
    sheet, scored = Sheet(), rows.dropna(subset="accuracy")
    conditions = {name: own for name in _SERIES if len(own := scored[scored["condition"] == name])}
    levels = sheet.row([measure.title for measure in _MEASURES], height=1.5, left=0.6, gap=0.68)
    for axes, measure in zip(levels, _MEASURES, strict=True):
        for (name, own), shift in zip(conditions.items(), 4 * marks.offsets(len(conditions)), strict=True):
            marks.draw_points(axes, floats(own["k"]), measure.scores(own, measure.name), _SERIES[name], shift=shift)
        if measure.in_logits:
            marks.signed_axis(axes, marks.signed_limits(measure.scores(scored, measure.name)), "No evidence or effect")
        else:
            marks.accuracy_axis(axes)
            marks.draw_references(axes, scored)
        axes.set_ylabel("Evidence (logits)" if measure.in_logits else "Accuracy (%)")

    differences = []
    if (controls := conditions.get("control")) is not None and controls["excess_drop"].notna().any():
        differences = sheet.row([""] * len(_MEASURES), height=1.3, left=0.6, gap=0.68)
        in_points = [m.scores(controls, m.excess) for m in _MEASURES if not m.in_logits]
        for axes, measure in zip(differences, _MEASURES, strict=True):
            scores = measure.scores(controls, measure.excess)
            marks.draw_points(axes, floats(controls["k"]), scores, _DIFFERENCE)
            marks.signed_axis(axes, marks.signed_limits(*([scores] if measure.in_logits else in_points)))
            axes.set_ylabel(f"Difference ({'logits' if measure.in_logits else 'points'})")

    doses = np.unique(floats(scored["k"]))
    for axes in (*levels, *differences):
        axes.set_xscale("symlog", base=2, linthresh=1, linscale=0.75)
        axes.set(xlim=(-0.35, 1.4 * max(doses[-1], 1)), xlabel="Patched positions k (log scale)")
        sheet.label_x(axes, doses, [f"{k:.0f}" for k in doses])
    subjects = zip(labels(rows["condition"]), whole_numbers(rows["k"]), strict=True)
    return sheet.finish(footnotes(rows, "accuracy", [f"{condition}, k = {k}" for condition, k in subjects]))


def _cells(rows: pd.DataFrame) -> list[Cells]:
    if rows["accuracy"].isna().all():
        return as_rows({"Note": footnotes(rows, "accuracy", [""] * len(rows))})
    doses = rows["k"].dropna().drop_duplicates()
    patched, control = (rows[rows["condition"] == name].set_index("k").reindex(doses) for name in _SERIES)
    at_dose = [rows[rows["k"].fillna(k) == k] for k in doses]
    notes = ["; ".join(footnotes(own, "accuracy", labels(own["condition"]))) for own in at_dose]
    lines = []
    for measure in _MEASURES:
        decimals = logit_decimals(floats(rows[measure.name])) if measure.in_logits else 1
        columns = {
            "Measure": [f"{measure.title} ({'logits' if measure.in_logits else '%'})"] * len(doses),
            "k": whole_numbers(doses),
            "Patched": measure.scores(patched, measure.name).texts(decimals),
            "Control": measure.scores(control, measure.name).texts(decimals),
            "Control − patched": measure.scores(control, measure.excess).texts(decimals, signed=True),
            "Note": notes,
        }
        lines += as_rows(columns)
    return lines
