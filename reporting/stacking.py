"""Stacking the stored tables of many jobs into one frame.

A sweep has millions of positions, and most of their text is the same all through a file. Such a column is made of
views of one short block. It takes no memory and, unlike a categorical, is an ordinary `str` column to whoever uses it.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from .job import Row
from .results import COLUMNS, ID_COLUMNS

_BLOCK = 1 << 14  # rows
_OFTEN_CONSTANT = ("baseline", "component", "token", "region")


def read_table(file: Path) -> pd.DataFrame:
    """What `pandas.read_parquet` gives."""
    with pq.ParquetFile(file) as stored:
        table = stored.read(use_threads=False)
    for place, name in enumerate(table.column_names):
        if len(table) > _BLOCK and name in _OFTEN_CONSTANT and len(values := table[name].unique()) == 1:
            table = table.set_column(place, name, _repeated(values.to_pylist(), [len(table)]))
    frame: pd.DataFrame = table.to_pandas(use_threads=False)
    return frame


def stacked(name: str, tables: Sequence[tuple[Row, pd.DataFrame]]) -> pd.DataFrame:
    """The frame of this name, from tables that each come with their job's row of `jobs`."""
    frame = pd.concat([table for _, table in tables], ignore_index=True).reindex(columns=list(COLUMNS[name]))
    sizes = [len(table) for _, table in tables]
    for place, column in enumerate(ID_COLUMNS):
        values = [job[column] for job, _ in tables]
        spread = np.repeat(values, sizes) if column == "seed" else pd.array(_repeated(values, sizes), dtype="str")
        frame.insert(place, column, pd.Series(spread, copy=False))
    return frame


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
