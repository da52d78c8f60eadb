"""How well the model answers (the paper's Table 2)."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..draw import marks
from ..draw.marks import Mark
from ..draw.panels import GREY
from ..draw.tables import Cells, tabulate
from ..exhibits import Plot, ShownTable, exhibit_name
from ..results.groups import Group, aspect_order, by_setup, gather, job_ids
from ..text import MISSING, aspect_name, percent
from .answer_rows import (
    Rows,
    answer_cell,
    answer_notes,
    answer_scores,
    condition_scores,
    draw_dot_plots,
    published_of,
    with_published,
)
from .captions import seeds_caption, seeds_cell, seeds_text
from .published import provenance, published_for, published_scores


def accuracy_tables(groups: Sequence[Group]) -> Iterator[ShownTable]:
    """For each model and settings: every aspect's answers, beside the published ones."""
    for setup, own in by_setup(group for group in groups if {"clean", "blank"} & set(group.conditions)).items():
        config = own[0].jobs[0].config
        paper = published_for(config)
        rows: list[Cells] = [
            {
                "Aspect": aspect_name(group.aspect),
                **seeds_cell(group, own),
                "Chance": percent(group.chance, ""),
                "Parsed": answer_cell(group, "clean", "accuracy"),
                "Calibrated": answer_cell(group, "clean", "calibrated"),
                "Forced choice": answer_cell(group, "clean", "forced_choice"),
                "Invalid": answer_cell(group, "clean", "invalid_rate"),
                "Choice mass": answer_cell(group, "clean", "choice_mass", linked=False),
                "Blank image": answer_cell(group, "blank", "accuracy"),
                ("By the paper's rule", "Here"): answer_cell(group, "clean", "paper_accuracy"),
                ("By the paper's rule", f"Published, {paper.name}"): published_of(group).get("clean", MISSING),
            }
            for group in own
        ]
        yield tabulate(
            rows,
            data=with_published(answer_scores(own, ["clean", "blank"]).reset_index(drop=True), own),
            name=exhibit_name("answers", setup),
            title=f"Answer accuracy: {setup}",
            caption="Accuracy (%) with 95% intervals, as in the paper's Table 2. Choice mass is the probability that "
            "the choices hold where the model answers. The paper's rule accepts any answer "
            "that contains the label."
            + f" {provenance(config, paper.answers_table)}" * any(map(published_of, own))
            + answer_notes(own, ["clean", "blank"])
            + seeds_caption(own),
            jobs=job_ids(own),
        )


def comparison_table(groups: Sequence[Group]) -> Iterator[ShownTable]:
    """Aspects down and models across, where some aspect ran with several."""
    aspects = gather((group for group in groups if "clean" in group.conditions), lambda group: group.aspect)
    if not (shared := [group for own in aspects.values() if len(own) > 1 for group in own]):
        return
    blank: Cells = {("Parsed accuracy (%)", setup): MISSING for setup in by_setup(shared)}
    rows = [
        {
            "Aspect": aspect_name(aspect),
            "Chance": " / ".join(dict.fromkeys(percent(g.chance, "") for g in own)),
            **blank,
        }
        | {("Parsed accuracy (%)", group.setup): answer_cell(group, "clean", "accuracy") for group in own}
        for aspect in sorted(aspects, key=aspect_order)
        if len(own := aspects[aspect]) > 1
    ]
    yield tabulate(
        rows,
        data=answer_scores(shared, ["clean"]),
        name="answers-side-by-side",
        title="Answers side by side",
        caption=f"Brackets are 95% intervals.{seeds_caption(shared)}",
    )


def accuracy_figure(groups: Sequence[Group]) -> Iterator[Plot]:
    """Table 2 as a picture, with the models side by side."""
    if answered := [group for group in groups if {"clean", "blank"} & set(group.conditions)]:
        yield Plot(
            name="answer-accuracy",
            title="Answer accuracy by aspect",
            caption="Accuracy with 95% intervals. Parsed reads the model's own words; calibrated takes its likeliest "
            "choice after removing its favourites."
            + " A published figure was measured on other diagrams by a laxer rule, and is not a test target."
            * any(pd.notna(_published_accuracy(group)) for group in answered)
            + seeds_text(pd.concat(group.vqa for group in answered)),
            draw=partial(draw_dot_plots, answered, _draw_accuracy, lanes=2),
        )


def _draw_accuracy(axes: Axes, rows: Rows) -> None:
    y, blank = np.arange(len(rows), dtype=float), condition_scores(rows, "blank", "accuracy")
    marks.draw_dots(axes, y - 0.18, condition_scores(rows, "clean", "accuracy"), Mark("Parsed", *marks.LOOKS[0]))
    marks.draw_dots(axes, y + 0.18, condition_scores(rows, "clean", "calibrated"), Mark("Calibrated", *marks.LOOKS[1]))
    if not np.isnan(blank.value).all():
        marks.draw_dots(axes, y, blank, Mark("Blank image, parsed", GREY, "x"))
    published = np.array([_published_accuracy(group) if group else np.nan for group in rows])
    if not np.isnan(published).all():
        look: dict[str, Any] = {"color": "black", "mfc": "none", "markersize": 4, "markeredgewidth": 0.6, "zorder": 4}
        axes.plot(published, y - 0.18, "D", label="Published, on other diagrams", **look)
    marks.draw_row_references(axes, pd.DataFrame({"chance": [group.chance if group else np.nan for group in rows]}), y)
    marks.dot_accuracy_axis(axes)


def _published_accuracy(group: Group) -> float:
    config = group.jobs[0].config
    return float(published_scores(config).get("clean", "nan")) if published_for(config).is_of(config) else np.nan
