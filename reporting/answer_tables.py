"""Tables of the model's answers (the paper's Table 2) and of the intervention (Table 3)."""

from collections.abc import Iterator, Sequence

import pandas as pd

from .exhibits import Link, Table, exhibit_name
from .groups import Group, aspect_order, by_setup, gather, job_ids, named_rows
from .job import Job
from .probe_tables import seeds_caption, seeds_cell, seeds_suffix
from .published import provenance, published_for, published_scores
from .style import (
    ANSWER_CONDITIONS,
    CONDITIONS,
    MISSING,
    NOT_APPLICABLE,
    aspect_name,
    condition_name,
    count_text,
    estimate,
    percent,
)
from .tables import Cell, Cells, tabulate

_COMPARED = ("clean", "patched", "decoy", "other_question")
_SHOWN = {"calibrated": "calibrated", "forced_choice": "forced_choice", "invalid_rate": "invalid"}


def _cell(group: Group, condition: str, score: str, *, linked: bool = True) -> Cell:
    """A score with its interval if it has one. It leads to the answers behind it."""
    if (row := group.conditions.get(condition)) is None:
        return MISSING
    if pd.isna(row[score]):
        return NOT_APPLICABLE
    bounded = score == "accuracy" or f"{score}_ci_low" in row
    text = estimate(row, score, signed="drop" in score) if bounded else percent(row[score], "")
    text += seeds_suffix(row, group)
    return (text, Link(group.id, condition, _SHOWN.get(score, "parsed"))) if linked else text


def _notes(groups: Sequence[Group], conditions: Sequence[str]) -> str:
    """For a caption: each note once, with the rows that carry it."""
    noted = [
        (row["note"], aspect_name(group.aspect), ANSWER_CONDITIONS[name].lower())
        for group in groups
        for name, row in group.conditions.items()
        if name in conditions and pd.notna(row["note"]) and row["note"]
    ]
    sentences = []
    for note, own in gather(noted, lambda found: found[0]).items():
        subjects = [
            f"{aspect} ({', '.join(c for *_, c in same)})" for aspect, same in gather(own, lambda f: f[1]).items()
        ]
        sentences.append(f" {', '.join(subjects)}: {note}.")
    return "".join(sentences)


def _published(group: Group) -> dict[str, str]:
    return published_scores(group.jobs[0].config)


def _scores(groups: Sequence[Group], conditions: Sequence[str]) -> pd.DataFrame:
    rows = named_rows(groups, "vqa")
    return rows[rows["condition"].isin(conditions)].dropna(axis="columns", how="all")


def _with_published(data: pd.DataFrame, groups: Sequence[Group]) -> pd.DataFrame:
    """The published figures as fractions, like ours."""
    known = {group.aspect: _published(group) for group in groups}

    def fractions(names: Sequence[str]) -> "pd.Series[float]":
        texts = [known[aspect].get(name) for aspect, name in zip(data["aspect"], names, strict=True)]
        return (pd.to_numeric(pd.Series(texts, data.index), errors="coerce") / 100).round(6)

    if not any(known.values()):
        return data
    ratios = [
        "patched_ratio" if condition in ("paper_patched", "paper_control") else "" for condition in data["condition"]
    ]
    return data.assign(
        published_model=published_for(groups[0].jobs[0].config).name,
        published_accuracy=fractions(list(data["condition"])),
        published_patched_ratio=fractions(ratios),
    ).dropna(axis="columns", how="all")


def accuracy_tables(groups: Sequence[Group]) -> Iterator[Table]:
    """For each model and settings: every aspect's answers, beside the published ones."""
    for setup, own in by_setup(group for group in groups if {"clean", "blank"} & set(group.conditions)).items():
        config = own[0].jobs[0].config
        paper = published_for(config)
        rows: list[Cells] = [
            {
                "Aspect": aspect_name(group.aspect),
                **seeds_cell(group, own),
                "Chance": percent(group.chance, ""),
                "Parsed": _cell(group, "clean", "accuracy"),
                "Calibrated": _cell(group, "clean", "calibrated"),
                "Forced choice": _cell(group, "clean", "forced_choice"),
                "Invalid": _cell(group, "clean", "invalid_rate"),
                "Choice mass": _cell(group, "clean", "choice_mass", linked=False),
                "Blank image": _cell(group, "blank", "accuracy"),
                ("By the paper's rule", "Here"): _cell(group, "clean", "paper_accuracy"),
                ("By the paper's rule", f"Published, {paper.name}"): _published(group).get("clean", MISSING),
            }
            for group in own
        ]
        yield tabulate(
            rows,
            data=_with_published(_scores(own, ["clean", "blank"]).reset_index(drop=True), own),
            name=exhibit_name("answers", setup),
            title=f"Answer accuracy: {setup}",
            caption="Accuracy (%) with 95% intervals, as in the paper's Table 2. Choice mass is the probability that "
            "the choices hold where the model answers. The paper's rule accepts any answer "
            "that contains the label."
            + f" {provenance(config, paper.answers_table)}" * any(map(_published, own))
            + _notes(own, ["clean", "blank"])
            + seeds_caption(own),
            jobs=job_ids(own),
        )


