"""Planted effects must arrive in each instrument's figures and tables."""

import re

import instrument_results as made
import numpy as np
import pytest
from instrument_checks import (
    chapters,
    exhibit,
    exhibits,
    interval_of,
    labelled,
    legible_text,
    map_values,
    panels,
    row_levels,
    table_row,
    tick_names,
)
from instrument_results import job, results
from numpy.testing import assert_allclose

from diagram_probe.pipeline.results import Results
from diagram_probe.reporting.exhibits import Plot


def assert_series(axes, label, values, *, across=False, arms=(2, 3)):
    line, values = labelled(axes, label), np.array(values, float)
    assert_allclose(line.get_xdata() if across else line.get_ydata(), values, atol=1e-9)
    assert_allclose(interval_of(axes, label), [values - arms[0], values + arms[1]], atol=1e-9)


def test_only_instruments_that_ran_have_a_chapter():
    assert chapters(Results.of()) == []
    assert chapters(results(job(made.probes(0.9), made.answers(0.6)))) == []
    for name in ("audit", "ladder", "twins", "knockout", "dose", "knows"):
        assert [chapter.name for chapter in chapters(results(job(getattr(made, name)())))] == [name]


def test_audit_shows_the_leak_and_the_floor():
    found = results(job(made.audit(0.61), model="none"), job(made.audit(0.2, chance=0.2), aspect="node_shape"))
    across, within, absent = exhibit(found, "audit-plot").draw().axes
    assert tick_names(across.yaxis) == ["Node shape", "Edge direction"]
    assert_series(across, "Leak", [61], across=True)
    assert round(labelled(across, "Leak").get_ydata()[0]) == 1
    assert [text.get_text() for text in across.texts] == ["degrees"]
    assert_series(within, "No leak", [50, 20], across=True)
    assert list(np.round(labelled(within, "No leak").get_ydata())) == [1, 0]
    assert row_levels(across, "Shortcut floor") == [20, 61]
    assert (row_levels(across, "Chance"), row_levels(absent, "Chance")) == ([20, 50], [50, 50])
    assert "Shortcut floor" not in absent.get_legend_handles_labels()[1]

    floors = exhibit(found, "audit-floors")
    assert list(floors.cells.iloc[1]) == [
        *("Edge direction", "50.0", "61.0", "degrees", "1,200", "4,000", "50.0", "yes", "3", "7")
    ]
    assert table_row(floors, Aspect="Node shape")["Set by"] == "no shortcut"
    shortcuts = exhibit(found, "audit-shortcuts")
    assert list(table_row(shortcuts, Aspect="Edge direction", Feature="degrees").values())[2:] == [
        *("61.0 [59.0, 64.0] leak", "48.4 [46.4, 51.4]", "48.4 [46.4, 51.4]")
    ]
    assert list(table_row(shortcuts, Aspect="Node shape", Feature="(chance)").values())[2:] == ["20.0", "20.0", "50.0"]


def test_audit_shows_each_content_once_and_names_what_it_stands_for():
    other_shortcut = made.audit()
    other_shortcut["shortcuts"][-1]["accuracy"] = 0.47
    reordered = made.audit()
    reordered["shortcuts"].reverse()
    found = results(
        job(made.audit(), model="none", config={"dtype": None}),
        job(reordered, model="qwen3", config={"probe.l2": 1.0}),
        job(made.audit(), config={"render.arrow_scale": 2}),
        job(other_shortcut, config={"render.arrow_scale": 3}),
    )
    assert list(exhibit(found, "audit-floors").cells["Settings"]) == [*("arrow_scale=1 / 2", "arrow_scale=3")]
    seeds = exhibit(results(job(made.audit(0.6)), job(made.audit(0.7), seed=1)), "audit-floors").cells
    assert list(zip(seeds["Settings"], seeds["Floor (%)"], strict=True)) == [("seed=0", "60.0"), ("seed=1", "70.0")]


