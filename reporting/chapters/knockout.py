"""Attention knockout: what blocking the text's view of an image region costs."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..draw import marks, signed_map
from ..draw.sheet import AXIS_ROOM, Sheet, row_names
from ..draw.tables import Cells, tabulate
from ..exhibits import Chapter, Exhibit, Plot
from ..results.groups import Group, named_rows
from ..results.scores import Scores, floats, footnotes, in_order, labels, logit_decimals, span
from ..text import MISSING, number
from .captions import seeds_text

_SOURCES = {"question": "Question", "answer position": "Answer position", "all text": "All text"}
_ALL = "All"


def chapter(groups: Sequence[Group]) -> Chapter:
    """For each group: a map for each source, and a table."""
    return Chapter(
        name="knockout",
        title="Attention knockout",
        lead="Which text tokens read which part of the image, and in which blocks? Their attention to a region is "
        "blocked, to see how much evidence for the right choice is lost.",
        exhibits=[exhibit for group in groups if len(group.knockout) for exhibit in _exhibits(group)],
    )


def _exhibits(group: Group) -> Iterator[Exhibit]:
    rows = named_rows([group], "knockout")
    scored, about = _scored(rows), ""
    if len(scored):
        clean = floats(scored["clean_evidence"])
        ends = dict.fromkeys(number(end, logit_decimals(clean)) for end in (clean.min(), clean.max()))
        about = (
            " Evidence is the right choice's logit less the mean over choices, asked in one fixed order; without "
            f"knockout it is {' to '.join(ends)}, on {span(scored['images'])} images.{seeds_text(rows)}"
        )
        yield Plot(
            **group.naming("knockout-map", "Attention knockout by region and block"),
            caption="The drop in evidence when some text tokens cannot attend to a region over a window of blocks. "
            "A dot marks each cell whose paired 95% interval (in brackets, where there is room) excludes 0, "
            f"uncorrected for the number of cells.{about}",
            draw=partial(_draw, rows),
        )
    yield tabulate(
        _cells(rows, scored),
        **group.naming("knockout-table", "Attention knockout by region"),
        caption="The drop in evidence, in logits, over all blocks and over the window where it is furthest from 0. "
        f"A star marks a paired 95% interval that excludes 0, uncorrected for picking the window.{about}",
        data=rows,
    )


def _scored(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with a score and the name of their `window`, in order of depth and with the whole model last."""
    first, last = floats(rows["first_layer"]), floats(rows["last_layer"])
    whole = (first == np.nanmin(first, initial=np.inf)) & (last == np.nanmax(last, initial=0))
    names = [f"{a:.0f}" if a == b else f"{a:.0f}–{b:.0f}" for a, b in zip(first, last, strict=True)]
    named = rows.assign(window=np.where(whole, _ALL, names))
    return named.iloc[np.lexsort([last, first, whole])].dropna(subset="drop")


def _draw(rows: pd.DataFrame) -> Figure:
    sheet, scored = Sheet(), _scored(rows)
    regions = [region for region in in_order(rows["region"], ()) if region in set(scored["region"])]
    windows, drops = in_order(scored["window"], ()), floats(scored["drop"])
    names, left = row_names(regions)
    scale, height = signed_map.signed_scale(np.abs(drops).max() or 1), max(marks.dot_rows_height(names, 0.28), 0.8)
    top = sheet.top + 0.2
    for source in in_order(scored["source"], _SOURCES):
        title = f"Blocked from: {source}"
        [axes] = sheet.row([title], height=height, left=left + 0.15, right=signed_map.BAR_ROOM)
        cells = signed_map.cell_grid(scored[scored["source"] == source], regions, windows, "window")
        centres = signed_map.draw_map(
            sheet,
            axes,
            Scores.logits(cells, "drop"),
            scale,
            names=names,
            apart=len(windows) - (_ALL in windows),
            decimals=logit_decimals(drops),
        )
        sheet.label_x(axes, centres[::-1], windows[::-1])  # from the right, so that “All” keeps its name
        axes.set(xlabel="Language model blocks", ylabel="Region")
    tall = min(sheet.top - AXIS_ROOM - top, 2.5)
    signed_map.draw_bar(sheet, scale, "Drop (logits)", top=top, height=tall, clipped=False)
    subjects = zip(labels(rows["region"]), labels(rows["source"].where(rows["region"].isin(regions))), strict=True)
    return sheet.finish(footnotes(rows, "drop", [" from ".join(filter(None, parts)) for parts in subjects]))


def _cells(rows: pd.DataFrame, scored: pd.DataFrame) -> list[Cells]:
    drops = Scores.logits(scored, "drop")
    texts = drops.texts(logit_decimals(drops.value), signed=True)
    scored = scored.assign(text=[text + " *" * bool(x) for text, x in zip(texts, drops.excludes_zero, strict=True)])
    rank = {source: place for place, source in enumerate(in_order(rows["source"], _SOURCES))}
    ordered = rows.sort_values("source", key=lambda sources: sources.map(rank), kind="stable")
    lines: list[Cells] = []
    for _, own in ordered.groupby(["source", "region"], dropna=False, sort=False):
        found = scored[scored.index.isin(own.index)]
        whole, windows = found[found["window"] == _ALL], found[found["window"] != _ALL]
        largest = windows.iloc[np.argsort(-np.abs(floats(windows["drop"])), kind="stable")]
        lines.append(
            {
                "Blocked from": labels(own["source"], _SOURCES)[0],
                "Region": labels(own["region"])[0],
                "All blocks": next(iter(whole["text"]), MISSING),
                "Strongest window": next(iter(largest["text"]), MISSING),
                "Its blocks": next(iter(largest["window"]), MISSING),
                "Note": "; ".join(footnotes(own, "drop", [""] * len(own))),
            }
        )
    return lines