def comparison_table(groups: Sequence[Group]) -> Iterator[Table]:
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
        | {("Parsed accuracy (%)", group.setup): _cell(group, "clean", "accuracy") for group in own}
        for aspect in sorted(aspects, key=aspect_order)
        if len(own := aspects[aspect]) > 1
    ]
    yield tabulate(
        rows,
        data=_scores(shared, ["clean"]),
        name="answers-side-by-side",
        title="Answers side by side",
        caption=f"Brackets are 95% intervals.{seeds_caption(shared)}",
    )


def intervention_tables(groups: Sequence[Group]) -> Iterator[Table]:
    """For each model and settings: our measures, then the paper's beside its published figures."""
    for setup, own in by_setup(group for group in groups if "patched" in group.conditions).items():
        rows: list[Cells] = [
            {
                "Aspect": aspect_name(group.aspect),
                **seeds_cell(group, own),
                "Chance": percent(group.chance, ""),
                "Verdict": MISSING if pd.isna(verdict := group.conditions["patched"]["verdict"]) else verdict,
                ("Positions", "patched"): _cell(group, "patched", "patched_ratio", linked=False),
                **{("Calibrated accuracy", CONDITIONS[c]): _cell(group, c, "calibrated") for c in _COMPARED},
                ("Decoy − patched", "Calibrated"): _cell(group, "decoy", "calibrated_excess_drop", linked=False),
                **{("Answers changed", CONDITIONS[c]): _changed(group, c) for c in ("patched", "decoy")},
            }
            for group in own
        ]
        yield tabulate(
            rows,
            data=_scores(own, list(CONDITIONS)),
            name=exhibit_name("intervention", setup),
            title=f"Intervention: {setup}",
            caption=f"In percent, with 95% intervals. Patched replaces {_targets(own)}, and Decoy as many at another "
            "node or edge. Other question asks about another node, and is scored against the target's label. The "
            "target is used if the clean answers beat chance, shortcuts, decoys and the answers to the other question, "
            f"and if patching it costs more than patching a decoy.{_notes(own, _COMPARED)}{seeds_caption(own)}",
            jobs=job_ids(own),
        )
        if any("paper_patched" in g.conditions and g.jobs[0].config.get("paper_measures", True) for g in own):
            yield _as_published(setup, own)


def _changed(group: Group, condition: str) -> str:
    row = group.conditions.get(condition, {})
    return f"{count_text(row['changed'])} of {count_text(row['images'])}" if pd.notna(row.get("changed")) else MISSING


def _targets(groups: Sequence[Group]) -> str:
    def targets(job: Job) -> str:
        if job.has_fixed_layout:
            return (
                "whose probe beats chance" if job.is_earlier else "on the target and any where probes found its label"
            )
        return "in each image's target " + ("boxes" if job.config["layout"] == "own" else "regions")

    return f"the vision positions {' or '.join(dict.fromkeys(targets(group.jobs[0]) for group in groups))}"


def _as_published(setup: str, groups: Sequence[Group]) -> Table:
    config = groups[0].jobs[0].config
    paper, conditions = published_for(config), ("clean", "paper_patched", "paper_control")
    names = dict(zip(conditions, ("Clean", "Patched", "Controlled"), strict=True))
    rows = []
    for group in groups:
        ours = {name: 100 * group.conditions.get(name, {}).get("paper_accuracy", float("nan")) for name in conditions}
        row: Cells = {"Aspect": aspect_name(group.aspect), "Chance": percent(group.chance, "")}
        row |= {("Here", heading): _cell(group, name, "paper_accuracy") for name, heading in names.items()}
        for name in conditions[1:]:
            # A condition that left out some layouts has other images than the clean run.
            alike = len({group.conditions.get(c, {}).get("images") for c in ("clean", name)}) == 1
            row["Here", f"Δ {names[name].lower()}"] = percent((ours["clean"] - ours[name]) / 100 if alike else None, "")
        row["Here", "Ratio"] = _cell(group, "paper_patched", "patched_ratio", linked=False)
        if theirs := _published(group):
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
        data=_with_published(_scores(groups, conditions).reset_index(drop=True), groups),
        name=exhibit_name("intervention-as-published", setup),
        title=f"Intervention by the paper's measures: {setup}",
        caption="In percent, as in the paper's Table 3: an answer is right if it contains the label, and the control's "
        "positions may overlap the targets. Δ is the clean run less that one, and Ratio the share of positions patched."
        + f" {provenance(config, paper.intervention_table)}{doubt}" * any(map(_published, groups))
        + _notes(groups, conditions)
        + seeds_caption(groups),
        jobs=job_ids(groups),
    )


def condition_tables(groups: Sequence[Group]) -> Iterator[Table]:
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
                **{heading: _cell(group, name, score) for heading, score in scores.items()},
                **{
                    h: _cell(group, name, s, linked=False) if pd.notna(row[s]) else MISSING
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
            f"{_notes([group], list(ANSWER_CONDITIONS))}{seeds_caption([group])}",
            folded=True,
        )
