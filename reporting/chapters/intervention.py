"""What patching costs the model's answers, and whether it uses the target (the paper's Table 3)."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..draw import marks
from ..draw.marks import Mark
from ..draw.panels import GREY
from ..draw.sheet import TICK
from ..draw.tables import Cells, tabulate
from ..exhibits import Plot, ShownTable, exhibit_name
from ..results.groups import Group, by_setup, job_ids, named_rows
from ..results.jobs import JobResults
from ..text import (
    ANSWER_CONDITIONS,
    CONDITIONS,
    MISSING,
    NOT_APPLICABLE,
    aspect_name,
    condition_name,
    count_text,
    percent,
)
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
from .published import provenance, published_for

_EFFECTS = {
    "Clean − patched": ("patched", "calibrated_drop"),
    "Control − patched": ("control", "calibrated_excess_drop"),
    "Decoy − patched": ("decoy", "calibrated_excess_drop"),
}
_COMPARED = ("clean", "patched", "decoy", "other_question")


def effect_figure(groups: Sequence[Group]) -> Iterator[Plot]:
    """Table 3 as a picture, with the models side by side."""
    patched = [group for group in groups if "patched" in group.conditions]
    if measured := [group for group in patched if not _why_no_effect(group)]:
        effects = [condition_scores(measured, condition, name) for condition, name in _EFFECTS.values()]
        yield Plot(
            name="patching-effects",
            title="What patching the target positions costs",
            caption="Paired differences in calibrated accuracy, with 95% intervals. A model that names whatever it "
            "sees gives differences too, so read the verdict in the table. A row lacks what did not apply to it."
            + seeds_text(pd.concat(group.vqa for group in patched)),
            draw=partial(draw_dot_plots, patched, partial(_draw_effects, marks.signed_limits(*effects)), lanes=3),
        )


def _why_no_effect(group: Group) -> str:
    """Without a target the difference is 0 with a narrow interval, which would pass for a null result."""
    row = group.conditions["patched"]
    return NOT_APPLICABLE if pd.isna(row["drop"]) else "nothing was patched" if row["patched_ratio"] == 0 else ""


def _draw_effects(limits: tuple[float, float], axes: Axes, rows: Rows) -> None:
    remarks = [_why_no_effect(group) if group else "" for group in rows]
    for y, remark in enumerate(remarks):
        if remark:
            box = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
            place = axes.get_yaxis_transform()
            axes.text(0.5, y, remark, transform=place, ha="center", va="center", size=TICK - 1, color=GREY, bbox=box)
    rows = [None if remark else group for group, remark in zip(rows, remarks, strict=True)]
    lanes = 0.8 * marks.offsets(len(_EFFECTS))
    for (label, (condition, name)), lane, look in zip(_EFFECTS.items(), lanes, marks.LOOKS, strict=False):
        scores = condition_scores(rows, condition, name)
        marks.draw_dots(axes, np.arange(len(rows)) + lane, scores, Mark(label, *look))
    axes.axvline(0, color=GREY, linewidth=0.8, label="No effect")
    axes.set(xlim=limits, xlabel="Difference (points)")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))


def intervention_tables(groups: Sequence[Group]) -> Iterator[ShownTable]:
    """For each model and settings: our measures, then the paper's beside its published figures."""
    for setup, own in by_setup(group for group in groups if "patched" in group.conditions).items():
        rows: list[Cells] = [
            {
                "Aspect": aspect_name(group.aspect),
                **seeds_cell(group, own),
                "Chance": percent(group.chance, ""),
                "Verdict": MISSING if pd.isna(verdict := group.conditions["patched"]["verdict"]) else verdict,
                ("Positions", "patched"): answer_cell(group, "patched", "patched_ratio", linked=False),
                **{("Calibrated accuracy", CONDITIONS[c]): answer_cell(group, c, "calibrated") for c in _COMPARED},
                ("Decoy − patched", "Calibrated"): answer_cell(group, "decoy", "calibrated_excess_drop", linked=False),
                **{("Answers changed", CONDITIONS[c]): _changed(group, c) for c in ("patched", "decoy")},
            }
            for group in own
        ]
        yield tabulate(
            rows,
            data=answer_scores(own, list(CONDITIONS)),
            name=exhibit_name("intervention", setup),
            title=f"Intervention: {setup}",
            caption=f"In percent, with 95% intervals. Patched replaces {_targets(own)}, and Decoy as many at another "
            "node or edge. Other question asks about another node, and is scored against the target's label. The "
            "target is used if the clean answers beat chance, shortcuts, decoys and the answers to the other question, "
            f"and if patching it costs more than patching a decoy.{answer_notes(own, _COMPARED)}{seeds_caption(own)}",
            jobs=job_ids(own),
        )
        if any("paper_patched" in g.conditions and g.jobs[0].config.get("paper_measures", True) for g in own):
            yield _as_published(setup, own)


