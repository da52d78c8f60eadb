"""The probe ladder: ever stronger probes, each beside its shuffled-label control."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...probing.stats.verdict import DECODABLE
from ..draw import marks
from ..draw.marks import Mark
from ..draw.panels import draw_absent
from ..draw.sheet import Sheet
from ..draw.tables import as_rows, tabulate
from ..exhibits import Chapter, Exhibit, Plot, ShownTable
from ..results.groups import Group, named_rows
from ..results.jobs import records
from ..results.pooling import verdicts
from ..results.scores import Scores, floats, footnotes, in_order, labels, whole_numbers
from ..text import COMPONENTS, NOT_APPLICABLE, percent, reasons, score_columns, verdict_text
from .captions import earlier_text, seeds_text

_RUNGS = {"linear": "Linear", "mlp": "MLP", "pooled": "Pooled", "attention": "Attention", "structural": "Structural"}
_SERIES = {False: Mark("Probe", *marks.LOOKS[0]), True: Mark("Shuffled-label control", marks.ORANGE, "s")}
_VERDICT_HEIGHT = 107
_PEAK = [
    *score_columns("max_acc"),
    "peak_layer",
    "verdict",
    "failed_test",
    "first_layer",
    "p_value",
    "chance",
    "floor",
    "images",
]


def chapter(groups: Sequence[Group]) -> Chapter:
    """For each group: the rungs' curves, the pooled rung's places and a table."""
    return Chapter(
        name="ladder",
        title="Probe ladder",
        lead="If no single patch gives the label linearly, is it non-linear, spread over patches, or not yet bound "
        "to the letters? Each rung is a stronger probe, trained on the same diagrams.",
        exhibits=[exhibit for group in groups if len(group.ladder) for exhibit in _exhibits(group)],
    )


def _exhibits(group: Group) -> Iterator[Exhibit]:
    rows = named_rows([group], "ladder").sort_values("layer", kind="stable")
    rows["shuffled"] = rows["shuffled"].isin([True])
    rungs, places = rows[rows["place"].isna()], rows[rows["place"].notna()]
    if rungs["max_acc"].notna().any():
        yield Plot(
            **group.naming("ladder-rungs", "Probe ladder"),
            caption="Each rung's accuracy at its best position or place, simplest on the left, with 95% intervals."
            + " The pooled and structural rungs are told where the target is, so they are confounded at best."
            * (not group.jobs[0].has_own_images and not group.jobs[0].is_earlier)
            + earlier_text([group])
            + seeds_text(rungs),
            draw=partial(_draw, rungs, "rung", _RUNGS),
        )
    if places["max_acc"].notna().any():
        yield Plot(
            **group.naming("ladder-places", "The pooled rung by place"),
            caption="The accuracy of a probe on the states pooled at one known place, with 95% intervals. "
            f"Only the rung as a whole has a verdict.{seeds_text(places)}",
            draw=partial(_draw, places, "place", {}),
        )
    yield _table(group, rows)


def _draw(rows: pd.DataFrame, key: str, names: dict[str, str]) -> Figure:
    sheet, columns = Sheet(), in_order(rows[key], names)
    scored = rows.dropna(subset="max_acc")
    for component in in_order(scored["component"], COMPONENTS):
        own = scored[scored["component"] == component]
        panels = sheet.row([names.get(name, name) for name in columns], height=1.3, left=0.68, gap=0.14)
        drawn: list[Axes] = []
        for axes, name in zip(panels, columns, strict=True):
            if (own[key] == name).any():
                _draw_panel(axes, own[own[key] == name])
                marks.layer_axis(sheet, axes, own["layer"])
                axes.tick_params(labelleft=not drawn)
                drawn.append(axes)
            else:
                about = rows[(rows[key] == name) & (rows["component"].fillna(component) == component)]
                draw_absent(axes, NOT_APPLICABLE if len(about) else "not run")
        drawn[0].set_ylabel(f"{COMPONENTS.get(component, component)}\nAccuracy (%)")
    subjects = zip(labels(rows[key], names), labels(rows["component"], COMPONENTS), strict=True)
    return sheet.finish(footnotes(rows, "max_acc", [", ".join(filter(None, parts)) for parts in subjects]))


def _draw_panel(axes: Axes, rows: pd.DataFrame) -> None:
    for shuffled, series in _SERIES.items():
        if len(own := rows[rows["shuffled"] == shuffled]):
            marks.draw_band(axes, floats(own["layer"]), Scores.percent(own, "max_acc"), series)
    marks.draw_references(axes, rows)
    if len(found := floats(rows["layer"][~rows["shuffled"] & rows["verdict"].isin([DECODABLE])])):
        axes.plot(found, np.full(len(found), _VERDICT_HEIGHT), "ks", markersize=2, label="Decodable layer")
    marks.accuracy_axis(axes, top=_VERDICT_HEIGHT + 4)
    axes.set_xlabel("Layer")


def _peaks(rows: pd.DataFrame) -> pd.DataFrame:
    """A row per component, rung and place: the probe's peak and verdict, and its control's."""
    found = []
    for _, own in rows.groupby(["component", "rung", "place"], dropna=False, sort=False):
        line = {
            name: own[name].iloc[0] for name in ("model", "aspect", "settings", "group", "component", "rung", "place")
        }
        for prefix, shuffled in (("", False), ("control_", True)):
            scored = own[own["shuffled"] == shuffled].dropna(subset="max_acc")
            peak = verdicts(scored).iloc[0] if len(scored) else pd.Series()
            line |= {f"{prefix}{name}": peak.get(name, np.nan) for name in _PEAK}
        found.append(line | {"seeds": own["seeds"].max(), "note": reasons(own["note"])})
    orders = {"component": in_order(rows["component"], COMPONENTS), "rung": in_order(rows["rung"], _RUNGS)}
    peaks = pd.DataFrame(found).drop(columns=["control_chance", "control_floor", "control_images"])
    component, rung = (peaks[name].map({x: n for n, x in enumerate(order)}) for name, order in orders.items())
    order = np.lexsort([floats(peaks["place"].notna()), floats(rung), floats(component)])
    return peaks.iloc[order].reset_index(drop=True)


def _table(group: Group, rows: pd.DataFrame) -> ShownTable:
    peaks = _peaks(rows)
    controls = peaks.filter(like="control_").rename(columns=lambda name: name.removeprefix("control_"))
    rungs = zip(labels(peaks["rung"], _RUNGS), labels(peaks["place"]), strict=True)
    cells: dict[str, list[str]] = {
        "Component": labels(peaks["component"], COMPONENTS),
        "Rung": [f"{rung}: {place}" if place else rung for rung, place in rungs],
        "Peak (%)": Scores.percent(peaks, "max_acc").texts(),
        "Peak layer": whole_numbers(peaks["peak_layer"]),
        "Decodable": [
            NOT_APPLICABLE if pd.isna(row["max_acc"]) else verdict_text(row, yes="from layer", no="no")
            for row in records(peaks.astype({"first_layer": "Int16"}))
        ],
        "Control (%)": Scores.percent(controls, "max_acc").texts(),
        "Control decodable": ["yes" * (found == DECODABLE) for found in labels(controls["verdict"])],
        "Note": list(peaks["note"]),
    }
    return tabulate(
        as_rows(cells),
        **group.naming("ladder-table", "Peaks of the probe ladder"),
        caption="Each rung and its shuffled-label control, each at its own best layer, with 95% intervals."
        + f" Chance is {percent(rows['chance'].max())} and the floor {percent(rows['floor'].max())}."
        * bool(rows["chance"].notna().any())
        + " Where a control is decodable too, a probe has shown only what it scores above that control."
        * bool(controls["verdict"].eq(DECODABLE).any())
        + " The places of the pooled rung have no verdict of their own." * bool(rows["place"].notna().any())
        + seeds_text(rows),
        data=peaks,
    )
