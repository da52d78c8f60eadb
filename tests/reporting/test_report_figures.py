import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.colors import to_rgba
from sklearn.metrics import confusion_matrix
from synthetic_results import (
    BASELINE_SHARES,
    COLORS,
    audit_only,
    combine,
    doubtful,
    make_job,
    no_results,
    too_small,
    with_note,
)

from diagram_probe.reporting.chapters.answers import accuracy_figure
from diagram_probe.reporting.chapters.intervention import effect_figure
from diagram_probe.reporting.chapters.layers import group_curves, side_by_side
from diagram_probe.reporting.chapters.overview import DOUBTED, NOT_FOUND
from diagram_probe.reporting.chapters.positions import ablation_figures
from diagram_probe.reporting.outputs.page import Report
from diagram_probe.reporting.results.answers import confusion, group_answers
from diagram_probe.reporting.results.groups import split_groups
from diagram_probe.reporting.text import BASELINES, heat


def summary_figure(results):
    return Report(results).summary_figure()


def drawn(maker, *jobs):
    return next(maker(split_groups(combine(*jobs)))).draw()


def panel(figure, title):
    return next(axes for axes in figure.axes if axes.get_title().startswith(title))


def words(artist):
    return [text.get_text().strip() for text in artist.findobj(lambda found: hasattr(found, "get_text"))]


def line(axes, label):
    return next(line for line in axes.lines if line.get_label() == label)


def test_the_main_picture_shows_each_verdict_differently():
    job = make_job()
    axes = panel(summary_figure(combine(job, doubtful(), too_small())), "Vision")
    assert [label.get_text() for label in axes.get_yticklabels()] == ["Node color", "Edge color", "Edge style"]
    found, refused, unjudged = axes.images[0].get_array()
    share = (job.layers.query("component == 'vision'").sort_values("layer")["max_acc"].to_numpy() - 0.125) / 0.875
    np.testing.assert_allclose(found[1:], colormaps["viridis_r"](share[1:]), atol=0.05)
    np.testing.assert_allclose([found[0], *refused], [to_rgba(NOT_FOUND)] * 5)
    assert unjudged.min() > 0.69  # faded
    assert [(patch.get_y(), bool(patch.get_hatch())) for patch in axes.patches] == [(1.5, True)]
    assert [text.get_text() for text in axes.texts] == ["1", "not decodable"]
    assert (axes.texts[0].xy, axes.texts[1].get_position()[1]) == ((0.5, 0), 1)


def test_models_that_share_a_line_keep_their_own_rows():
    def job(model, aspect, signal):
        return make_job(aspect, model=model, signal=signal, sizes={"lm_text": (3, None)}, conditions=())

    jobs = [job(model, "node_color", 0.8 if model == "b" else 0.1) for model in "abc"]
    figure = summary_figure(combine(*jobs, job("a", "edge_count", 0.8), job("c", "edge_count", 0.1)))
    marks = [
        {text.get_text(): text.xy[1] if hasattr(text, "xy") else text.get_position()[1] for text in axes.texts}
        for axes in figure.axes[:3]
    ]
    assert marks == [{"not decodable": 0, "1": 1}, {"1": 0, "not probed": 1}, {"not decodable": 1}]


@pytest.mark.parametrize(
    ("make", "said"),
    [(no_results, "No results to draw."), (lambda: make_job(sizes={}), "Parsed"), (audit_only, "In-degree")],
)
def test_without_probes_the_summary_shows_what_there_is(make, said):
    assert said in words(summary_figure(make()))


def test_curves_baselines_and_levels_are_drawn_at_their_values():
    job = make_job(baselines=BASELINE_SHARES)
    figure = drawn(group_curves, job)
    axes, rows = panel(figure, "LM image"), job.layers.query("component == 'lm_image'").sort_values("layer")
    np.testing.assert_allclose(axes.lines[0].get_xydata(), rows[["layer", "max_acc"]] * [1, 100])
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose(np.unique(band), np.unique(100 * rows[["ci_low", "ci_high"]]))
    assert [list(marks.get_xdata()) for marks in axes.lines[1:3]] == [[1, 2], [0]]  # filled, then open
    np.testing.assert_allclose(line(axes, "paper_max_acc").get_ydata(), 100 * rows["paper_max_acc"])
    for name, share in BASELINE_SHARES.items():
        expected = 100 * share * (1 if name == "pixels" else rows["max_acc"])
        np.testing.assert_allclose(line(axes, BASELINES[name]).get_ydata(), expected)
    assert [level.get_ydata()[0] for level in axes.lines[-2:]] == [12.5, 20]
    assert {"chance 12.5", "floor 20.0", "Layer", "Best-position accuracy (%)"} <= set(words(figure))


