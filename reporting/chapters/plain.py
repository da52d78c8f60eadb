"""A chapter for each table that has none of its own, such as a new stage's."""

from collections.abc import Sequence

import pandas as pd

from ..draw.tables import as_rows, tabulate
from ..exhibits import Chapter, ShownTable
from ..results.groups import Group, named_rows
from ..results.scores import Scores, floats, logit_decimals
from ..results.tables import Table, own_columns
from ..text import MISSING, number, printable
from .captions import seeds_text


def chapter(table: Table, groups: Sequence[Group]) -> Chapter:
    """For each group: its rows, with seeds pooled if the table has a score."""
    found = ((group, _rows(table, group)) for group in groups)
    exhibits = [_shown(table, group, rows) for group, rows in found if len(rows)]
    return Chapter(name=f"table-{table.name}", title=_title(table), lead=table.about, exhibits=[*exhibits])


def _title(table: Table) -> str:
    return table.name.replace("_", " ").capitalize()


def _rows(table: Table, group: Group) -> pd.DataFrame:
    if table.score:
        return named_rows([group], table.name)
    frames = [job.results.frames[table.name] for job in group.jobs]
    return pd.concat(frame[["model", "aspect", "seed", *own_columns(frame)]] for frame in frames)


def _shown(table: Table, group: Group, rows: pd.DataFrame) -> ShownTable:
    names = [name for name in table.columns if not name.endswith(("ci_low", "ci_high"))]
    cells = {name: _texts(table, rows, name) for name in (names if table.score else ["seed", *names])}
    return tabulate(
        as_rows(cells),
        **group.naming(f"table-{table.name}", _title(table)),
        caption=f"Brackets are 95% intervals.{seeds_text(rows) if table.score else ''}",
        data=rows,
    )


def _texts(table: Table, rows: pd.DataFrame, name: str) -> list[str]:
    if name in table.keys or name in table.counts or rows[name].dtype.kind != "f":
        return [MISSING if pd.isna(value) else printable(value) for value in rows[name].convert_dtypes()]
    values, prefix = floats(rows[name]), "" if name == table.score and "ci_low" in rows else f"{name}_"
    if f"{prefix}ci_low" not in rows:
        return [number(value, logit_decimals(values)) for value in values]
    return Scores(values, floats(rows[f"{prefix}ci_low"]), floats(rows[f"{prefix}ci_high"])).texts(
        logit_decimals(values)
    )
