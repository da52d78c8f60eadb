"""The ladder, twins, knockout, dose and knows, through whole jobs."""

import numpy as np
import pytest
from job_helpers import plan_of, scoring_of

import diagram_probe as dp
from diagram_probe.pipeline.session import session
from diagram_probe.pipeline.stages.twins import Twins
from diagram_probe.pipeline.store.artefacts import Artefact

RUNGS = ["linear", "mlp", "pooled", "attention", "structural"]
TRACING = ["stages=[twins,knockout]", "twins.min_difference=1e-6", "knockout.window=3", "data.per_class=10"]


@pytest.fixture(scope="module")
def anatomy(small_job, tmp_path_factory):
    settings = [s for s in small_job(tmp_path_factory.mktemp("anatomy"), "probe=ladder") if not s.startswith("stages")]
    return dp.run(["+experiment=anatomy", *settings, "aspect=edge_direction", "twins.min_difference=1e-6"])


def test_the_preset_runs_every_instrument_to_a_report(anatomy):
    assert all(len(getattr(anatomy, name)) for name in ("ladder", "twins", "knockout", "dose", "knows"))
    scored = anatomy.ladder.dropna(subset="max_acc").query("place.isna()")
    series = scored.groupby(["component", "shuffled"])["rung"].unique().map(list)
    assert series["vision"].tolist() == series["lm_image"].tolist() == [RUNGS] * 2
    assert series["lm_text"].tolist() == [RUNGS[:2]] * 2
    assert set(anatomy.ladder["place"].dropna()) == {"edge middle", "edge ends", "both nodes"}
    assert scored.query("rung == 'linear' and not shuffled")["max_acc"].tolist() == anatomy.layers["max_acc"].tolist()


def test_a_rung_alone_is_the_ladders_and_needs_no_model_after_it(anatomy, small_job, monkeypatch):
    monkeypatch.setattr(session.Session, "__init__", lambda *args, **options: pytest.fail("the model was loaded"))
    folder = anatomy.jobs["results_dir"].item()
    alone = dp.run(small_job(folder, "aspect=edge_direction", "probe=pooled", "stages=[probe,report]"))
    expected = anatomy.ladder.query("rung == 'pooled' and not shuffled and place.isna()")["max_acc"].dropna()
    assert alone.layers["max_acc"].tolist() == expected.tolist()
    assert set(alone.ladder["shuffled"]) == {False, True}


def test_a_probe_that_is_told_where_node_a_is_reads_its_colour(small_job, tmp_path):
    settings = ["aspect=node_color", "probe=pooled", "data.per_class=10", "data.layouts=1", "component=vision"]
    results = dp.run(small_job(tmp_path, *settings, "layout=random"))
    first = results.ladder.query("layer == 0").set_index("shuffled")
    assert first["max_acc"][False] > 0.5 and first["max_acc"][True] < 0.3
    assert results.verdicts[["verdict", "failed_test"]].to_numpy().tolist() == [["confounded", "decoys"]]


def test_a_rung_that_makes_no_sense_gives_its_reason(small_job, tmp_path):
    results = dp.run(small_job(tmp_path, "probe=structural", "component=vision"))
    assert results.layers.empty and set(results.ladder["note"]) == {
        "the label is not a matter of how two nodes are joined"
    }
    vqa = results.vqa.set_index("condition")
    assert "scores no single positions" in vqa["note"]["paper_patched"] and vqa["patched_ratio"]["patched"] > 0


@pytest.mark.parametrize("family", ["smolvlm", "qwen3", "qwen2_5", "llava", "gemma3"])
def test_the_whole_image_recovers_everything_and_without_it_no_evidence_is_left(small_job, tmp_path, family):
    # How many pairs a random model tells apart depends on the prompt, so the default one is not used.
    template = "prompt.template='{question}\nChoices: {choices}.\nAnswer with one of the choices.'"
    results = dp.run(small_job(tmp_path, *TRACING, template, family=family))
    twins = results.twins.set_index(["site", "region"])
    assert twins.loc["projector"].loc["whole image", "recovered"] == pytest.approx(1, abs=1e-3)
    last = results.twins.query("layer == 4").set_index("region")["recovered"]
    assert last["answer position"] == pytest.approx(1, abs=1e-3) and not last.drop("answer position").any()
    assert set(twins["pairs"] + twins["undecided"]) == {40} and twins["undecided"].min() > 0
    blocked = results.knockout.query("source == 'all text' and region == 'whole image'").set_index("last_layer")
    [everywhere] = blocked.query("first_layer == 0").loc[[3]].itertuples()
    assert everywhere.evidence == pytest.approx(0, abs=1e-6) != everywhere.clean_evidence
    assert list(blocked.index) == [2, 3, 3]


