"""The summary that closes a run in the terminal."""

import pandas as pd
from rich import box
from rich.table import Table
from rich.text import Text

from .job import Row, split_jobs
from .results import Results
from .style import COMPONENTS, HEADLINE_CONDITIONS, MISSING, percent

_LEGEND = (
    "Probe peak: the highest max_acc over layers (L), so a little optimistic. ⊥ counts as wrong, so an "
    "uninformed probe scores 0, not chance. Answers are scored as parsed and as calibrated choices. "
    f"{MISSING} was not run. The report has the intervals."
)


def summary_table(results: Results) -> Table:
    """Return each job's probe peaks and answer accuracies, in a table that fits 80 columns."""
    table = Table(
        title="Accuracy (%)",
        box=box.HORIZONTALS,
        padding=0,
        show_lines=True,
        caption_justify="left",
        caption_style="dim",
    )
    table.add_column("Job", overflow="fold")
    probes = ("Probe\npeak:\nvision", "LM\nimage", "LM\ntext")
    for header in ("Chance", *probes, "Answers:", *HEADLINE_CONDITIONS):
        table.add_column(header, justify="right", no_wrap=True)

    notes: list[str] = []
    for job in split_jobs(results):
        peaks, conditions = job.peaks(), job.conditions()
        name = Text(_printable(job.config["aspect"]), style="bold")
        table.add_row(
            Text("\n").join([name, *(Text(_printable(part)) for part in (job.config["model"], *job.settings))]),
            percent(job.chance, ""),
            *(_peak(peaks.get(component)) for component in COMPONENTS),
            "parsed\ncalib." if conditions else "",
            *(_answers(conditions.get(condition), notes) for condition in HEADLINE_CONDITIONS),
        )
    footnotes = (f"({number}) {_printable(note)}" for number, note in enumerate(notes, 1))
    table.caption = Text("\n".join([*footnotes, _LEGEND]), style="dim")
    return table


def _peak(row: Row | None) -> str:
    return f"{percent(row['max_acc'], '')}\nL{row['layer']}" if row else MISSING


def _answers(row: Row | None, notes: list[str]) -> str:
    """A condition's cell. Its note joins `notes`, and the cell gets the note's number."""
    if row is None:
        return MISSING
    scores = [percent(row[column], "") for column in ("accuracy", "calibrated")]
    lines: list[str] = ["N/A"] if pd.isna(row["accuracy"]) else scores
    if pd.notna(note := row["note"]) and note:
        if note not in notes:
            notes.append(note)
        lines.append(f"({notes.index(note) + 1})")
    return "\n".join(lines)


def _printable(text: str) -> str:
    """Keep a terminal from obeying escape codes in a user's text."""
    return "".join(char if char.isprintable() else " " for char in text)
