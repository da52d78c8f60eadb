"""Tell jobs apart by the settings in which they differ."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from ..text import MISSING, printable

MAX_TAG = 44
_OF_EVERY_STAGE = (
    *("job", "model", "revision", "dtype", "aspect", "layout", "seed", "method", "data", "diagram", "render"),
    *("prompt", "probe", "paper_measures", "audit"),
)
_IN_TITLE = ("job", "model", "aspect")
_USUAL_PROBES = ("linear", "paper", "ladder")  # the job's own probe is linear, and reads one position
_WORDING = ("aspect.question", "aspect.labels", "aspect.choices", "aspect.aliases")
_DRAWN = ("seed", "data.per_class", "data.layouts", "diagram", "render")
_OWN_IMAGES = ("data.manifest", "data.question", "data.test_share")
INCIDENTAL = (
    *("results_dir", "memory_gb", "device", "batch_size", "component", "stages", "dry_run", "download_only"),
    "objective",
    *("finished", "seconds", "versions", "wandb", "model.resources", "model.device_map"),
    *("baselines", "variant"),
)
"""Columns of `jobs` that do not change a job's numbers. Each entry also covers the dotted names below it."""


def setting_texts(jobs: pd.DataFrame) -> pd.DataFrame:
    """The `jobs` frame as text, so that lists and missing values can be compared and shown."""
    texts = [list(map(_text, row)) for row in jobs.to_numpy(object).tolist()]
    return pd.DataFrame(texts, jobs.index, jobs.columns, dtype=object)


def is_under(column: str, names: Iterable[str]) -> bool:
    """Whether a setting is one of these, or a dotted name below one."""
    return any(f"{column}.".startswith(f"{name}.") for name in names)


def is_of_one_stage(column: str) -> bool:
    """Whether a setting belongs to an instrument, and so changes no probe and no clean answer."""
    return not is_under(column, _OF_EVERY_STAGE)


def chosen_settings(jobs: pd.DataFrame) -> pd.DataFrame:
    """By job, as text: the settings that set it apart beyond its model and aspect. The rest are missing.

    A setting does not count where it merely follows from another choice, as a question does from its aspect. An
    instrument's counts only between jobs that nothing else tells apart.
    """
    texts = setting_texts(jobs).set_index("job")
    texts = texts.where(texts != MISSING, "null")
    differs = texts.columns[(texts != texts.iloc[0]).any()]
    varying = [name for name in differs if name not in _IN_TITLE and not is_incidental(name)]
    others = [name for name in varying if not is_of_one_stage(name)]
    found = texts[varying]
    for column in varying:
        given = _owners(column) if column in others else ["model", "aspect", *others]
        if owners := [name for name in given if name in differs]:
            found[column] = texts[column].where(texts.groupby(owners)[column].transform("nunique") > 1)
    return found.dropna(axis="columns", how="all")


def differing_settings(jobs: pd.DataFrame) -> list[tuple[str, ...]]:
    """Each job's `chosen_settings` as `name=value`, and its id if they do not tell it from every other."""
    chosen = chosen_settings(jobs)
    found = [assignments(row) for _, row in chosen.iterrows()]
    names = list(zip(jobs["model"], jobs["aspect"], found, strict=True))
    counts = Counter(names)
    return [
        name[2] if counts[name] == 1 else (*name[2], f"job={job}") for name, job in zip(names, jobs["job"], strict=True)
    ]


def assignments(row: pd.Series) -> tuple[str, ...]:
    """A row of `chosen_settings` as `name=value`."""
    return tuple(f"{name}={value}" for name, value in row.dropna().items())


def unusual_probe(name: object) -> str | None:
    """The setting, if a reader must be told of this probe even where every job has it."""
    return f"probe.name={name}" if isinstance(name, str) and name not in _USUAL_PROBES else None


def spelt(settings: Iterable[str]) -> str:
    """Settings, or only their names, as titles and tables write them."""
    short = (re.sub(r"^(data|diagram|render)\.|(?<=^probe)\.name\b", "", setting) for setting in settings)
    return printable(", ".join(short))


def unusual_settings(settings: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Each job's settings, less those that most jobs share."""
    counts = Counter(setting for own in settings for setting in own)
    return [tuple(setting for setting in own if 2 * counts[setting] <= len(settings)) for own in settings]


def tags(settings: list[tuple[str, ...]], numbered: list[tuple[str, ...]]) -> list[str]:
    """Settings in full if they are short, or else by their place in `numbered`, which they join."""
    numbered += sorted({own for own in settings if len(spelt(own)) > MAX_TAG} - set(numbered))
    return [f"settings {numbered.index(own) + 1}" if own in numbered else spelt(own) for own in settings]


def _owners(column: str) -> list[str]:
    """The choices that bring this setting with them: that two aspects ask different questions is no news."""
    group, dot, _ = column.partition(".")
    if column in ("revision", "model.image_size"):
        return ["model", "model.checkpoint", "model.revision"]
    if is_under(column, _WORDING):
        return ["aspect", "diagram.nodes", "diagram.edges", "diagram.targets", "render.palette", *_OWN_IMAGES]
    if column in _OWN_IMAGES:
        return ["aspect"]
    if is_under(column, _DRAWN):
        return ["data.manifest"]
    if group == "probe" and column != "probe.name":
        return ["probe.name"]
    return [group] if dot and group in ("model", "aspect", "layout") else []


def _text(value: object) -> str:
    if value is None or value is pd.NA or (isinstance(value, float) and pd.isna(value)):
        return MISSING
    # pandas turns a column of integers into floats when some job lacks it.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def is_incidental(column: str) -> bool:
    """Whether this column of `jobs` is to be ignored when telling jobs apart."""
    return is_under(column, INCIDENTAL)