def test_models_side_by_side_run_over_relative_depth():
    sizes = {"a": {"lm_text": (3, None)}, "b": {"lm_text": (5, None)}}
    jobs = [make_job(model=model, sizes=size) for model, size in sizes.items()]
    axes = panel(drawn(side_by_side, *jobs), "Node color")
    for model, job in zip(sizes, jobs, strict=True):
        x, y = line(axes, model).get_data()
        np.testing.assert_allclose(y, 100 * job.layers.sort_values("layer")["max_acc"])
        np.testing.assert_allclose(x, np.linspace(0.05, 0.95, len(y)))


def test_patch_maps_are_upright_and_the_ablation_has_its_own():
    job = make_job(sizes={"vision": (4, 16)}, baselines=["no_absent"])
    figure = drawn(ablation_figures, job.replace(examples=job.examples.assign(diagram=None)))
    for axes, positions in zip(figure.axes[:2], (job.positions, job.baseline_positions), strict=True):
        rows = positions.query("subset == 0 and layer == 2")
        colors = np.asarray(axes.images[2].get_array())[16 * rows["row"] + 8, 16 * rows["col"] + 8] / 255
        np.testing.assert_allclose(colors, [to_rgba(heat(value)) for value in rows["accuracy"]], atol=0.04)
        assert axes.get_ylim() == (1, 0) and axes.texts[3].get_text() == "layer 2"


def test_a_confounded_layer_is_neither_decodable_nor_grey():
    job = make_job()
    job.layers.loc[job.layers["verdict"] == "decodable", ["verdict", "failed_test"]] = "confounded", "decoys"
    axes = panel(summary_figure(job), "Vision")
    np.testing.assert_allclose(axes.images[0].get_array()[0], [to_rgba(NOT_FOUND), *[to_rgba(DOUBTED)] * 3])
    assert [text.get_text() for text in axes.texts] == ["confounded"]


def test_answer_figures_equal_the_frame():
    job = make_job(model="qwen3", sizes={}, config={"model.checkpoint": "Qwen/Qwen3-VL-8B-Instruct"})
    vqa = 100 * job.vqa.set_index("condition").select_dtypes(float)
    (accuracy,), (effects,) = (drawn(f, job).axes for f in (accuracy_figure, effect_figure))
    assert {found.get_label(): found.get_xdata()[0] for found in (*accuracy.lines, *effects.lines)} == {
        "Parsed": vqa.loc["clean", "accuracy"],
        "Calibrated": vqa.loc["clean", "calibrated"],
        "Published, on other diagrams": 91.4,
        "Clean − patched": vqa.loc["patched", "calibrated_drop"],
        "Control − patched": vqa.loc["control", "calibrated_excess_drop"],
        "Decoy − patched": vqa.loc["decoy", "calibrated_excess_drop"],
        "No effect": 0,
    }


def test_confusion_counts_match_scikit_learn():
    job = make_job(sizes={}, config={"aspect.labels": ",".join(COLORS)})
    (group,) = split_groups(job)
    rows = job.answers.query("condition == 'patched'")
    expected = confusion_matrix(rows["label"], rows["parsed"].fillna("none"), labels=[*COLORS, "none"])[:-1]
    assert expected[:, -1].any()
    np.testing.assert_array_equal(confusion(group, group_answers(group))["patched"], expected)


def test_patching_nothing_is_not_drawn_as_a_null_result():
    real, empty, refused = (make_job(aspect, sizes={}) for aspect in "abc")
    empty = empty.replace(vqa=empty.vqa.assign(patched_ratio=0.0))
    refused = with_note(refused, "patched", "every position is a target", applicable=False)
    (axes,) = drawn(effect_figure, real, empty, refused).axes
    assert {text.get_text(): text.get_position()[1] for text in axes.texts} == {"nothing was patched": 1, "N/A": 2}
    assert list(np.isnan(line(axes, "Clean − patched").get_xdata())) == [False, True, True]
