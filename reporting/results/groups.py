"""Sorting jobs for display. Seeds are pooled into groups, and all else is kept apart and named."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from ..exhibits import Naming, exhibit_name
from ..text import ASPECTS, COMPONENTS, aspect_name, printable
from .frames import Frames
from .jobs import JobResults, Row, by_condition, has_own_images, records, split_jobs
from .settings import differing_settings, spelt, tags, unusual_probe, unusual_settings
from .tables import EARLIER_METHOD, NO_MODEL

NO_TAG, EARLIER_TAG = "(usual)", "earlier method"

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, kw_only=True, eq=False)
class Group:
    """Jobs that differ in their seed alone, lowest seed first, and their pooled frames."""

    jobs: list[JobResults]
    settings: tuple[str, ...]
    """The `name=value` settings that set it apart from the other groups."""
    unusual: tuple[str, ...]
    """Those of them that most groups do not share."""
    tag: str
    """The unusual settings in a few words."""
    frames: dict[str, pd.DataFrame]
    """Its rows of each pooled frame, and of `verdicts`. Each is an attribute too."""

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in vars(self).get("frames", ()):
            raise AttributeError(name)
        return self.frames[name]

    @property
    def id(self) -> str:
        return self.jobs[0].id

    @property
    def model(self) -> str:
        return printable(self.jobs[0].config["model"])

    @property
    def model_name(self) -> str:
        return "no model" if self.model == NO_MODEL else self.model

    @property
    def aspect(self) -> str:
        return str(self.jobs[0].config["aspect"])

    @property
    def setup(self) -> str:
        """The model and its settings: what the aspects of one figure or table have in common."""
        return dotted(self.model_name, self.tag)

    @property
    def title(self) -> str:
        return dotted(aspect_name(self.aspect), self.setup)

    def naming(self, kind: str, title: str) -> Naming:
        """For an exhibit of this group alone."""
        return Naming(name=exhibit_name(kind, self.id), title=f"{title}: {self.title}", jobs=job_ids([self]))

    @cached_property
    def conditions(self) -> dict[str, Row]:
        """The pooled rows of `vqa`, clean first."""
        return by_condition(self.vqa)

    @cached_property
    def findings(self) -> dict[str, Row]:
        """The rows of `verdicts` by component, in order of depth."""
        rows = {row["component"]: row for row in records(self.verdicts)}
        return {name: rows[name] for name in COMPONENTS if name in rows}

    @cached_property
    def chance(self) -> float:
        return float(np.fmax.reduce([job.chance for job in self.jobs]))

    @cached_property
    def floor(self) -> float:
        """The shortcut floor of its probes, which is never below chance."""
        return float(np.fmax.reduce([self.chance, *self.layers["floor"].dropna()]))

    def curve(self, component: str, baseline: str | None = None) -> pd.DataFrame:
        """A component's pooled rows in order of depth, from the probes or from a baseline."""
        return self._curves.get((component, baseline) if baseline else (component,), self._curves[()])

    @cached_property
    def _curves(self) -> dict[tuple[Hashable, ...], pd.DataFrame]:
        frames = (self.layers, ["component"]), (self.baselines, ["component", "baseline"])
        found = {key: rows for frame, keys in frames for key, rows in frame.sort_values("layer").groupby(keys)}
        return found | {(): self.layers.iloc[:0]}


def dotted(*parts: str) -> str:
    """The parts of a name, less the empty ones."""
    return " · ".join(filter(None, parts))


