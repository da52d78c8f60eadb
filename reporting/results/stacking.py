"""Stacking the stored tables of many jobs into one frame.

A sweep has millions of positions, and most of their text is the same all through a file. Such a column is made of
views of one short block. It takes no memory and, unlike a categorical, is an ordinary `str` column to whoever uses it.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from .jobs import Row
from .tables import ID_COLUMNS, Table

_BLOCK = 1 << 14  # rows
_OFTEN_CONSTANT = ("baseline", "component", "token", "region")
_POSITION_NUMBERS = {
    **dict.fromkeys(("layer", "subset", "position"), "int64"),
    **dict.fromkeys(("accuracy", "label_accuracy", "absent_rate", "paper_accuracy"), "float64"),
}


def stacked(declared: Table, files: Sequence[tuple[Row, Path]]) -> pd.DataFrame:
    """A table's frame, from files that each come with their job's row of `jobs`."""
    sizes = [pq.read_metadata(file).num_rows for _, file in files]
    # Filled file by file, since joining them afterwards would hold everything twice.
    numbers = _POSITION_NUMBERS if declared.name.endswith("positions") else {}
    columns: dict[str, Any] = {column: np.empty(sum(sizes), kind) for column, kind in numbers.items()}
    others = []
    for (_, file), end in zip(files, accumulate(sizes), strict=True):
        table = _read(file)
        for column, values in columns.items():
            values[end - len(table) : end] = table[column].to_numpy() if column in table.column_names else np.nan
        others.append(
            table.drop_columns([column for column in table.column_names if column in columns]).to_pandas(
                use_threads=False
            )
        )
    rest = pd.concat(others, ignore_index=True)
    columns |= {column: rest.get(column, np.nan) for column in declared.columns if column not in columns}
    for column in ID_COLUMNS:
        ids = [job[column] for job, _ in files]
        is_number = column in ("seed", "method")
        columns[column] = np.repeat(ids, sizes) if is_number else pd.array(_repeated(ids, sizes), dtype="str")
    return pd.DataFrame({column: columns[column] for column in (*ID_COLUMNS, *declared.columns)}, copy=False)


def _read(file: Path) -> pa.Table:
    with pq.ParquetFile(file) as stored:
        table = stored.read(use_threads=False)
    for place, name in enumerate(table.column_names):
        if len(table) > _BLOCK and name in _OFTEN_CONSTANT and len(values := table[name].unique()) == 1:
            table = table.set_column(place, name, _repeated(values.to_pylist(), [len(table)]))
    return table


def _repeated(texts: Sequence[str | None], counts: Sequence[int]) -> pa.ChunkedArray:
    views = [
        _block(text, min(count, _BLOCK)).slice(0, count - start)
        for text, count in zip(texts, counts, strict=True)
        for start in range(0, count, _BLOCK)
    ]
    return pa.chunked_array(views, pa.large_string())


@lru_cache(64)
def _block(text: str | None, rows: int) -> pa.Array:
    return pa.repeat(pa.scalar(text, pa.large_string()), rows)
