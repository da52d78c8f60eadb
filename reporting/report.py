"""The HTML report: one page that needs no network."""

import re
from functools import cache
from urllib.parse import quote

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ..data_gen.style import NODE_REACH
from . import style
from .answers import INVALID, SCORES, answer_columns
from .chapters import all_chapters
from .exhibits import Plot
from .groups import by_setup, split_groups
from .rendering import screen_svg
from .results import Results
from .tables import layout
from .viewer import build_viewer, pack_json, rounding_step

PIXELS_PER_INCH = 146


def render_report(results: Results) -> str:
    """Return a self-contained HTML page. It opens with the main picture, and the reader chooses a job for the rest."""
    groups = split_groups(results)
    ordered = [group for own in by_setup(groups).values() for group in own]
    jobs = [(group, job) for group in ordered for job in group.jobs]
    step = rounding_step(results)
    page = _environment().get_template("report.html")
    return page.render(
        chapters=list(all_chapters(results, groups)),
        groups=groups,
        numbers={job.id: number for number, (_, job) in enumerate(jobs)},
        choices=[
            {"setup": group.setup, "aspect": style.aspect_name(group.aspect), "seed": str(job.seed)}
            for group, job in jobs
        ],
        first=next((number for number, (group, _) in enumerate(jobs) if group.findings), 0),
        viewers=[(group, job, viewer) for group, job in jobs if (viewer := build_viewer(job, step))],
        step=step,
        answers=[
            (group, pack_json(answer_columns(group)))
            for group in groups
            if any(len(job.results.answers) for job in group.jobs)
        ],
    )


def _image(plot: Plot) -> dict[str, object]:
    """An SVG in an `img` can run no script, and its ids cannot meet another's."""
    svg, (width, height) = screen_svg(plot)
    # Base64 would add a third to the pictures inside it, which are in base64 already.
    source = quote(svg[svg.index("<svg") :], safe=" (),+/:;=")
    return {"source": source, "width": round(PIXELS_PER_INCH * width), "height": round(PIXELS_PER_INCH * height)}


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
    environment.filters.update(percent=style.percent, image=_image, layout=layout, split_interval=_split_interval)
    environment.tests.update(known=pd.notna, plot=lambda exhibit: isinstance(exhibit, Plot))
    return environment