def test_a_paper_sized_sweep_takes_five_figures():
    plots = [e for e in exhibits(made.paper_sweep(), "") if isinstance(e, Plot)]
    assert [plot.name for plot in plots] == [
        *("audit-plot", "knows-plot-gemma3", "knows-plot-llava", "knows-plot-qwen2_5", "knows-plot-qwen3")
    ]
    for plot in plots[:2]:
        assert {"Chance", "Shortcut floor", "Accuracy (%)", "Multi-hop path"} <= set(legible_text(plot.draw()))


def test_long_dot_plots_are_split_without_losing_a_row():
    aspects = [f"aspect{n:02}" for n in range(23)]
    plots = exhibits(results(*(job(made.knows(), aspect=aspect) for aspect in aspects)), "knows-plot")
    assert len({plot.name for plot in plots}) == 2
    assert [name for plot in plots for name in tick_names(plot.draw().axes[0].yaxis)] == aspects


def test_knows_draws_probe_answers_and_gaps():
    found = results(
        job(made.knows(0.9, 0.52)),
        job(made.knows(0.3, 0.4, chance=0.125, floor=0.2), aspect="node_color"),
        job(made.knows(0.7, 0.7), model="qwen3"),
    )
    levels, gaps = exhibit(found, "knows-plot-smolvlm").draw().axes
    assert tick_names(levels.yaxis) == ["Node color", "Edge direction"]
    for label, values in {
        "Best text probe": [30, 90],
        "Parsed answer": [40, 52],
        "Calibrated answer": [50, 62],
    }.items():
        assert_series(levels, label, values, across=True)
        assert list(np.round(labelled(levels, label).get_ydata())) == [0, 1]
    assert_series(gaps, "Parsed answer", [-10, 38], across=True)
    assert_series(gaps, "Calibrated answer", [-20, 28], across=True)
    assert_allclose([row_levels(levels, "Chance"), row_levels(levels, "Shortcut floor")], [[12.5, 50], [20, 55]])
    assert list(table_row(exhibit(found, "knows-table"), Aspect="Node color").values())[2:] == [
        *("30.0 [28.0, 33.0]", "yes", "17", "“B”", "40.0 [38.0, 43.0]", "−10.0 [−12.0, −7.0]"),
        *("50.0 [48.0, 53.0]", "−20.0 [−22.0, −17.0]", "12.5", "20.0", "1,000"),
    ]


def test_a_gap_is_marked_where_the_probe_may_only_guess_or_use_a_shortcut():
    probes = {"a": (0.9, 0.55), "b": (0.59, 0.68), "c": (0.3, 0.5), "d": (0.56, 0.55)}
    found = results(*(job(made.knows(probe, 0.1, floor=floor), aspect=name) for name, (probe, floor) in probes.items()))
    assert list(exhibit(found, "knows-table").cells["Decodable"]) == ["yes", "no", "no", "no"]
    figure = exhibit(found, "knows-plot").draw()
    parsed, *_ = (line for line in figure.axes[1].lines if line.get_markerfacecolor() == "white")
    assert_allclose(parsed.get_xydata(), [[49, 1], [20, 2], [46, 3]])
    assert "Probe not decodable" in legible_text(figure)


def test_seeds_are_pooled_and_other_settings_are_not():
    found = results(
        job(made.knows(0.9, layer=20), seed=1),
        job(made.knows(0.7, layer=10)),
        job(made.knows(0.6), config={"diagram.nodes": 6, "aspect.labels": "a,b,c"}),
    )
    table = exhibit(found, "knows-table")
    pooled, apart = (table_row(table, Settings=f"nodes={nodes}") for nodes in (5, 6))
    assert (pooled["Probe (%)"], pooled["Layer"], pooled["Images"]) == ("80.0 [78.6, 82.1]", "–", "2,000")
    assert (apart["Probe (%)"], apart["Layer"]) == ("60.0 [58.0, 63.0]", "17")
    assert "Pooled over 1 to 2 seeds" in table.caption
    assert sorted(exhibit(found, "knows-plot").jobs) == sorted(found.jobs["job"])


