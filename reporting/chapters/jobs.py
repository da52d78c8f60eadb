"""What each job was shown, and how it was set up."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from ..draw.strips import ACROSS, TILE, Strip, draw_strips, shorten
from ..draw.tables import Cells, tabulate
from ..exhibits import Plot, ShownTable, exhibit_name
from ..results.examples import picture
from ..results.groups import Group, by_seed, dotted
from ..results.jobs import JobResults, records
from ..results.settings import setting_texts
from ..text import MISSING, aspect_name


def config_tables(groups: Sequence[Group]) -> Iterator[ShownTable]:
    """Each job's whole config."""
    for group in groups:
        for job in group.jobs:
            texts = records(setting_texts(job.results.jobs))[0]
            rows: list[Cells] = [{"Setting": name, "Value": value} for name, value in texts.items() if value != MISSING]
            yield tabulate(
                rows,
                data=pd.DataFrame({"setting": job.config.keys(), "value": job.config.values()}).dropna(),
                name=exhibit_name("config", job.id),
                title=f"All settings: {dotted(group.title, f'seed {job.seed}')}",
                caption="The resolved config, the checkpoint's revision and the libraries' versions.",
                jobs=(job.id,),
                folded=True,
            )


def example_figures(groups: Sequence[Group]) -> Iterator[Plot]:
    """What the test images look like."""
    for name, jobs in by_seed(groups).items():
        if jobs := [job for job in jobs if len(job.results.examples)]:
            yield Plot(
                name=exhibit_name("examples", name),
                title=f"Test images: {name}",
                caption="Test images with their labels, as in the paper's Figure 2."
                + " In a fixed layout the nodes keep their places while all else changes."
                * all(job.has_fixed_layout for job in jobs),
                jobs=tuple(job.id for job in jobs),
                draw=partial(_draw_examples, jobs),
            )


def _draw_examples(jobs: Sequence[JobResults]) -> Figure:
    length = ACROSS if len(jobs) <= 2 else 4 if len(jobs) <= 6 else 2
    strips = []
    for job in jobs:
        rows = records(job.results.examples.sort_values(["subset", "image"]).head(length))
        several = len({row["subset"] for row in rows}) > 1
        captions = [shorten(row["label"]) + f"\nlayout {row['subset']}" * several for row in rows]
        tiles = [(caption, picture(row["png"], TILE)) for caption, row in zip(captions, rows, strict=True)]
        strips.append(Strip(aspect_name(job.config["aspect"]), tiles))
    return draw_strips(strips, length).finish()
