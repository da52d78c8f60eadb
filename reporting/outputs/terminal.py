"""The summary that closes a run in the terminal."""

from collections.abc import Sequence

import pandas as pd
from rich import box, console
from rich.table import Table
from rich.text import Text

from ..chapters.captions import earlier_text, ladder_text
from ..results.frames import Frames
from ..results.groups import Group, split_groups
from ..results.jobs import Row, records
from ..text import HEADLINE_CONDITIONS, MISSING, NOT_APPLICABLE, count_text, estimate, percent, printable, verdict_text

_PEAK = (
    "Peak: the highest max_acc of any layer, so a little optimistic. Floor: what a shortcut alone scores. "
    "Finds: the accuracy at which a probe would be found nine times in ten."
)


def summary_table(results: Frames) -> console.Group:
    """Return the verdicts and the answers' accuracies, with seeds pooled, in tables that fit 80 columns."""
    groups = split_groups(results)
    audited = [group for group in groups if not group.findings and any(len(job.results.audit) for job in group.jobs)]
    tables = _probes(groups), _answers(groups), _uses(groups), _audits(audited)
    usual = dict.fromkeys(setting for group in groups for setting in group.settings if setting not in group.unusual)
    key = [Text(printable(f"Unless a job says otherwise: {', '.join(usual)}"), style="dim")] * bool(usual)
    return console.Group(*(table for table in tables if table.row_count), *key)


def _table(title: str, *headers: str) -> Table:
    table = Table(title=title, box=box.HORIZONTALS, padding=0, show_lines=True, caption_justify="left")
    table.add_column("Job", overflow="fold")
    for header in headers:
        table.add_column(header, justify="right", no_wrap=True)
    return table


def _name(group: Group) -> Text:
    seeds = [f"{len(group.jobs)} seeds"] * (len(group.jobs) > 1)
    about = (Text(printable(part)) for part in (group.model, *group.unusual, *seeds))
    return Text("\n").join([Text(printable(group.aspect), style="bold"), *about])


def _probes(groups: Sequence[Group]) -> Table:
    table = _table("Probe accuracy (%)", "Chance\nFloor\nFinds", "Probe", "Peak [95%]", "Layer", "Decodable")
    for group in (group for group in groups if group.findings):
        lines = [
            (name, estimate(row, "max_acc"), str(row["peak_layer"]), _short_verdict(row))
            for name, row in group.findings.items()
        ]
        levels = "\n".join(percent(level, "") for level in (group.chance, *group.layers[["floor", "detectable"]].max()))
        table.add_row(_name(group), levels, *map("\n".join, zip(*lines, strict=True)))
    table.caption = Text(_PEAK + earlier_text(groups) + ladder_text(groups), style="dim")
    return table


def _short_verdict(row: Row) -> str:
    return verdict_text(row, yes="from layer", no="no").partition(":")[0]


def _uses(groups: Sequence[Group]) -> Table:
    table = _table(
        "Does the model use the target?", "Verdict", "Answers changed\nby patching it", "By patching\na decoy"
    )
    for group in groups:
        if pd.notna((patched := group.conditions.get("patched", {})).get("verdict")):
            rows = patched, group.conditions["decoy"]
            changed = (
                f"{count_text(row['changed'])} of {count_text(row['images'])}" if row["images"] else NOT_APPLICABLE
                for row in rows
            )
            table.add_row(_name(group), patched["verdict"], *changed)
    return table


def _answers(groups: Sequence[Group]) -> Table:
    shown = [name for name in (*HEADLINE_CONDITIONS, "blank") if any(name in group.conditions for group in groups)]
    table = _table(
        "Answer accuracy (%)", "Chance", "", *(f"{name} [95%]" if name == "clean" else name for name in shown)
    )
    notes: list[str] = []
    for group in (group for group in groups if group.conditions):
        cells = (_scores(group.conditions.get(name), notes, bounded=name == "clean") for name in shown)
        table.add_row(_name(group), percent(group.chance, ""), "parsed\ncalibrated", *cells)
    table.caption = Text("\n".join(f"({n}) {printable(note)}" for n, note in enumerate(notes, 1)), style="dim")
    return table


def _scores(row: Row | None, notes: list[str], *, bounded: bool) -> str:
    """A condition's cell. Its note joins `notes`, and the cell gets the note's number."""
    if row is None:
        return MISSING
    scores = [estimate(row, name) if bounded else percent(row[name], "") for name in ("accuracy", "calibrated")]
    lines: list[str] = [NOT_APPLICABLE] if pd.isna(row["accuracy"]) else scores
    if pd.notna(note := row["note"]) and note:
        if note not in notes:
            notes.append(note)
        lines.append(f"({notes.index(note) + 1})")
    return "\n".join(lines)


def _audits(groups: Sequence[Group]) -> Table:
    table = _table("Audit (%)", "Seed", "Chance", "Floor", "Shortcut", "Balanced", "Duplicates\nacross splits")
    for group in groups:
        lines = [
            (
                *(str(row["seed"]), percent(row["chance"], ""), percent(row["floor"], "")),
                MISSING if pd.isna(row["floor_feature"]) else printable(row["floor_feature"]),
                *("yes" if row["balanced"] else "no", count_text(row["duplicates_across_splits"])),
            )
            for job in group.jobs
            for row in records(job.results.audit)
        ]
        table.add_row(_name(group), *(Text("\n".join(column)) for column in zip(*lines, strict=True)))
    return table
