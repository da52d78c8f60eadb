import re

import pytest
from synthetic_results import BASELINE_SHARES, REGIONS, TOKENS, combine, doubtful, make_job, too_small, with_note

from diagram_probe.reporting.chapters.answers import accuracy_tables
from diagram_probe.reporting.chapters.intervention import intervention_tables
from diagram_probe.reporting.chapters.layers import baseline_tables, layer_tables
from diagram_probe.reporting.chapters.positions import layer_map_exhibits
from diagram_probe.reporting.chapters.published import PUBLISHED
from diagram_probe.reporting.chapters.verdicts import verdict_table
from diagram_probe.reporting.exhibits import Link
from diagram_probe.reporting.results.groups import split_groups
from diagram_probe.reporting.text import ASPECTS, percent

JOB = make_job(
    layouts=5,
    conditions=("clean", "patched", "control", "decoy", "other_question", "paper_patched", "paper_control", "blank"),
)
VQA = JOB.vqa.set_index("condition")


def made(maker, *jobs):
    return list(maker(split_groups(combine(*jobs))))


def numbers(cells):
    return [float(number.replace("−", "-")) / 100 for number in re.findall(r"−?\d+\.\d\b", " ".join(cells))]


def shown(*values):
    return pytest.approx(list(values), abs=0.000501)


def bounded(condition, name):
    prefix = "" if name == "accuracy" else f"{name}_"
    return VQA.loc[condition, [name, f"{prefix}ci_low", f"{prefix}ci_high"]]


def test_numbers_keep_their_sign_and_zero_has_none():
    assert [percent(x) for x in (-0.031, -0.0001, None)] == ["−3.1%", "0.0%", "–"]
    assert [percent(x, "", signed=True) for x in (1e-5, 0, -1e-15, -1e-5)] == ["+0.0", "0.0", "0.0", "−0.0"]


def test_verdicts_pool_seeds_and_nothing_else():
    other = make_job(signal=0.5, config={"data.per_class": 10})
    (table,) = made(verdict_table, make_job(), make_job(seed=1, signal=0.6), other, doubtful(), too_small())
    assert table.cells[""][["Aspect", "Settings", "Seeds", "Floor"]].to_numpy().tolist() == [
        ["Node color", "", "2", "20.0"],
        ["Node color", "per_class=10", "1", "20.0"],
        ["Edge color", "", "1", "20.0"],
        ["Edge style", "", "1", "20.0"],
    ]
    vision = table.cells["Vision encoder"]
    assert list(vision["Decodable"]) == ["from layer 1", "from layer 1", "no", "not enough data"]
    assert [text.split()[0] for text in vision["Peak (%)"]] == ["70.0", "50.0", "20.0", "80.0"]


def test_every_layer_shows_its_own_numbers():
    (table,) = made(layer_tables, JOB)
    layers = JOB.layers.set_index(["component", "layer"]).sort_index().loc[["vision", "lm_image", "lm_text"]]
    columns = ["max_acc", "ci_low", "ci_high", "layout_ci_low", "layout_ci_high", "paper_max_acc"]
    for cells, ((_, layer), row) in zip(table.cells.to_numpy(), layers.iterrows(), strict=True):
        assert (cells[1], float(cells[-4])) == (str(layer), row["p_value"])
        assert list(cells[-3:]) == [row["verdict"], row["failed_test"], "4,000"]
        assert numbers(cells) == shown(*row[columns])


def test_selectivity_counts_only_the_seeds_that_have_the_baseline():
    (table,) = made(baseline_tables, make_job(baselines=BASELINE_SHARES), make_job(seed=1, signal=0.4))
    vision = table.cells.iloc[0]
    assert [text.split()[0] for text in vision.iloc[3:]] == ["60.0", "8.0", "+72.0", "30.0", "36.0", "92.0"]
    assert vision["Shuffled labels"].endswith("(1/2)") and not vision["Probe"].endswith(")")


@pytest.mark.parametrize(
    ("layout", "component", "names"), [("fixed", "lm_text", TOKENS), ("random", "vision", REGIONS)]
)
def test_layer_maps_show_the_mean_over_layouts(layout, component, names):
    results = make_job(layout=layout)
    plot, table = layer_map_exhibits(split_groups(results), [component])
    means = results.positions.query("component == @component").groupby(["position", "layer"])["accuracy"].mean()
    assert list(table.cells)[1:] == [name.strip().replace("_", " ") for name in names]
    assert numbers(table.cells.to_numpy().T.ravel()) == shown(*means)
    assert list(table.data["accuracy"]) == pytest.approx(list(means))
    assert list(plot.draw().axes[0].images[0].get_array().ravel()) == pytest.approx(list(100 * means))


