"""What a job says of its verdicts: before it runs, and in its frames."""

import numpy as np
import pandas as pd
import pytest
from job_helpers import scoring_of

import diagram_probe as dp
from diagram_probe.models.vlm import Vlm
from diagram_probe.pipeline.launching.composing import compose
from diagram_probe.pipeline.launching.sweeps import Sweep
from diagram_probe.pipeline.measuring.series import Series
from diagram_probe.pipeline.plan import prepare
from diagram_probe.pipeline.scoring.probes import SeriesScores
from diagram_probe.pipeline.session import session
from diagram_probe.pipeline.stages.intervene import other_question
from diagram_probe.pipeline.store.artefacts import Artefact
from diagram_probe.probing.recipes import LinearRecipe, LocatedRecipe


@pytest.mark.parametrize(
    ("aspect", "per_class", "reason"),
    [
        ("edge_style", 9, "a class has 9 training images"),
        ("edge_style", 12, "there are 48 test images"),
        ("edge_direction", 13, "not even a perfect probe could be told from a shortcut"),
        ("edge_style", 13, None),
    ],
)
def test_a_dry_run_knows_if_there_will_be_too_little_data(small_job, tmp_path, capsys, aspect, per_class, reason):
    sizes = f"aspect={aspect}", f"data.per_class={per_class}", "audit.min_train=200", "audit.min_test=400"
    settings = small_job(tmp_path / "results", *sizes, "component=lm_text", "stages=[probe]")
    dp.run([*settings, "dry_run=true"])
    said = " ".join(capsys.readouterr().out.split())
    assert not (tmp_path / "results").exists()
    assert reason in said if reason else "not enough data" not in said
    layers = dp.run(settings).layers
    assert set(layers["verdict"] == "not enough data") == set(layers["detectable"].isna()) == {bool(reason)}


def test_an_uninformed_probe_scores_chance_and_the_papers_does_not(small_job, tmp_path):
    results = dp.run(small_job(tmp_path, "probe=linear", "data.per_class=13", "stages=[probe]"))
    assert results.layers["max_acc"].median() == 0.5 and (results.layers["ci_high"] > 0.5).all()
    assert set(results.layers["failed_test"]) == {"chance"} and (results.layers["detectable"] > 0.7).all()
    assert results.layers.query("component == 'lm_text' and layer == 0")["paper_max_acc"].item() == 0


def test_leaving_out_the_papers_measures_changes_nothing_else(reference, small_job, tmp_path, monkeypatch):
    passes, stream = [], session.Session.stream
    monkeypatch.setattr(
        session.Session, "stream", lambda *args, **options: passes.append(len(args[2])) or stream(*args, **options)
    )
    results = dp.run(small_job(tmp_path, "paper_measures=false", "stages=[probe,vqa,intervene,report]"))
    assert passes == [12, 12, 12] and results.layers["paper_max_acc"].isna().all()
    pd.testing.assert_series_equal(results.layers["max_acc"], reference.layers["max_acc"])
    assert results.answers["text"].tolist() == reference.answers["text"][: 5 * 24].tolist()
    again = dp.run(small_job(tmp_path))
    assert again.vqa["accuracy"].tolist() == reference.vqa["accuracy"].tolist()


def test_a_patch_that_names_its_own_colour_without_finding_a_is_confounded(small_job, tmp_path):
    scoring = scoring_of(small_job(tmp_path, "aspect=node_color", "data.per_class=10"))
    series, labels = Series.of("vision", LinearRecipe("linear", None)), scoring.job.aspect.labels

    def layer(*, silent):
        colors = [np.array([[labels.index(n.color) for n in s.diagram.nodes] for s in data]) for data in scoring.tests]
        codes = [(own + 128 * np.isin(range(5), silent)).astype(np.uint8)[None] for own in colors]
        table, _ = SeriesScores(scoring, series, [Artefact({"codes": own}, {"cols": 5}) for own in codes]).layers()
        return table.loc[0, ["max_acc", "decoy_acc", "verdict", "failed_test"]].tolist()

    assert layer(silent=[]) == [pytest.approx(1), pytest.approx(1), "confounded", "decoys"]
    assert layer(silent=[1, 2, 3, 4]) == [pytest.approx(1), pytest.approx(1 / 8), "decodable", ""]
    assert layer(silent=range(5)) == [pytest.approx(1 / 8), pytest.approx(1 / 8), "not decodable", "chance"]


def test_the_other_question_names_a_decoy_in_the_choices_too():
    job = prepare(compose(["aspect=edge_direction", "stages=[audit]", "diagram.targets=[X,Y]"])).job
    (first, message), (second, _) = other_question(job, 0, 0), other_question(job, 1, 0)
    assert first.endswith("node C and node Y?") and second.endswith("node X and node D?")
    assert message.startswith(first) and "forward (from C to Y)" in message and "X" not in message


def test_the_answer_position_is_probed_after_the_models_usual_lead_in(small_job, tiny, tmp_path, monkeypatch):
    lead_in, extracted, train = (70, 71, 72), [], LocatedRecipe.train
    monkeypatch.setattr(Vlm, "usual_lead_in", lambda *args: lead_in)

    def watched(self, states, *args, **options):
        extracted.append(states.clone())
        return train(self, states, *args, **options)

    monkeypatch.setattr(LocatedRecipe, "train", watched)
    dp.run(small_job(tmp_path, "component=lm_text", "stages=[probe]"))
    embeddings = dp.load_model(tiny("smolvlm"), dtype="float32").adapter.network.get_input_embeddings().weight
    assert (extracted[0][:, -1] == embeddings[72]).all()


def test_the_papers_experiment_has_the_papers_recipe_diagrams_tokens_and_layouts(small_job, tmp_path):
    configs = [request.config for request in Sweep(["+experiment=paper"], multirun=True, config_dir=None).requests]
    assert len(configs) == 4 * 11 * 2 and {config.layout.name for config in configs} == {"a_bottom_right", "a_left"}
    assert all(config.stage_settings["probe"]["name"] == "paper" and config.diagram.independent for config in configs)
    small = small_job(tmp_path, "aspect=edge_existence", "probe.epochs=2", "data.layouts=1", "probe=paper")
    results = dp.run(["+experiment=paper", "model=smolvlm", "layout=a_left", *small])
    tokens = results.positions.query("component == 'lm_text' and layer == 0")["token"]
    assert "".join(tokens).endswith("exist, not exist.<answer>")
    assert pd.Series(["paper_patched", "paper_control"]).isin(results.vqa["condition"]).all()
