"""Stacked frames must be what plain pandas would give, and behave so."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from diagram_probe.pipeline.stages.probe import POSITIONS
from diagram_probe.reporting.results.stacking import stacked
from diagram_probe.reporting.results.tables import ID_COLUMNS


@pytest.fixture
def frames(tmp_path):
    """Ours and the plain one, from tables on both sides of a block's length."""
    rng, tables, plain = np.random.default_rng(0), [], []
    for number, (rows, tokens) in enumerate([(40_000, [None]), (0, [None]), (7, ["A"]), (20_000, ["A", "B", None])]):
        ids = {
            "job": f"j{number}",
            "model": "zmaa"[number],
            "aspect": "é",
            "layout": "fixed",
            "seed": number,
            "method": 2,
        }
        table = pd.DataFrame({"position": range(rows), "accuracy": rng.random(rows), "token": rng.choice(tokens, rows)})
        table = table.assign(component="vision", row=1, layer=3, subset=number, label_accuracy=0.5, absent_rate=np.nan)
        table = table.assign(paper_accuracy=0.25).astype({"token": "str", "row": "Int16"})
        table.to_parquet(file := tmp_path / f"{number}.parquet", index=False)
        tables.append((ids, file))
        plain.append(pd.read_parquet(file).assign(**ids))
    columns = [*ID_COLUMNS, *POSITIONS.columns]
    return stacked(POSITIONS, tables), pd.concat(plain, ignore_index=True).reindex(columns=columns)


def edited(frame):
    frame.loc[5, ["model", "component", "token", "layer", "seed"]] = "new", "new", "new", 7, 7
    return frame


@pytest.mark.parametrize(
    "use",
    [
        lambda f: f,
        lambda f: f.query("model < 'n' and token == 'A'"),
        lambda f: f.groupby(["model", "token"], dropna=False)[["accuracy"]].mean(),
        lambda f: f.merge(pd.DataFrame({"job": ["j2", "j9"], "size": [1, 2]})),
        lambda f: f.pivot(index="position", columns="job", values="accuracy"),
        edited,
    ],
)
def test_stacked_tables_equal_plain_pandas(frames, use):
    assert_frame_equal(*map(use, frames))