def test_the_answer_table_equals_the_frame_and_leads_to_its_answers():
    (table,) = made(accuracy_tables, JOB)
    assert numbers(table.cells.iloc[0]) == shown(
        *(0.125, *bounded("clean", "accuracy"), *bounded("clean", "calibrated")),
        *(*VQA.loc["clean", ["forced_choice", "invalid_rate", "choice_mass"]], *bounded("blank", "accuracy")),
        *(VQA.loc["clean", "paper_accuracy"], 0.914),
    )
    job = JOB.jobs["job"][0]
    assert (table.links[0, 3], table.links[0, 7]) == (Link(job, "clean", "calibrated"), Link(job, "blank"))
    assert "a different model" in table.caption and "not test targets" in table.caption


def test_the_intervention_tables_equal_the_frame():
    ours, theirs = made(intervention_tables, JOB)
    assert numbers(ours.cells.iloc[0]) == shown(
        *(0.125, VQA.loc["patched", "patched_ratio"]),
        *(x for name in ("clean", "patched", "decoy", "other_question") for x in bounded(name, "calibrated")),
        *bounded("decoy", "calibrated_excess_drop"),
    )
    assert "used" in ours.cells.iloc[0].tolist()
    assert ours.cells["Answers changed", "Decoy"][0] == f"{VQA.loc['decoy', 'changed']:,.0f} of 4,000"
    clean, patched, control = VQA.loc[["clean", "paper_patched", "paper_control"], "paper_accuracy"]
    ratio = VQA.loc["paper_patched", "patched_ratio"]
    assert numbers(theirs.cells["Here"].iloc[0]) == shown(
        clean, patched, control, clean - patched, clean - control, ratio
    )
    assert list(theirs.cells["Published, Qwen3-VL 8B"].iloc[0]) == ["91.4", "11.7", "83.4", "79.7", "8.0", "19.1"]
    assert list(theirs.data.set_index("condition")["published_accuracy"][["clean", "paper_patched"]]) == [0.914, 0.117]


def test_published_rows_give_the_differences_that_table_3_prints():
    rows = [PUBLISHED["qwen3"].scores(aspect) for aspect in list(ASPECTS)[:10]]
    for condition, printed in {
        "paper_patched": [79.7, 56.2, 13.8, 7.0, 25.2, 5.4, 0.2, 0.5, 1.3, 14.6],
        "paper_control": [8.0, 3.0, 3.5, 0.4, 3.5, 1.2, 1.0, -1.0, 1.2, 8.5],
    }.items():
        assert [float(row["clean"]) - float(row[condition]) for row in rows] == pytest.approx(printed)


@pytest.mark.parametrize(
    ("options", "heading", "other_model"),
    [
        ({"model": "mine", "config": {"model.checkpoint": "/data/gemma-3-4b-it/"}}, "Published, Gemma3-4B-IT", False),
        ({"model": "gemma3", "config": {"model.checkpoint": "google/gemma-3-27b-it"}}, "Published, Qwen3-VL 8B", True),
        ({"layout": "own"}, "Here", False),
    ],
)
def test_published_figures_follow_the_checkpoint(options, heading, other_model):
    (table,) = made(accuracy_tables, make_job(sizes={}, **options))
    assert (table.cells.columns[-1][1], "a different model" in table.caption) == (heading, other_model)


def test_a_condition_that_does_not_apply_gives_its_reason():
    results = with_note(with_note(JOB, "decoy", "too many", applicable=False), "patched", "one less", applicable=True)
    fewer = results.vqa["images"].where(results.vqa["condition"] != "paper_patched", 3200)
    ours, theirs = made(intervention_tables, results.replace(vqa=results.vqa.assign(images=fewer)))
    assert ours.cells["Calibrated accuracy", "Decoy"][0] == ours.cells["Decoy − patched", "Calibrated"][0] == "N/A"
    assert "Node color (patched): one less. Node color (decoy): too many." in ours.caption
    assert "Δ patched" not in theirs.cells["Here"]  # its images are not the clean run's


@pytest.mark.parametrize(("layout", "said"), [("fixed", "probes found"), ("random", "regions"), ("own", "boxes")])
def test_the_caption_says_what_was_really_patched(layout, said):
    ours, _ = made(intervention_tables, make_job(layout=layout, sizes={}))
    assert re.findall("probes found|regions|boxes", ours.caption) == [said]


def test_the_patched_share_is_of_the_seeds_that_were_scored():
    scored, refused = make_job(sizes={}), with_note(make_job(sizes={}, seed=1), "patched", "all", applicable=False)
    refused = refused.replace(vqa=refused.vqa.assign(patched_ratio=1.0))
    ours, _ = made(intervention_tables, scored, refused)
    ratio = scored.vqa.set_index("condition").loc["patched", "patched_ratio"]
    assert ours.cells["Positions", "patched"][0] == f"{100 * ratio:.1f} (1/2)"


def test_a_ladders_verdict_is_said_to_be_its_first_rungs():
    config = {"probe.name": "ladder", "probe.first_rung": "mlp", "probe.rungs.mlp.name": "mlp"}
    (table,) = made(verdict_table, make_job(config=config))
    assert "first rung alone (mlp)" in table.caption