def _changed(group: Group, condition: str) -> str:
    row = group.conditions.get(condition, {})
    return f"{count_text(row['changed'])} of {count_text(row['images'])}" if pd.notna(row.get("changed")) else MISSING


def _targets(groups: Sequence[Group]) -> str:
    def targets(job: JobResults) -> str:
        if job.has_fixed_layout:
            return (
                "whose probe beats chance" if job.is_earlier else "on the target and any where probes found its label"
            )
        return "in each image's target " + ("boxes" if job.has_own_images else "regions")

    return f"the vision positions {' or '.join(dict.fromkeys(targets(group.jobs[0]) for group in groups))}"


def _as_published(setup: str, groups: Sequence[Group]) -> ShownTable:
    config = groups[0].jobs[0].config
    paper, conditions = published_for(config), ("clean", "paper_patched", "paper_control")
    names = dict(zip(conditions, ("Clean", "Patched", "Controlled"), strict=True))
    rows = []
    for group in groups:
        ours = {name: 100 * group.conditions.get(name, {}).get("paper_accuracy", float("nan")) for name in conditions}
        row: Cells = {"Aspect": aspect_name(group.aspect), "Chance": percent(group.chance, "")}
        row |= {("Here", heading): answer_cell(group, name, "paper_accuracy") for name, heading in names.items()}
        for name in conditions[1:]:
            # A condition that left out some layouts has other images than the clean run.
            alike = len({group.conditions.get(c, {}).get("images") for c in ("clean", name)}) == 1
            row["Here", f"Δ {names[name].lower()}"] = percent((ours["clean"] - ours[name]) / 100 if alike else None, "")
        row["Here", "Ratio"] = answer_cell(group, "paper_patched", "patched_ratio", linked=False)
        if theirs := published_of(group):
            over = f"Published, {paper.name}"
            row |= {(over, heading): theirs[name] for name, heading in names.items()}
            for name in conditions[1:]:
                known = theirs[name] != NOT_APPLICABLE
                drop = (float(theirs["clean"]) - float(theirs[name])) / 100 if known else None
                row[over, f"Δ {names[name].lower()}"] = percent(drop, "")
            row[over, "Ratio"] = theirs["patched_ratio"]
        rows.append(row)
    doubt = " The rows of Table 7 disagree with the paper's text." * (paper.intervention_table == 7)
    return tabulate(
        rows,
        data=with_published(answer_scores(groups, conditions).reset_index(drop=True), groups),
        name=exhibit_name("intervention-as-published", setup),
        title=f"Intervention by the paper's measures: {setup}",
        caption="In percent, as in the paper's Table 3: an answer is right if it contains the label, and the control's "
        "positions may overlap the targets. Δ is the clean run less that one, and Ratio the share of positions patched."
        + f" {provenance(config, paper.intervention_table)}{doubt}" * any(map(published_of, groups))
        + answer_notes(groups, conditions)
        + seeds_caption(groups),
        jobs=job_ids(groups),
    )


def condition_tables(groups: Sequence[Group]) -> Iterator[ShownTable]:
    """Each group's every score and difference, by condition."""
    scores = {"Parsed": "accuracy", "Calibrated": "calibrated", "Forced choice": "forced_choice"}
    scores |= {"Paper's rule": "paper_accuracy", "Invalid": "invalid_rate", "Choice mass": "choice_mass"}
    differences = {
        (over, kind): f"{prefix}{name}"
        for over, name in (("Clean − this", "drop"), ("This − patched", "excess_drop"))
        for kind, prefix in (("Parsed", ""), ("Calibrated", "calibrated_"))
    }
    for group in groups:
        if len(group.conditions) < 2:
            continue
        rows: list[Cells] = [
            {
                "Condition": condition_name(name),
                "Images": count_text(row["images"]),
                "Changed": count_text(row["changed"]),
                **{heading: answer_cell(group, name, score) for heading, score in scores.items()},
                **{
                    h: answer_cell(group, name, s, linked=False) if pd.notna(row[s]) else MISSING
                    for h, s in differences.items()
                },
            }
            for name, row in group.conditions.items()
        ]
        yield tabulate(
            rows,
            data=named_rows([group], "vqa"),
            **group.naming("conditions", "Every condition's scores"),
            caption=f"In percent, with 95% intervals; chance is {percent(group.chance)}. Differences are paired, "
            "and the paper's control is set against the paper's patched run."
            f"{answer_notes([group], list(ANSWER_CONDITIONS))}{seeds_caption([group])}",
            folded=True,
        )
