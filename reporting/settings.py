"""Tell jobs apart by the settings in which they differ."""

import pandas as pd

from .results import is_incidental
from .style import MISSING

_IN_TITLE = ("job", "model", "aspect")
_WORDING = ("aspect.question", "aspect.labels")
_OWN_IMAGES = ("data.manifest", "data.question", "data.test_share")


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
        if texts[column].nunique() == 1:
            continue
        owners = [name for name in _owners(column) if name in texts]
        for _, values in texts.groupby(owners)[column] if owners else [(None, texts[column])]:
            if values.nunique() > 1:
                for index, value in zip(values.index, values, strict=True):
                    found[index].append(f"{column}={value}")

    names = list(zip(texts["model"], texts["aspect"], map(tuple, found), strict=True))
    return [
        name[2] if names.count(name) == 1 else (*name[2], f"job={job}")
        for name, job in zip(names, texts["job"], strict=True)
    ]


def _owners(column: str) -> list[str]:
    """The choices that bring this setting with them: that two aspects ask different questions is no news."""
    group, dot, _ = column.partition(".")
    if column in ("revision", "model.image_size"):
        return ["model", "model.checkpoint", "model.revision"]
    if column in _WORDING or column.startswith(("aspect.choices.", "aspect.aliases.")):
        return ["aspect", "diagram.nodes", "diagram.edges", "diagram.targets", "render.palette", *_OWN_IMAGES]
    if column in _OWN_IMAGES:
        return ["aspect"]
    if group == "probe" and column != "probe.name":
        return ["probe.name"]
    return [group] if dot and group in ("model", "aspect", "layout") else []


def _text(value: object) -> str:
    if value is None or value is pd.NA or (isinstance(value, float) and pd.isna(value)):
        return MISSING
    # pandas turns a column of integers into floats when some job lacks it.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
