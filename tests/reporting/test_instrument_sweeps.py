"""Which settings count as swept, and what is drawn against them."""

import instrument_results as made
import numpy as np
import pytest
from instrument_checks import (
    exhibit,
    exhibits,
    interval_of,
    labelled,
    legible_text,
    panels,
    row_levels,
    table_row,
    tick_names,
)
from instrument_results import job, results
from numpy.testing import assert_allclose


def answered(*configs):
    return results(*(job(made.answers(0.5 + 0.01 * n), config=config) for n, config in enumerate(configs)))


def curve(axes):
    [line] = [line for line in axes.lines if line.get_marker() == "o"]
    return line


def test_peaks_and_answers_are_drawn_against_a_number():
    def at(nodes, peak, seed=0):
        config = {"diagram.nodes": nodes, "aspect.labels": f"0..{nodes}", f"aspect.choices.{nodes}": "most"}
        scores = made.probes(peak, chance=1 / nodes, floor=2 / nodes), made.answers(peak - 0.4, chance=1 / nodes)
        return job(*scores, config=config, seed=seed)

    found = results(at(10, 0.7), at(4, 0.9), at(5, 0.75), at(5, 0.85, seed=1), job(made.answers(0.1), model="qwen3"))
    plot = exhibit(found, "swept-plot")
    assert plot.title == "Accuracy against nodes: Edge direction · smolvlm"
    figure = plot.draw()
    for axes, first in zip(figure.axes, (90, 80, 70, 50, 55), strict=True):
        assert_allclose(curve(axes).get_xydata(), [[4, first], [5, first - 10], [10, first - 20]])
        assert_allclose(labelled(axes, "Chance").get_ydata(), [25, 20, 10])
        assert_allclose(labelled(axes, "Shortcut floor").get_ydata(), [50, 40, 20])
    arms = np.array([[-2, -2 / 2**0.5, -2], [3, 3 / 2**0.5, 3]])
    assert_allclose(interval_of(figure.axes[4], curve(figure.axes[4]).get_label()), np.add([55, 45, 35], arms))
    assert {"nodes", "LM text tokens probe", "Calibrated answer"} <= set(legible_text(figure))
    assert list(table_row(exhibit(found, "swept-table"), nodes="10").values())[1:] == [
        *("70.0 [68.0, 73.0]", "60.0 [58.0, 63.0]", "50.0 [48.0, 53.0]", "30.0 [28.0, 33.0]", "35.0 [33.0, 38.0]"),
        *("10.0", "20.0"),
    ]


def test_a_choice_is_drawn_as_dots():
    found = results(
        job(made.probes(0.9, floor=0.6), layout="fixed"),
        job(made.probes(0.7), layout="a_left", config={"layout.options.x": 0.15}),
    )
    [axes] = panels(exhibit(found, "swept-plot-layout").draw(), "Vision encoder probe")
    assert tick_names(axes.yaxis) == ["a_left", "fixed"]
    assert_allclose(curve(axes).get_xydata(), [[70, 0], [90, 1]])
    assert_allclose(row_levels(axes, "Shortcut floor"), [55, 60])


def test_two_keys_give_a_line_for_each_value_of_the_other():
    found = results(
        *(
            job(
                made.answers(scale / 10 + size / 1000, chance=size / 500),
                config={"render.arrow_scale": scale, "data.per_class": size},
            )
            for scale in (3, 1, 2)
            for size in (100, 20)
        )
    )
    figure = exhibit(found, "swept-plot-render").draw()
    axes = figure.axes[0]
    assert_allclose(labelled(axes, "per_class=20").get_xydata(), [[1, 12], [2, 22], [3, 32]])
    assert_allclose(labelled(axes, "per_class=100").get_xydata(), [[1, 20], [2, 30], [3, 40]])
    assert legible_text(figure)[-3:] == ["per_class=20", "per_class=100", "Chance"]
    for size, chance in ((20, 4), (100, 20)):
        color = labelled(axes, f"per_class={size}").get_color()
        [own] = [line for line in axes.lines if (line.get_color(), line.get_linestyle()) == (color, ":")]
        assert_allclose(own.get_ydata(), chance)
    other = exhibit(found, "swept-plot-data").draw().axes[0]
    assert_allclose(labelled(other, "arrow_scale=3").get_xydata(), [[20, 32], [100, 40]])


