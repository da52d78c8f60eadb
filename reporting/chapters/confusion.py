"""What the model said, as confusion matrices and tables for export. The page has its own view of them."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..draw.panels import heat_scale
from ..draw.sheet import AXIS_ROOM, MARGIN, TICK, WIDTH, Sheet, colour_bar, text_width
from ..draw.tables import Cells, tabulate
from ..exhibits import Plot, ShownTable
from ..results.answers import INVALID, confusion, group_answers
from ..results.groups import Group
from ..results.jobs import Row, records
from ..text import condition_name, count_text, printable
from .captions import seeds_text

_MAX_NAMED, _MAX_COUNTED = 40, 10  # classes whose names, and whose counts, have room in a confusion matrix
_MAX_TEXTS = 200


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


def raw_tables(groups: Sequence[Group]) -> Iterator[ShownTable]:
    """Each group's answers and confusion counts."""
    for group in groups:
        if (answers := group_answers(group)).empty:
            continue
        counted = answers.fillna({"text": ""}).groupby(["condition", "text"], sort=False)
        texts = counted.agg(parsed=("parsed", "first"), images=("label", "size")).reset_index()
        kept = texts.nlargest(_MAX_TEXTS, "images").index
        place = texts["condition"].factorize()[0]
        texts = texts.assign(place=place).loc[kept].sort_values(["place", "images"], ascending=[True, False])
        yield tabulate(
            [_text_row(row) for row in records(texts)],
            data=answers.assign(model=group.model, aspect=group.aspect, settings=", ".join(group.settings)),
            **group.naming("raw-answers", "What the model said"),
            caption=f"The {len(texts):,} commonest of {counted.ngroups:,} different answers, by condition."
            if len(texts) < counted.ngroups
            else "Every different answer, by condition.",
        )
        cells: list[Row] = [
            {"condition": condition, "label": label, "answer": answer, "images": count}
            for condition, table in confusion(group, answers).items()
            for label, counts in zip(table.index, table.to_numpy().tolist(), strict=True)
            for answer, count in zip(table.columns, counts, strict=True)
            if count
        ]
        yield tabulate(
            [
                {
                    "Condition": condition_name(row["condition"]),
                    "Label": row["label"],
                    "Answer": row["answer"],
                    "Images": count_text(row["images"]),
                }
                for row in cells
            ],
            data=pd.DataFrame(cells),
            **group.naming("confusion-counts", "Confusion counts"),
            caption="How many images of each label got each parsed answer. Pairs that never occur are left out.",
        )


def _text_row(row: Row) -> Cells:
    return {
        "Condition": condition_name(row["condition"]),
        "Answer": f"“{row['text']}”",
        "Parsed as": INVALID if pd.isna(row["parsed"]) else row["parsed"],
        "Images": count_text(row["images"]),
    }