def gather(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Items by key, in order of appearance."""
    found: dict[Key, list[Item]] = {}
    for item in items:
        found.setdefault(key(item), []).append(item)
    return found


def by_setup(groups: Iterable[Group]) -> dict[str, list[Group]]:
    """The groups of each model and settings. They differ in aspect."""
    return dict(sorted(gather(groups, lambda group: group.setup).items(), key=lambda item: natural_order(item[0])))


def by_model(groups: Iterable[Group]) -> dict[str, dict[str, Group]]:
    """A panel's title for each model, and its groups by row name. Settings that all rows share go in the title."""
    panels = {}
    for model, own in gather(groups, lambda group: group.model).items():
        shared = len({group.tag for group in own}) == 1
        rows = {dotted(aspect_name(group.aspect), "" if shared else group.tag): group for group in own}
        panels[own[0].setup if shared else model] = rows
    return panels


def all_rows(panels: Iterable[dict[str, Group]]) -> dict[str, Group]:
    """The row names of any of these panels, each with one of its groups."""
    rows = {name: group for panel in panels for name, group in panel.items()}
    return dict(sorted(rows.items(), key=lambda item: (aspect_order(item[1].aspect), natural_order(item[0]))))


def by_seed(groups: Sequence[Group]) -> dict[str, list[JobResults]]:
    """The jobs of each setup and seed, for what cannot be pooled: each seed has its own layouts."""
    found: dict[str, list[JobResults]] = {}
    for setup, own in by_setup(groups).items():
        seeds = gather((job for group in own for job in group.jobs), lambda job: job.seed)
        found |= {dotted(setup, f"seed {seed}" * (len(seeds) > 1)): seeds[seed] for seed in sorted(seeds)}
    return found


def job_ids(groups: Iterable[Group]) -> tuple[str, ...]:
    return tuple(job.id for group in groups for job in group.jobs)


def named_rows(groups: Iterable[Group], frame: str) -> pd.DataFrame:
    """These groups' rows of a pooled frame for CSV, each with the settings that set its group apart."""
    found: pd.DataFrame = pd.concat(
        [group.frames[frame].assign(settings=", ".join(group.settings)) for group in groups]
    )
    first = ["model", "aspect", "layout", "method", "settings", "seeds"]
    return found[[*first, *found.columns.drop(first)]]


def aspect_order(aspect: str) -> tuple[int, str]:
    """The paper's order, then the user's own aspects."""
    return list(ASPECTS).index(aspect) if aspect in ASPECTS else len(ASPECTS), aspect


def split_groups(results: Frames) -> list[Group]:
    """The groups, by model, aspect and settings. Those without a model come last."""
    if results.jobs.empty:
        return []
    names = results.groups
    members = gather(sorted(split_jobs(results), key=lambda job: job.seed), lambda job: str(names[job.id]))
    frames = {name: results.pooled(name) for name, table in results.tables.items() if table.score} | {
        "verdicts": results.verdicts
    }
    rows = {name: frame.groupby("group").indices for name, frame in frames.items()}

    firsts = results.jobs[results.jobs["job"].isin(members)]
    unpooled = np.array(list(map(has_own_images, records(firsts))))  # seeds of a manifest share their images
    firsts = firsts.assign(seed=firsts["seed"].where(unpooled))
    groups: list[Group] = []
    numbered: list[tuple[str, ...]] = []
    # Apart, since it is no news that an audit has none of a model's settings, or that an earlier job lacks later ones.
    for (modelless, method), kind in firsts.groupby([firsts["model"] == NO_MODEL, "method"]):
        settings = differing_settings(kind)
        unusual = unusual_settings(settings)
        for name, own, rare, tag in zip(kind["job"], settings, unusual, tags(unusual, numbered), strict=True):
            if not modelless and (probe := unusual_probe(members[name][0].config.get("probe.name"))):
                own, rare = (found if probe in found else (probe, *found) for found in (own, rare))
                tag = tag if spelt([probe]) in tag.split(", ") else ", ".join(filter(None, [spelt([probe]), tag]))
            if method == EARLIER_METHOD:
                own, rare, tag = (EARLIER_TAG, *own), (EARLIER_TAG, *rare), ", ".join(filter(None, [EARLIER_TAG, tag]))
            pooled = {key: frame.take(np.asarray(rows[key].get(name, []), int)) for key, frame in frames.items()}
            groups.append(Group(jobs=members[name], settings=own, unusual=rare, tag=tag, frames=pooled))
    return sorted(groups, key=lambda g: (g.model == NO_MODEL, g.model, aspect_order(g.aspect), natural_order(g.tag)))


def natural_order(text: str) -> list[tuple[str, float]]:
    """So that per_class=25 comes before per_class=100."""
    return [(words, float(number or -1)) for words, number in re.findall(r"(\D*)(\d+(?:\.\d+)?)?", text)]