@pytest.mark.parametrize(
    ("configs", "keys"),
    [
        ([{}, {"render.arrow_scale": 2, "data.per_class": 10}], []),
        ([{}, {"twins.pairs": 50}], []),
        ([{}, {"trace_dtype": "bfloat16"}], []),
        ([{}, {"batch_size": 4}], []),
        ([{}, {"probe.name": "ladder", "probe.rungs.linear.name": "linear", "probe.rungs.mlp.hidden": 64}], []),
        ([{}, {"probe.name": "ladder", "probe.rungs.linear.l2": 0.1}], ["probe.l2"]),
        ([{}, {"render.arrow_scale": 2, "twins.pairs": 50}], ["arrow_scale"]),
        ([{}, {"aspect.question": "Which way?"}], ["aspect.question"]),
        ([{}, {"render.arrow_scale": 2, "aspect.question": "Which way?"}], []),
        ([{}, {"diagram.targets": "X,Y", "aspect.question": "X to Y?"}], ["targets"]),
        ([{}, {"render.palette": "red,blue", "aspect.labels": "red,blue"}], ["palette"]),
        ([{}, {"probe.name": "paper", "probe.epochs": 1000}], ["probe"]),
        ([{}, {"model.checkpoint": "tuned", "revision": "2"}], ["model.checkpoint"]),
        ([{"layout.options.x": 0.1}, {"layout.options.x": 0.9}], ["layout.options.x"]),
        ([{}, {"render.arrow_scale": 2}, {"data.per_class": 10}], ["per_class", "arrow_scale"]),
    ],
)
def test_what_counts_as_a_sweep(configs, keys):
    tables = exhibits(answered(*configs), "swept-table")
    assert [table.cells.columns[0] for table in tables] == keys
    assert all(len(table.cells) == 2 for table in tables)


def test_jobs_without_scores_make_no_sweep():
    assert not exhibits(results(job(made.answers(0.5)), job(made.dose(), config={"render.arrow_scale": 2})), "swept")


def test_groups_that_differ_unseen_do_not_share_a_line():
    found = answered({}, {"variant": "edited"}, {"render.arrow_scale": 2})
    assert exhibit(found, "swept-table").cells["Other settings"].nunique() == 3


def test_wide_ranges_are_logarithmic_and_null_is_a_choice():
    penalties = [{"probe.l2": value} for value in (10.0, 1e-5, 0.1, 0.11)]
    figure = exhibit(answered(*penalties), "swept-plot").draw()
    assert (figure.axes[0].get_xscale(), list(curve(figure.axes[0]).get_xdata())) == ("log", [1e-5, 0.1, 0.11, 10])
    assert "probe.l2 (log scale)" in legible_text(figure)
    axes = exhibit(answered(*penalties, {}), "swept-plot").draw().axes[0]
    assert tick_names(axes.yaxis) == ["null", "1e-05", "0.1", "0.11", "10"]
    assert_allclose(curve(axes).get_xdata(), [54, 51, 52, 53, 50])


def test_more_lines_than_colours_take_another_figure():
    found = answered(*({"render.arrow_scale": s, "data.per_class": n} for s in (1, 2) for n in range(1, 8)))
    texts = [
        text for plot in exhibits(found, "swept-plot") if "render" in plot.name for text in legible_text(plot.draw())
    ]
    assert [text for text in texts if "=" in text] == [f"per_class={n}" for n in range(1, 8)]


def test_answers_that_are_not_applicable_give_their_reason():
    missing = made.not_applicable("vqa", "no question", condition="clean")
    found = results(job(made.answers(0.5)), job(missing, config={"render.arrow_scale": 2}))
    assert list(exhibit(found, "swept-table").cells["Note"]) == ["", "no question"]
    assert "N/A, no question" in " ".join(legible_text(exhibit(found, "swept-plot").draw()))
