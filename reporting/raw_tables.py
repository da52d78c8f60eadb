"""Tables of what the model said, for export. The page has its own view of them."""

from collections.abc import Iterator, Sequence

import pandas as pd

from .answers import INVALID, confusion, group_answers
from .exhibits import Table
from .groups import Group
from .job import Row, records
from .style import condition_name, count_text
from .tables import Cells, tabulate

_MAX_TEXTS = 200


def raw_tables(groups: Sequence[Group]) -> Iterator[Table]:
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
