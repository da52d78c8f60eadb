import io

import numpy as np
import pytest
from synthetic_results import cell_of_a, combine, doubtful, hostile, make_job, no_results

from diagram_probe.reporting.figures import summary_figure


def panel(figure, title):
    return next(axes for axes in figure.axes if axes.get_title().startswith(title))


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(lambda artist: hasattr(artist, "get_text")))


def test_curves_and_map_equal_the_frames():
    results = make_job()
    figure = summary_figure(results)
    layers = results.layers.query("component == 'lm_text'").sort_values("layer")
    fair, paper, chance = panel(figure, "LM text").lines
    np.testing.assert_allclose(fair.get_xydata(), layers[["layer", "max_acc"]] * [1, 100])
    np.testing.assert_allclose(paper.get_ydata(), 100 * layers["paper_max_acc"])
    assert chance.get_ydata()[0] == 12.5

    axes = panel(figure, "Vision layer 2 (peak), layout 0")
    rows = results.positions.query("component == 'vision' and subset == 0 and layer == 2")
    heat = axes.images[0]
    np.testing.assert_allclose(heat.get_array()[rows["row"], rows["col"]], 100 * rows["accuracy"])
    assert (heat.get_clim(), heat.origin, axes.get_ylim()) == ((0, 100), "upper", (1, 0))
    row, col = cell_of_a(0, 16)
    assert [mark.get_xy() for mark in axes.patches] == [(col / 16, row / 16)]
    assert axes.get_xlabel() == f"Best patch at node A: {rows['accuracy'].max():.1%}"


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (no_results, "No finished jobs."),
        (lambda: make_job(sizes={"lm_text": (3, None)}), "no vision map"),
        (lambda: make_job(sizes={}), "not probed"),
        (lambda: make_job(layout="random"), "target\nnode"),
        (doubtful, "May be noise"),
        (lambda: hostile(r"$\frac$"), r"at node $\frac$"),  # as maths, this would not parse
    ],
)
def test_odd_results_are_drawn_and_explained(make, said):
    figure = summary_figure(make())
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert said in words(figure)


def test_a_large_sweep_is_cut_short_and_says_so():
    job = make_job(sizes={}, conditions=())
    sweep = combine(*[job] * 44)
    sweep.jobs["job"] = sweep.jobs["model"] = [f"model{number}" for number in range(44)]
    figure = summary_figure(sweep)
    assert "first 12 of 44 jobs" in words(figure)
    assert max(figure.get_size_inches() * figure.dpi) < 2500
