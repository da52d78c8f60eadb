"""Tell jobs apart by the settings in which they differ."""

import pandas as pd

from .results import is_incidental
from .style import MISSING

_IN_TITLE = ("job", "model", "aspect")


def setting_texts(jobs: pd.DataFrame) -> pd.DataFrame:
    """The `jobs` frame as text, so that lists and missing values can be compared and shown."""
    return jobs.astype(object).map(_text)


def differing_settings(jobs: pd.DataFrame) -> list[tuple[str, ...]]:
    """For each job, the `name=value` settings that set it apart beyond its model and aspect."""
    texts = setting_texts(jobs).reset_index(drop=True)
    found: list[list[str]] = [[] for _ in range(len(texts))]
    for column in texts.columns:
        if column in _IN_TITLE or is_incidental(column):
            continue
        owner = _owner(column)
        for _, values in texts.groupby(owner)[column] if owner in texts else [(None, texts[column])]:
            if values.nunique() > 1:
                for index, value in zip(values.index, values, strict=True):
                    found[index].append(f"{column}={value}")

    names = list(zip(texts["model"], texts["aspect"], map(tuple, found), strict=True))
    return [
        name[2] if names.count(name) == 1 else (*name[2], f"job={job}")
        for name, job in zip(names, texts["job"], strict=True)
    ]


def _owner(column: str) -> str | None:
    """The choice that brings this setting with it: that two aspects ask different questions is no news."""
    group, dot, _ = column.partition(".")
    if column == "revision":
        return "model"
    if group == "probe" and column != "probe.name":
        return "probe.name"
    return group if dot and group in ("model", "aspect", "layout") else None


def _text(value: object) -> str:
    if value is None or value is pd.NA or (isinstance(value, float) and pd.isna(value)):
        return MISSING
    # pandas turns a column of integers into floats when some job lacks it.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