def test_titles_name_settings_that_differ_from_jobs_without_the_instrument():
    found = results(
        job(made.dose(), config={"render.arrow_scale": 2}, seed=3),
        job(made.answers(0.6)),
        job(made.audit(), model="none", config={"dtype": None}),
    )
    assert exhibit(found, "dose-curves").title.endswith(": Edge direction · smolvlm · arrow_scale=2")
    assert {shown.jobs for shown in exhibits(found, "dose")} == {(found.jobs["job"][0],)}


def test_ladder_draws_each_rung_beside_its_control():
    found = results(job(made.ladder(without={"structural": "no pair of nodes"})))
    figure = exhibit(found, "ladder-rungs").draw()
    assert [axes.get_title() for axes in figure.axes[:5]] == ["Linear", "MLP", "Pooled", "Attention", "Structural"]
    shape = np.array([*np.arange(9) / 8, *[0.9] * 4])
    vision, language = panels(figure, "Pooled")
    assert_series(vision, "Probe", 70 * shape)
    assert_series(vision, "Shuffled-label control", 48 * shape)
    assert list(labelled(vision, "Decodable layer").get_xdata()) == list(range(7, 13))
    assert list(labelled(language, "Probe").get_xdata()) == list(range(31))
    assert_allclose([labelled(vision, name).get_ydata()[0] for name in ("Chance", "Shortcut floor")], [50, 55])
    assert "Structural: N/A, no pair of nodes" in legible_text(figure)
    assert_series(panels(exhibit(found, "ladder-places").draw(), "edge ends")[0], "Probe", 62 * shape)

    table = exhibit(found, "ladder-table")
    assert list(table.cells["Rung"][:7]) == [
        *("Linear", "MLP", "Pooled", "Pooled: edge middle", "Pooled: edge ends", "Pooled: both nodes", "Attention")
    ]
    rows = {rung: table_row(table, Component="Vision encoder", Rung=rung) for rung in table.cells["Rung"][:7]}
    assert list(rows["Attention"].values())[2:-1] == [*("80.0 [78.0, 83.0]", "8", "from layer 6", "48.0 [46.0, 51.0]")]
    assert rows["MLP"]["Decodable"] == "no" and "Chance is 50.0% and the floor 55.0%" in table.caption
    assert rows["Pooled: edge ends"]["Decodable"] == "–"
    assert table_row(table, Rung="Structural", Decodable="N/A")["Note"] == "no pair of nodes"


def test_ladder_judges_pooled_seeds_again():
    seeds = [job(made.ladder(lift=lift, components=["vision"]), seed=n) for n, lift in enumerate([-0.2, 0.0])]
    table = exhibit(results(*seeds), "ladder-table")
    row = table_row(table, Rung="Pooled")
    assert (row["Peak (%)"], row["Decodable"]) == ("60.0 [58.6, 62.1]", "from layer 7")
    assert table_row(table, Rung="Pooled: edge middle")["Decodable"] == "–"


def test_ladder_flags_a_control_that_is_decodable():
    rows = made.ladder(components=["vision"])
    for row in rows["ladder"]:
        row["shuffled"] ^= row["rung"] == "attention"
    row = table_row(exhibit(results(job(rows)), "ladder-table"), Rung="Attention")
    assert (row["Control (%)"], row["Control decodable"], row["Decodable"]) == ("80.0 [78.0, 83.0]", "yes", "no")


@pytest.mark.parametrize("layers", [range(31), range(0, 31, 4)])
def test_twins_map_and_curves(layers):
    found = results(job(made.twins(layers=layers, without={"edge": "no such edge"})))
    regions = [region for region in (*made.IMAGE_REGIONS, *made.TEXT_REGIONS) if region != "edge"]
    planted = np.array([[100 * made.recovered(region, layer) for layer in [None, *layers]] for region in regions])
    planted[-2:, 0] = np.nan
    figure = exhibit(found, "twins-map").draw()
    axes = figure.axes[0]
    assert tick_names(axes.yaxis) == regions
    assert_allclose(map_values(axes), planted)
    assert axes.collections[0].norm(0) == 0.5
    places = dict(zip(tick_names(axes.xaxis), axes.get_xticks(), strict=True))
    assert [int(places[name]) for name in ("Proj.", "0", "20")] == [0, 1, 1 + layers.index(20)]
    assert "edge: N/A, no such edge" in legible_text(figure)

    figure = exhibit(found, "twins-curves").draw()
    [arrowhead], [question] = panels(figure, "arrowhead"), panels(figure, "question")
    assert_series(arrowhead, "Projector", [75])
    assert_series(question, "Language model", planted[-2, 1:])
    assert list(labelled(question, "Language model").get_xdata()) == list(layers)
    assert question.get_ylim()[0] < -32 and question.get_ylim()[1] > 123


