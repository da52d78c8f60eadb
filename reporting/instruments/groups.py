"""Naming the groups of pooled seeds, and the exhibits made of them."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from ..results import Results, is_incidental
from ..settings import differing_settings, setting_texts
from ..style import MISSING

NO_MODEL = "none"
_MAX_NAME = 90

_STIMULUS = ("diagram.nodes", "diagram.edges", "diagram.targets", "render.palette", "data.manifest", "data.question")
_LEADERS = {  # settings, with the dotted names below them, and the choices that bring them along
    ("aspect.labels", "aspect.question", "aspect.choices", "aspect.aliases"): ("aspect", *_STIMULUS),
    ("layout",): ("layout",),
    ("probe",): ("probe.name",),
    ("revision",): ("model", "model.checkpoint", "model.revision"),
    ("model.image_size",): ("model", "model.checkpoint"),
}


@dataclass(frozen=True)
class Group:
    """Jobs that differ in their seed alone."""

    id: str
    model: str
    aspect: str
    settings: tuple[str, ...]
    """The `name=value` settings that set it apart in the report."""
    jobs: tuple[str, ...]

    @property
    def title(self) -> str:
        return " · ".join([self.model, self.aspect, *self.settings])


def first_jobs(results: Results) -> pd.DataFrame:
    """The rows of `jobs` that stand for the groups which ran a model."""
    jobs = results.jobs
    return jobs[jobs["job"].isin(results.groups) & (jobs["model"] != NO_MODEL)].drop(columns="seed")


def named_groups(results: Results) -> dict[str, Group]:
    """The groups by id, in the order of `jobs`."""
    jobs = first_jobs(results)
    settings = differing_settings(chosen_settings(jobs))
    return {
        job: Group(job, model, aspect, own, tuple(results.groups.index[results.groups == job]))
        for job, model, aspect, own in zip(jobs["job"], jobs["model"], jobs["aspect"], settings, strict=True)
    }


def jobs_of(rows: pd.DataFrame, groups: dict[str, Group]) -> tuple[str, ...]:
    """The jobs behind some rows of a pooled frame."""
    return tuple(job for name in rows["group"].unique() for job in groups[name].jobs)


def split(pooled: pd.DataFrame, groups: dict[str, Group]) -> Iterator[tuple[Group, pd.DataFrame]]:
    """Each group that has rows in a pooled frame, with those rows."""
    rows = pooled.groupby("group").indices
    return ((group, pooled.iloc[rows[name]]) for name, group in groups.items() if name in rows)


def chosen_settings(jobs: pd.DataFrame) -> pd.DataFrame:
    """Job, model, aspect and the settings that vary, as text, less those that merely follow from another."""
    texts = setting_texts(jobs[[name for name in jobs.columns if not is_incidental(name)]]).replace(MISSING, "null")
    varying = [name for name in texts.columns if texts[name].nunique() > 1 and not _follows(texts, name)]
    return texts[list(dict.fromkeys(["job", "model", "aspect", *varying]))]


def _follows(texts: pd.DataFrame, column: str) -> bool:
    leaders = next((leaders for names, leaders in _LEADERS.items() if is_under(column, names)), ())
    known = [name for name in leaders if name in texts]
    if not known or column in known:
        return False
    choices = list(zip(*(texts[name] for name in known), strict=True))
    return len(set(zip(choices, texts[column], strict=True))) == len(set(choices))


def is_under(column: str, names: tuple[str, ...]) -> bool:
    """Whether a setting is one of these, or a dotted name below one."""
    return any(f"{column}.".startswith(f"{name}.") for name in names)


def exhibit_name(kind: str, subject: str) -> str:
    """A file name. Whatever had to be dropped from `subject` is replaced by a digest, so that names stay unique."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", subject.lower())[:_MAX_NAME].strip("-")
    if safe != subject:
        safe += f"-{hashlib.sha256(subject.encode()).hexdigest()[:8]}"
    return f"{kind}-{safe}"


def pages(rows: pd.DataFrame, size: int) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Rows in even shares of at most `size`, each with what to add to its exhibit's kind and to its title."""
    count = -(-len(rows) // size)
    for page in range(count):
        own = rows.iloc[page * len(rows) // count : (page + 1) * len(rows) // count]
        yield (f"{page + 1}", f" ({page + 1} of {count})", own) if count > 1 else ("", "", own)
