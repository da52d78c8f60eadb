"""The HTML report: one page that needs no network."""

from dataclasses import dataclass
from functools import cache

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ..data_gen.style import NODE_REACH
from . import style
from .answers import AnsweredImage, sample_answers
from .curves import Curve, curve, layer_ticks
from .job import Job, Row, records, split_jobs
from .maps import LayerMap, layer_map
from .results import Results
from .settings import setting_texts
from .viewer import Viewer, build_viewer


@dataclass(frozen=True)
class Section:
    """All that the page shows of one job."""

    title: str
    settings: tuple[str, ...]
    config: Row
    chance: float
    peaks: dict[str, Row]
    curves: dict[str, Curve]
    viewer: Viewer | None
    layer_maps: dict[str, LayerMap]
    conditions: dict[str, Row]
    answers: list[AnsweredImage]


def render_report(results: Results) -> str:
    """Return a self-contained HTML page: an overview of the jobs, then a section for each."""
    sections = [_section(job) for job in split_jobs(results)]
    return _environment().get_template("report.html").render(jobs=sections)


def _section(job: Job) -> Section:
    return Section(
        title=job.title,
        settings=job.settings,
        config=records(setting_texts(job.results.jobs))[0],
        chance=job.chance,
        peaks=job.peaks(),
        curves={name: line for name in style.COMPONENTS if (line := curve(job.layers(name)))},
        viewer=build_viewer(job),
        layer_maps={name: found for name in style.COMPONENTS if (found := layer_map(job, name))},
        conditions=job.conditions(),
        answers=sample_answers(job),
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__.rpartition(".")[0]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(style=style, interval=style.interval, layer_ticks=layer_ticks, node_reach=NODE_REACH)
    environment.filters.update(percent=style.percent, heat=style.heat, count_text=style.count_text)
    environment.tests.update(known=pd.notna)
    return environment