def test_twins_state_the_pairs_left_out():
    found = exhibits(results(job(made.twins(without={"edge": "no such edge"}))), "twins")
    assert all(re.search(r"scored: 83\. .* apart: 17 \(5 of them", shown.caption) for shown in found)
    assert list(table_row(found[-1], Region="node B").values())[1:-1] == [
        *("0.0 [−2.0, 3.0]", "−30.0 [−32.0, −27.0]", "4", "83", "17", "5")
    ]
    assert table_row(found[-1], Region="edge")["Note"] == "N/A, no such edge"
    undecided = made.not_applicable("twins", "no pair is told apart", pairs=0, undecided=100)
    table = exhibit(results(job(undecided)), "twins")
    assert table.cells.to_dict("records") == [{"Pairs": "0", "Undecided": "100", "Note": "N/A, no pair is told apart"}]
    assert "scored" not in table.caption


def test_knockout_marks_the_cells_whose_intervals_exclude_zero():
    found = results(job(made.knockout()))
    figure = exhibit(found, "knockout-map").draw()
    windows = [*((first, first + 4) for first in range(0, 30, 5)), (0, 29)]
    for axes, source in zip(figure.axes, ("question", "answer position", "all text"), strict=False):
        assert axes.get_title() == f"Blocked from: {source}"
        assert tick_names(axes.xaxis) == ["0–4", "5–9", "10–14", "15–19", "20–24", "25–29", "All"]
        assert tick_names(axes.yaxis) == made.IMAGE_REGIONS
        planted = np.array([[made.drop(source, region, w) for w in windows] for region in made.IMAGE_REGIONS])
        assert_allclose(map_values(axes), planted)
        assert list(axes.collections[0].norm([-2, 0, 2])) == [0, 0.5, 1]
        dots = labelled(axes, "95% interval excludes 0").get_xydata()
        marked = [[round(y), np.abs(np.sort(axes.get_xticks()) - x).argmin()] for x, y in dots]
        assert marked == np.argwhere(np.abs(planted) > 0.1).tolist()
    assert "−0.50\n[−0.52, −0.47]" in [text.get_text() for text in figure.axes[1].texts]

    table = exhibit(found, "knockout-table")
    assert list(table_row(table, Region="node B", **{"Blocked from": "Answer position"}).values())[2:] == [
        *("+0.01 [−0.01, +0.04]", "−0.50 [−0.52, −0.47] *", "20–24")
    ]
    assert (
        table_row(table, Region="arrowhead", **{"Blocked from": "Question"})["All blocks"] == "+2.00 [+1.98, +2.03] *"
    )
    assert "2.25, on 200 images" in table.caption


@pytest.mark.parametrize("windows", [[], [(first, first + 4) for first in range(25)]])
def test_knockout_is_legible_with_one_window_or_many(windows):
    figure = exhibit(results(job(made.knockout(windows=windows, regions=["edge"]))), "knockout-map").draw()
    assert map_values(figure.axes[0]).shape == (1, len(windows) + 1)
    assert "All" in legible_text(figure)