def test_tracing_is_in_float32_whatever_the_jobs_dtype(small_job, tmp_path):
    exact, default, rounded = (
        dp.run(small_job(tmp_path / name, "stages=[knockout]", "data.layouts=1", *settings)).knockout["evidence"]
        for name, settings in (("a", []), ("b", ["dtype=bfloat16"]), ("c", ["trace_dtype=bfloat16"]))
    )
    assert exact.equals(default) and not exact.equals(rounded)


def test_pairs_that_are_not_told_apart_are_counted_and_not_divided_by(small_job, tmp_path):
    scoring, stage = scoring_of(small_job(tmp_path, "data.layouts=1")), Twins(trace_dtype="float32")
    gaps = np.array([1.0] * 6 + [3.0] * 6 + [0.0, 1e-4, -2.0])
    moved = np.array([1.0] * 6 + [0.0] * 6 + [5.0, 5.0, 5.0])
    logits = {
        name: np.stack([0 * gaps, values], -1)
        for name, values in (("base", 0 * gaps), ("twin", gaps), ("patched", moved))
    }
    arrays = logits | {
        "patched": logits["patched"][:, None, None],
        "classes": 0 * gaps.astype(int),
        "twin_classes": np.ones(15, int),
        "choice_mass": np.linspace(0.5, 1, 15),
    }

    def table(rows):
        trace = Artefact({name: part[rows] for name, part in arrays.items()}, {"layers": [], "regions": ["edge"]})
        scoring.job.store.put(stage.key(scoring.job, 0), trace)
        return stage.tabulate(scoring)["twins"].iloc[0]

    row = table(slice(None))
    assert (row["recovered"], row["pairs"], row["undecided"], row["reversed"]) == (6 / 24, 12, 3, 1)
    assert row["choice_mass"] == pytest.approx(0.75)
    few = table(slice(6, None))
    assert np.isnan(few["recovered"]) and "not enough data" in few["note"] and few["undecided"] == 3


def test_a_dose_of_nothing_is_the_clean_run_and_controls_are_paired(anatomy):
    dose, clean = anatomy.dose.set_index(["condition", "k"]), anatomy.vqa.iloc[0]
    assert list(dose.loc["patched"].index) == [0, 1, 4, 16]
    assert (dose.xs(0, level="k")["calibrated"] == clean["calibrated"]).all()
    excess = (dose.loc["control"] - dose.loc["patched"].select_dtypes("number"))["evidence"].astype(float)
    np.testing.assert_allclose(dose.loc["control"]["evidence_excess_drop"][1:], excess[1:], atol=1e-9)
    assert excess[1:].all()


def test_knows_finds_a_planted_text_probe_and_is_not_fooled_by_luck(small_job, tmp_path):
    settings = small_job(tmp_path, "stages=[vqa]", "data.per_class=30")
    answered = dp.run(settings).vqa.iloc[0]
    scoring, rng = scoring_of(settings), np.random.default_rng(0)

    stage = plan_of(settings).stages["knows"]

    def knows(*, planted):
        for subset, classes in enumerate(scoring.classes):
            codes = rng.integers(2, size=(30, 60, 20), dtype=np.uint8)
            codes[17, :, 3] = classes if planted else codes[17, :, 3]
            predictions = Artefact({"codes": codes}, {"tokens": list("abcdefghijklmnopqrst")})
            scoring.job.store.put(stage.series.key(scoring.job, subset), predictions)
        return stage.tabulate(scoring)["knows"].iloc[0]

    found = knows(planted=True)
    assert (found["layer"], found["token"], found["probe"]) == (17, "d", 1)
    assert (found["answer"], found["calibrated"]) == (answered["accuracy"], answered["calibrated"])
    assert found["calibrated_gap"] == pytest.approx(1 - answered["calibrated"])
    assert np.mean([knows(planted=False)["probe"] for _ in range(8)]) == pytest.approx(0.5, abs=0.04)


def test_knows_joins_stages_that_were_run_apart(reference, small_job, tmp_path):
    dp.run(small_job(tmp_path, "stages=[probe]", "component=lm_text"))
    dp.run(small_job(tmp_path, "stages=[vqa]"))
    assert dp.load_results(tmp_path).knows.equals(reference.knows)
