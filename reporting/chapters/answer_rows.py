"""The cells, notes and dot plots that the chapters on answers and on the intervention share."""

from collections.abc import Callable, Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..draw import marks
from ..draw.sheet import Sheet, row_names
from ..draw.tables import Cell
from ..exhibits import Link
from ..results.groups import Group, all_rows, by_model, gather, named_rows
from ..results.scores import Scores
from ..text import ANSWER_CONDITIONS, MISSING, NOT_APPLICABLE, aspect_name, estimate, percent, score_columns
from .captions import seeds_suffix
from .published import published_for, published_scores

_SHOWN = {"calibrated": "calibrated", "forced_choice": "forced_choice", "invalid_rate": "invalid"}
_COLUMNS = 4
Rows = Sequence[Group | None]


def answer_cell(group: Group, condition: str, score: str, *, linked: bool = True) -> Cell:
    """A score with its interval if it has one. It leads to the answers behind it."""
    if (row := group.conditions.get(condition)) is None:
        return MISSING
    if pd.isna(row[score]):
        return NOT_APPLICABLE
    bounded = score == "accuracy" or f"{score}_ci_low" in row
    text = estimate(row, score, signed="drop" in score) if bounded else percent(row[score], "")
    text += seeds_suffix(row, group)
    return (text, Link(group.id, condition, _SHOWN.get(score, "parsed"))) if linked else text


def answer_notes(groups: Sequence[Group], conditions: Sequence[str]) -> str:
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


def published_of(group: Group) -> dict[str, str]:
    return published_scores(group.jobs[0].config)


def answer_scores(groups: Sequence[Group], conditions: Sequence[str]) -> pd.DataFrame:
    rows = named_rows(groups, "vqa")
    return rows[rows["condition"].isin(conditions)].dropna(axis="columns", how="all")


def with_published(data: pd.DataFrame, groups: Sequence[Group]) -> pd.DataFrame:
    """The published figures as fractions, like ours."""
    known = {group.aspect: published_of(group) for group in groups}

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


def draw_dot_plots(groups: Sequence[Group], draw: Callable[[Axes, Rows], None], *, lanes: int) -> Figure:
    sheet, panels = Sheet(), by_model(groups)
    titles, every = list(panels), all_rows(panels.values())
    # Models share a line where they have mostly the same rows.
    columns = min(_COLUMNS, len(titles)) if len(groups) >= 0.5 * len(every) * len(titles) else 1
    left = row_names(list(every))[1]
    for start in range(0, len(titles), columns):
        line = titles[start : start + columns]
        rows = all_rows(panels[title] for title in line)
        names = row_names(list(rows))[0]
        height = marks.dot_rows_height(names, lanes * (0.075 if len(rows) > 3 else 0.12) + 0.05)
        found = sheet.row(line, height=height, left=left, gap=0.2, columns=columns)
        marks.dot_axes(found, names)
        for axes, title in zip(found, line, strict=True):
            draw(axes, [panels[title].get(name) for name in rows])
    return sheet.finish()


def condition_scores(rows: Rows, condition: str, name: str) -> Scores:
    """Each group's score in a condition, in percent, and missing where it has none."""
    found = [group.conditions.get(condition, {}) if group else {} for group in rows]
    return Scores.percent(pd.DataFrame(found, index=range(len(found))).reindex(columns=score_columns(name)), name)
