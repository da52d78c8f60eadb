"""Activation patching between counterfactual twins."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..draw import marks, signed_map
from ..draw.marks import Mark
from ..draw.panels import GREY, layer_ticks
from ..draw.sheet import AXIS_ROOM, Sheet, row_names
from ..draw.tables import Cells, tabulate
from ..exhibits import Chapter, Exhibit, Plot
from ..results.groups import Group, named_rows
from ..results.scores import Scores, floats, footnotes, in_order, labels, span, whole_numbers
from .captions import seeds_text

_PROJECTOR = -1  # its place among the language model's layers
_COLUMNS = 3
_SERIES = {"projector": Mark("Projector", *marks.LOOKS[1]), "language": Mark("Language model", *marks.LOOKS[0])}
_MEASURE = "Recovered (%)"
_DEPTH = "Language model layer"


def chapter(groups: Sequence[Group]) -> Chapter:
    """For each group: a map, curves and a table."""
    return Chapter(
        name="twins",
        title="Counterfactual twins",
        lead="Where does the model carry the one fact in which two diagrams differ? The states of a region are "
        "copied from one twin into the other, to see how far the answer follows.",
        exhibits=[exhibit for group in groups if len(group.twins) for exhibit in _exhibits(group)],
    )


def _exhibits(group: Group) -> Iterator[Exhibit]:
    rows = named_rows([group], "twins")
    counts = _counts(rows) + seeds_text(rows)
    if rows["recovered"].notna().any():
        yield Plot(
            **group.naming("twins-map", "Twin patching by region and layer"),
            caption="The share of the twins' logit difference that is recovered by patching one region, at the "
            f"projector (Proj.) or at one layer: 0% is no effect, and 100% is the twin's own answer. A dot marks "
            f"each cell whose 95% interval excludes 0, uncorrected for the number of cells.{counts}",
            draw=partial(_draw_map, rows),
        )
        yield Plot(
            **group.naming("twins-curves", "Twin patching with intervals"),
            caption="The share of the twins' logit difference that is recovered by patching each region, with 95% "
            f"intervals. It may lie outside 0–100%.{counts}",
            draw=partial(_draw_curves, rows),
        )
    yield tabulate(
        _cells(rows),
        **group.naming("twins-table", "Twin patching by region"),
        caption="The share of the logit difference recovered at the projector, and at the language layer where it "
        f"is furthest from 0, with 95% intervals.{counts}",
        data=rows,
    )


def _counts(rows: pd.DataFrame) -> str:
    counted = rows.dropna(subset="recovered")  # an N/A region has no pairs, which says nothing of the others
    if counted.empty:
        return ""
    known = counted["reversed"].dropna()
    wrong_way = f" ({span(known)} of them move its answer the wrong way)" if len(known) else ""
    return (
        f" Pairs scored: {span(counted['pairs'])}."
        f" Pairs left out because the model does not rightly tell the twins apart: {span(counted['undecided'])}"
        f"{wrong_way}."
    )


def _scored(rows: pd.DataFrame) -> pd.DataFrame:
    scored = rows.dropna(subset="recovered")
    depth = np.where(scored["site"] == "projector", _PROJECTOR, floats(scored["layer"]))
    return scored.assign(depth=depth.astype(int)).sort_values("depth", kind="stable")


def _regions(rows: pd.DataFrame) -> list[str]:
    """Those with a score, as they first appear."""
    scored = set(rows.dropna(subset="recovered")["region"])
    return [region for region in in_order(rows["region"], ()) if region in scored]


def _notes(rows: pd.DataFrame) -> list[str]:
    scored = rows["region"].isin(_regions(rows))
    parts = zip(labels(rows["region"]), labels(rows["site"].where(scored)), strict=True)
    return footnotes(rows, "recovered", [", ".join(filter(None, names)) for names in parts])


def _draw_map(rows: pd.DataFrame) -> Figure:
    sheet, scored, regions = Sheet(), _scored(rows), _regions(rows)
    depths = sorted(set(scored["depth"]))
    scores = Scores.percent(signed_map.cell_grid(scored, regions, depths, "depth"), "recovered")
    names, left = row_names(regions)
    height, scale = max(marks.dot_rows_height(names, 0.27), 1.1), signed_map.signed_scale(100)
    [axes] = sheet.row([""], height=height, left=left + 0.15, right=signed_map.BAR_ROOM)
    centres = signed_map.draw_map(sheet, axes, scores, scale, names=names, apart=int(_PROJECTOR in depths), decimals=0)
    layers = [depth for depth in depths if depth != _PROJECTOR]
    named = [_PROJECTOR, *(layers if len(layers) <= 16 else layer_ticks(layers))]
    ticks = {x: "Proj." if d == _PROJECTOR else str(d) for x, d in zip(centres, depths, strict=True) if d in named}
    sheet.label_x(axes, list(ticks), list(ticks.values()))
    axes.set(xlabel=_DEPTH, ylabel="Patched region")
    clipped = bool(np.nanmax(np.abs(scores.value)) > 100.5)
    signed_map.draw_bar(sheet, scale, _MEASURE, top=sheet.top - AXIS_ROOM - height, height=height, clipped=clipped)
    return sheet.finish(_notes(rows))


def _draw_curves(rows: pd.DataFrame) -> Figure:
    sheet, scored, regions = Sheet(), _scored(rows), _regions(rows)
    layers = scored["depth"][scored["site"] != "projector"]
    projector = -max(1, 0.17 * max(layers, default=0))
    before = (projector, "Proj.") if len(layers) < len(scored) else None
    limits = marks.signed_limits(Scores.percent(scored, "recovered"), reach=100)
    for start in range(0, len(regions), _COLUMNS):
        shown = regions[start : start + _COLUMNS]
        panels = sheet.row(shown, height=1.15, left=0.62, columns=min(len(regions), _COLUMNS))
        for axes, region in zip(panels, shown, strict=True):
            for site, series in _SERIES.items():
                if len(own := scored[(scored["region"] == region) & (scored["site"] == site)]):
                    x = np.array([projector]) if site == "projector" else floats(own["depth"])
                    marks.draw_band(axes, x, Scores.percent(own, "recovered"), series)
            marks.signed_axis(axes, limits, "No effect")
            axes.axhline(100, color=GREY, linewidth=0.8, linestyle="--", label="The twin's answer")
            marks.layer_axis(sheet, axes, layers, before=before)
            axes.tick_params(labelleft=axes is panels[0])
            axes.set_xlabel(_DEPTH)
        panels[0].set_ylabel(_MEASURE)
    return sheet.finish(_notes(rows))


def _cells(rows: pd.DataFrame) -> list[Cells]:
    lines: list[Cells] = []
    for _, own in rows.groupby("region", dropna=False, sort=False):
        scored = _scored(own)
        projector, language = scored[scored["site"] == "projector"], scored[scored["site"] != "projector"]
        largest = language.iloc[np.argsort(-np.abs(floats(language["recovered"])), kind="stable")[:1]]
        # A site without a score becomes one empty row.
        projector, largest = (part.reset_index(drop=True).reindex([0]) for part in (projector, largest))
        counted = scored if len(scored) else own
        lines.append(
            {
                "Region": labels(own["region"])[0],
                "Projector (%)": Scores.percent(projector, "recovered").texts()[0],
                "Language model (%)": Scores.percent(largest, "recovered").texts()[0],
                "At layer": whole_numbers(largest["layer"])[0],
                "Pairs": span(counted["pairs"]),
                "Undecided": span(counted["undecided"]),
                "Of those, reversed": span(scored["reversed"]),
                "Note": "; ".join(footnotes(own, "recovered", labels(own["site"]) if len(scored) else [""] * len(own))),
            }
        )
    return lines
