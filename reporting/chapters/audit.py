"""The dataset audit: what shortcuts score without a model."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..draw import marks
from ..draw.marks import Mark
from ..draw.panels import GREY
from ..draw.sheet import TICK, Sheet, row_names, text_width
from ..draw.tables import Cells, as_rows, tabulate
from ..exhibits import Chapter, Exhibit, Plot, ShownTable, pages
from ..results.frames import Frames
from ..results.groups import aspect_order, dotted, natural_order
from ..results.scores import Scores, floats, in_order, percents, whole_numbers
from ..results.settings import differing_settings, is_under, setting_texts, spelt, unusual_settings
from ..results.tables import own_columns
from ..text import MISSING, aspect_name

_TESTS = {"across layouts": "Across layouts", "within a layout": "Within a layout", "absent": "Absent against present"}
_SETS_THE_FLOOR = "across layouts"
_DATA_SETTINGS = ("job", "aspect", "layout", "seed", "data", "diagram", "render", "audit")
_SERIES = {False: Mark("No leak", *marks.LOOKS[0]), True: Mark("Leak", *marks.LOOKS[1])}
_YES_NO = {True: "yes", False: "no"}


def chapter(results: Frames) -> Chapter:
    """One figure and two tables for all the datasets."""
    datasets = _datasets(results)
    about = datasets[["job", "aspect", "layout", "seed", "settings", "tag"]]
    shortcuts = about.merge(results.shortcuts[["job", *own_columns(results.shortcuts)]], on="job")
    shortcuts["leaks"] = shortcuts["leaks"].isin([True])
    scored = shortcuts.dropna(subset="accuracy")
    exhibits: list[Exhibit] = [
        Plot(
            name=f"audit-plot{page}",
            title=f"What shortcuts score{which}",
            caption="Each mark is a classifier that sees one feature of the diagram. The strongest has its 95% "
            "interval, and is named if it leaks, that is, beats chance after allowing for the number of features. It "
            "predicts the label, or under “Absent against present” whether the target is in the diagram.",
            draw=partial(_draw, datasets[datasets["job"].isin(own)], scored),
        )
        for page, which, own in pages(list(scored["job"].unique()), marks.MAX_ROWS)
    ]
    exhibits.append(_floors_table(datasets))
    if len(shortcuts):
        exhibits.append(_shortcuts_table(shortcuts))
    return Chapter(
        name="audit",
        title="Dataset audit",
        lead="How well can each label be guessed from features that do not define it? A probe has to tell apart "
        "images that such a shortcut cannot. No model is involved, so jobs with the same audit are shown once.",
        exhibits=exhibits,
    )


def _datasets(results: Frames) -> pd.DataFrame:
    """A row of `audit` for each distinct content, with the `settings` that set its jobs apart and their `tag`."""
    jobs = results.jobs[results.jobs["job"].isin(results.audit["job"])]
    audit = results.audit.set_index("job").loc[jobs["job"]]
    # A sum of hashes does not depend on the order of the rows.
    hashes = pd.util.hash_pandas_object(results.shortcuts[own_columns(results.shortcuts)], index=False)
    content = audit[["aspect", *own_columns(results.audit)]].assign(
        shortcuts=hashes.groupby(results.shortcuts["job"]).sum().reindex(audit.index, fill_value=0)
    )
    same = content.groupby(list(content.columns), dropna=False, sort=False).ngroup().to_numpy()
    firsts = audit[~pd.Series(same).duplicated().to_numpy()].drop(columns="model").reset_index()

    texts = setting_texts(jobs[[name for name in jobs.columns if is_under(name, _DATA_SETTINGS)]])
    shared = [[" / ".join(sorted(set(x))) for x in texts.to_numpy()[same == n].T] for n in range(len(firsts))]
    merged = pd.DataFrame(shared, columns=texts.columns).assign(job=firsts["job"], model="")
    settings = differing_settings(merged)
    firsts = firsts.assign(settings=list(map(", ".join, settings)), tag=list(map(spelt, settings)))
    firsts["unusual"] = list(map(spelt, unusual_settings(settings)))
    keys = [(aspect_order(aspect), natural_order(tag)) for aspect, tag in firsts[["aspect", "tag"]].to_numpy()]
    return firsts.iloc[sorted(range(len(keys)), key=keys.__getitem__)]


def _draw(datasets: pd.DataFrame, shortcuts: pd.DataFrame) -> Figure:
    shortcuts = shortcuts.merge(datasets[["job", "floor"]].assign(row=range(len(datasets))), on="job")
    sheet, tests = Sheet(), in_order(shortcuts["test"], _TESTS)
    names, left = row_names(
        [dotted(aspect_name(aspect), tag) for aspect, tag in datasets[["aspect", "unusual"]].to_numpy()]
    )
    panels = sheet.row([_TESTS.get(t, t) for t in tests], height=marks.dot_rows_height(names, 0.36), left=left)
    marks.dot_axes(panels, names)
    for axes, test in zip(panels, tests, strict=True):
        rows = shortcuts[shortcuts["test"] == test]
        _draw_test(axes, rows if test == _SETS_THE_FLOOR else rows.drop(columns="floor"), sheet.width(axes))
    return sheet.finish()


def _draw_test(axes: Axes, rows: pd.DataFrame, width: float) -> None:
    ranked = rows.sort_values("accuracy", ascending=False, kind="stable")
    best, others = ranked[~ranked.duplicated("row")], ranked[ranked.duplicated("row")]
    for leaks, series in _SERIES.items():
        if len(own := best[best["leaks"] == leaks]):
            marks.draw_dots(axes, floats(own["row"]) + 0.04, Scores.percent(own, "accuracy"), series)
        if len(own := others[others["leaks"] == leaks]):
            weaker = 100 * floats(own["accuracy"]), floats(own["row"]) + 0.3
            axes.plot(*weaker, series.marker, color=series.color, fillstyle="none", markersize=3, markeredgewidth=0.5)
    if len(others):
        axes.plot([], [], "o", color=GREY, fillstyle="none", markersize=3, markeredgewidth=0.5, label="Weaker features")
    marks.draw_row_references(axes, best, floats(best["row"]))
    marks.dot_accuracy_axis(axes)

    leaking = best[best["leaks"]]
    for feature, accuracy, row in zip(leaking["feature"], leaking["accuracy"], leaking["row"], strict=True):
        while text_width(feature, TICK - 1) > 0.9 * width:
            feature = f"{feature[:-2]}…"
        half = 53 * text_width(feature, TICK - 1) / width
        x = np.clip(100 * accuracy, half, 103 - half)
        box = {"facecolor": "white", "linewidth": 0, "pad": 0.3}
        axes.text(x, row - 0.26, feature, size=TICK - 1, ha="center", va="center", bbox=box, parse_math=False)


def _floors_table(datasets: pd.DataFrame) -> ShownTable:
    cells = {
        "Aspect": list(map(aspect_name, datasets["aspect"])),
        "Settings": list(datasets["tag"]),
        "Chance (%)": percents(datasets["chance"]),
        "Floor (%)": percents(datasets["floor"]),
        "Set by": ["no shortcut" if pd.isna(feature) else feature for feature in datasets["floor_feature"]],
        "Training images": whole_numbers(datasets["train_images"]),
        "Test images": whole_numbers(datasets["test_images"]),
        "Largest class (%)": percents(datasets["largest_class_share"]),
        "Balanced": [_YES_NO.get(balanced, MISSING) for balanced in datasets["balanced"]],
        "Duplicates across splits": whole_numbers(datasets["duplicates_across_splits"]),
        "Duplicates in test": whole_numbers(datasets["duplicates_in_test"]),
    }
    return tabulate(
        as_rows(cells),
        name="audit-floors",
        title="Shortcut floors, class balance and duplicates",
        caption="The floor is what the strongest shortcut scores across layouts, or chance if none leaks. The "
        "counts are of the job's own images. Shortcuts are scored on more, where more can be drawn.",
        data=datasets.drop(columns=["tag", "unusual"]),
    )


def _shortcuts_table(shortcuts: pd.DataFrame) -> ShownTable:
    headings = {test: f"{_TESTS.get(test, test)} (%)" for test in in_order(shortcuts["test"], _TESTS)}
    shown = shortcuts.assign(chance=percents(shortcuts["chance"]), text=Scores.percent(shortcuts, "accuracy").texts())
    lines: dict[tuple[str, str | None], Cells] = {}
    for row in shown.to_dict("records"):
        for feature, text in ((None, row["chance"]), (row["feature"], row["text"] + " leak" * row["leaks"])):
            blank: Cells = {
                "Aspect": aspect_name(row["aspect"]),
                "Settings": row["tag"],
                "Feature": feature or "(chance)",
            }
            line = lines.setdefault((row["job"], feature), blank | dict.fromkeys(headings.values(), MISSING))
            if text != MISSING:
                line[headings[row["test"]]] = text
    return tabulate(
        list(lines.values()),
        name="audit-shortcuts",
        title="Every shortcut",
        folded=True,
        caption="The accuracy of a classifier that sees one feature of the diagram, with its 95% interval. "
        "“Leak” marks those that are significantly above chance, allowing for the number of features.",
        data=shortcuts.drop(columns="tag"),
    )