def test_small_effects_are_not_rounded_away():
    rows = made.knockout(regions=["arrowhead"])
    for row in rows["knockout"]:
        row |= {name: row[name] / 500 for name in ("drop", "drop_ci_low", "drop_ci_high")}
    assert exhibit(results(job(rows)), "knockout-table").cells["All blocks"][0] == "+0.0040 [+0.0040, +0.0041] *"
    for row in rows["knockout"]:
        row |= {"drop": -0.004, "drop_ci_low": -0.008, "drop_ci_high": -1e-6}
    assert exhibit(results(job(rows)), "knockout-table").cells["All blocks"][0] == "−0.0040 [−0.0080, −0.0000] *"


def test_dose_draws_both_conditions_and_their_difference():
    found = results(job(made.dose(no_control="too few positions are left")))
    figure = exhibit(found, "dose-curves").draw()
    parsed, calibrated, evidence, *differences = figure.axes
    assert list(labelled(parsed, "Top positions").get_xdata()) == made.DOSES
    assert (parsed.get_xscale(), tick_names(parsed.xaxis)) == ("symlog", ["0", "4", "16", "64", "256"])
    assert_series(parsed, "Top positions", [90, 80, 70, 60, 50])
    assert_series(parsed, "Matched controls", [90, 89, 88, 87])
    assert_series(calibrated, "Top positions", [95, 90, 85, 80, 75])
    assert_series(evidence, "Top positions", [2, 1.6, 1.2, 0.8, 0.4], arms=(0.02, 0.03))
    for axes, step, arms in zip(differences, (9, 4.5, 0.36), [(2, 3), (2, 3), (0.02, 0.03)], strict=True):
        assert_series(axes, "Control − patched", step * np.arange(4), arms=arms)
    assert labelled(calibrated, "Chance").get_ydata()[0] == 50
    assert "control, k = 256: N/A, too few positions are left" in legible_text(figure)

    table = exhibit(found, "dose-table")
    assert list(table_row(table, Measure="Evidence (logits)", k="16").values())[2:] == [
        *("1.20 [1.18, 1.23]", "1.92 [1.90, 1.95]", "+0.72 [+0.70, +0.75]", "")
    ]
    assert list(table_row(table, Measure="Parsed answer (%)", k="256").values())[2:] == [
        *("50.0 [48.0, 53.0]", "–", "–", "control: N/A, too few positions are left")
    ]


@pytest.mark.parametrize("frame", ["ladder", "twins", "knockout", "dose"])
@pytest.mark.parametrize("beside_scores", [False, True])
def test_a_stage_that_is_not_applicable_gives_its_reason(frame, beside_scores):
    jobs = [job(made.not_applicable(frame, "the images have no boxes"), aspect="mine", seed=n) for n in range(2)]
    jobs += [job(getattr(made, frame)())] * beside_scores
    [table] = [shown for shown in exhibits(results(*jobs), frame) if "mine" in shown.title]
    [note] = table.cells["Note"]
    assert note.endswith("the images have no boxes")


def test_users_text_stays_text_and_names_stay_safe():
    text = r"_$\frac$ 5% <b>/../a long name that somebody chose for an aspect of their own"
    parts = [
        made.audit(feature=text),
        made.knows(token=text),
        made.ladder(components=["vision"], without={"mlp": text}),
        made.twins(layers=[0, 1], regions=[text, "edge", "node A"], without={"edge": text}),
        made.knockout(windows=[], regions=[text, "edge"], without={"edge": text}),
        made.dose(no_control=text),
        made.answers(0.6),
    ]
    found = results(
        job(*parts, model=text, aspect=text, config={"aspect.options.$x$": text}),
        job(made.answers(0.7), made.knows(), model=text, aspect=text, config={"aspect.options.$x$": "$y$"}),
        *(job(made.knows(), model=model) for model in ("A/b", "a/b", "a-b")),
    )
    shown = exhibits(found, "")
    assert len({e.name for e in shown}) == len(shown)
    assert all(re.fullmatch(r"[a-z][a-z0-9_-]{1,120}", e.name) for e in shown)
    showing = [e.name.split("-")[0] for e in shown if isinstance(e, Plot) and "$" in "".join(legible_text(e.draw()))]
    assert showing == ["audit", "swept", "ladder", "twins", "twins", "knockout", "dose", "knows"]
