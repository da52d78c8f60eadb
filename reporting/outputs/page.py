"""The HTML report: one page that needs no network."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from urllib.parse import quote

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from ...data_gen.style import NODE_REACH
from .. import text as style
from ..chapters.contents import all_chapters
from ..draw.saving import house_style, screen_svg
from ..draw.sheet import Sheet
from ..draw.tables import layout
from ..exhibits import Plot
from ..results.answers import INVALID, SCORES, answer_columns
from ..results.frames import Frames
from ..results.groups import NO_TAG, by_setup, split_groups
from ..results.tables import EARLIER_METHOD_NOTE
from .viewer import build_viewer, pack_json, rounding_steps

PIXELS_PER_INCH = 146


class Report:
    """The page and its summary figure, which share the pooling and the first plot."""

    def __init__(self, results: Frames) -> None:
        self._groups, self._steps = split_groups(results), rounding_steps(results)
        self._chapters = list(all_chapters(results, self._groups))
        self._draw_first: Callable[[], Figure] = lambda: Sheet().finish(["No results to draw."])
        for shown, place in ((c.exhibits, place) for c in self._chapters for place in range(len(c.exhibits))):
            if isinstance(plot := shown[place], Plot):
                self._draw_first = cache(plot.draw)
                shown[place] = replace(plot, draw=self._draw_first)
                break

    def summary_figure(self) -> Figure:
        """The first figure: the main picture or, if nothing was probed, that of the answers or audit."""
        with house_style():
            return self._draw_first()

    def page(self) -> str:
        """Self-contained HTML. It opens with the main picture, and the reader chooses a job for the rest."""
        groups, steps = self._groups, self._steps
        ordered = [group for own in by_setup(groups).values() for group in own]
        jobs = [(group, job) for group in ordered for job in group.jobs]
        page = _environment().get_template("report.html")
        return page.render(
            chapters=self._chapters,
            groups=groups,
            earlier=sum(job.is_earlier for _, job in jobs),
            numbers={job.id: number for number, (_, job) in enumerate(jobs)},
            choices=[
                {
                    "model": group.model_name,
                    "settings": group.tag or NO_TAG,
                    "aspect": style.aspect_name(group.aspect),
                    "seed": str(job.seed),
                }
                for group, job in jobs
            ],
            first=next((job.id for group, job in jobs if group.findings), jobs[0][1].id if jobs else None),
            viewers=[(group, job, viewer) for group, job in jobs if (viewer := build_viewer(job, steps))],
            steps=steps,
            answers=[
                (group, pack_json(answer_columns(group)))
                for group in groups
                if any(len(job.results.answers) for job in group.jobs)
            ],
        )


def _image(plot: Plot, *, packed: bool) -> dict[str, object]:
    """The attributes of an `img`, in which an SVG can run no script. Only a script can show a packed one."""
    svg, (width, height) = screen_svg(plot)
    source = {"data-svg": pack_json(svg)} if packed else {"src": f"data:image/svg+xml,{quote(svg, safe=' (),+/:;=')}"}
    return {"width": round(PIXELS_PER_INCH * width), "height": round(PIXELS_PER_INCH * height), **source}


def _split_interval(text: str) -> tuple[str, str]:
    """A score, and its interval if it ends in one."""
    found = re.fullmatch(r"([−+]?[\d.]+%?) (\[[−+\d., ]+\].*)", text)
    return (found[1], found[2]) if found else (text, "")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__.rpartition(".")[0]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(style=style, node_reach=NODE_REACH, scores=SCORES, invalid=INVALID)
    environment.globals.update(earlier_note=EARLIER_METHOD_NOTE)
    environment.filters.update(percent=style.percent, image=_image, layout=layout, split_interval=_split_interval)
    environment.tests.update(known=pd.notna, plot=lambda exhibit: isinstance(exhibit, Plot))
    return environment
