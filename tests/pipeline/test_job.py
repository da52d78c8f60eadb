"""Whole jobs on small random models."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from job_helpers import EAGER, assert_same_tables

import diagram_probe as dp
from diagram_probe.interventions.mean_patching import mean_patch
from diagram_probe.models import loading
from diagram_probe.pipeline.config.schema import CONFIG_FOLDER
from diagram_probe.pipeline.measuring import demand, fitting
from diagram_probe.pipeline.session import session, workspace
from diagram_probe.reporting.results.tables import ID_COLUMNS

QUESTION = "What style is the edge between node A and node B?"
LABELS = ["solid", "dashed", None]


def message(choices):
    return f"{QUESTION}\nChoose from the choices: {choices}."


def data(**options):
    samples = dp.make_dataset("edge_style", per_class=6, size=64, **options)
    return [sample.image for sample in samples], np.array([LABELS.index(sample.label) for sample in samples])


@pytest.fixture(scope="module")
def eager(small_job, tmp_path_factory):
    """On so few images the paper's probe says ⊥ everywhere, which would leave nothing to recompute."""
    return dp.run(small_job(tmp_path_factory.mktemp("eager"), EAGER))


def test_frames_have_their_rows_and_columns(reference):
    for name, table in reference.tables.items():
        assert {*ID_COLUMNS, *table.columns} <= set(getattr(reference, name))
    assert reference.layers.groupby("component").size().to_dict() == {
        "vision": 5,
        "lm_image": 5,
        "lm_text": 5,
    }
    assert list(reference.vqa["condition"]) == [
        "clean",
        "patched",
        "control",
        "decoy",
        "other_question",
        "paper_patched",
        "paper_control",
    ]
    assert len(reference.answers) == 7 * 24
    assert reference.vqa["patched_ratio"][1] > 0
    text = reference.positions.query("component == 'lm_text' and layer == 0 and subset == 0")
    assert "".join(text["token"]) == f"{QUESTION}\n<answer>"
    assert text["row"].isna().all()


def test_position_maps_equal_a_plain_recomputation(eager, tiny):
    model = dp.load_model(tiny("smolvlm"), dtype="float32", device="cpu")
    (train, y), (test, labels) = data(), data(split="test", layouts=2)
    train_states, test_states = (model.hidden_states(images, QUESTION) for images in (train, test))
    for component in ("vision", "lm_image"):
        logits = dp.fit_probe(train_states[component][3], y).logits(test_states[component][3])
        predicted = logits[..., :-1].argmax(-1)  # its recipe rules out ⊥
        maps = (predicted.numpy() == labels[:, None, None]).reshape(2, 12, *predicted.shape[1:]).mean(1)
        rows = eager.positions.query("component == @component and layer == 3")
        found = maps[rows["subset"], rows["row"].to_numpy(int), rows["col"].to_numpy(int)]
        np.testing.assert_allclose(rows["paper_accuracy"], found)
        layer = eager.layers.query("component == @component and layer == 3")
        assert layer["paper_max_acc"].item() == pytest.approx(maps.max((1, 2)).mean())


def test_patched_answers_equal_a_plain_recomputation(eager, tiny):
    model = dp.load_model(tiny("smolvlm"), dtype="float32", device="cpu")
    last = eager.positions.query("component == 'vision' and layer == 4")
    targets = torch.tensor((last["paper_accuracy"] > 0.5).to_numpy()).view(2, 1, 64)
    assert eager.vqa["patched_ratio"][5] == pytest.approx(targets.float().mean().item())
    (patches,) = model.projector_inputs(data(split="test", layouts=2)[0])
    expected = []
    for number, states in enumerate(patches):
        patched = [mean_patch(states[None], targets[number // 12], targets[number // 12])]
        prompt = model.prompt(QUESTION, message(["solid, dashed", "dashed, solid"][number // 2 % 2]))
        ((_, replies),) = model.replies(lambda _, patched=patched: patched, 1, prompt, max_new_tokens=3)
        expected += replies.texts
    texts = eager.answers.groupby("condition")["text"].agg(list)
    assert texts["paper_patched"] == expected != texts["clean"]


def test_a_job_records_how_it_was_made(reference):
    job = reference.jobs.iloc[0]
    folder = Path(job["results_dir"], "jobs", job["job"])
    record = json.loads((folder / "vision.record.json").read_text())
    assert record["format"] == record["method"] == 2 and record["config"]["data"]["per_class"] == 6
    assert record["versions"]["torch"] == torch.__version__.partition("+")[0]
    assert record["batch_sizes"]["vision"] == 32 and record["revision"] == job["revision"]
    assert pd.read_parquet(folder / "diagrams.parquet")["split"].value_counts().to_dict() == {
        "train": 24,
        "test": 24,
    }


def test_batch_size_and_spilling_change_nothing(reference, small_job, tmp_path, monkeypatch):
    spilled = []
    map_file = workspace.Workspace._map_file
    monkeypatch.setattr(
        workspace.Workspace, "_map_file", lambda self, size: spilled.append(size) or map_file(self, size)
    )
    monkeypatch.setattr(demand.Demand, "budget", 0)
    assert_same_tables(
        dp.run(small_job(tmp_path, "batch_size=5")), reference, but=["choice_mass"]
    )  # it is a float32 sum
    assert spilled and not list(tmp_path.glob("scratch/*"))


def test_memory_holds_one_layer_and_a_test_image_is_encoded_once(small_job, tmp_path, monkeypatch):
    held, encoded = [], []
    allocate = workspace.Workspace.allocate

    def watched(self, shape, dtype):
        held.append(self._free)
        return allocate(self, shape, dtype)

    def load(spec):
        model = real_load(spec)
        model.adapter.vision_blocks[0].mlp.register_forward_hook(lambda _, args, out: encoded.append(len(out)))
        return model

    real_load = loading.load
    monkeypatch.setattr(workspace.Workspace, "allocate", watched)
    monkeypatch.setattr(loading, "load", load)
    monkeypatch.setattr(session, "_loaded", {})
    monkeypatch.setattr(session, "self_check", lambda model: None)
    dp.run(small_job(tmp_path))
    assert sum(encoded) == fitting.LEAD_IN_IMAGES + 24 + 2 * 12
    vision_layer, image_tokens = 24 * 64 * 32 * 4, 24 * 16 * 48 * 4
    # Before each training allocation: nothing, the vision layer, and then only the image tokens.
    assert [round(held[0] - free) for free in held[:4]] == [0, vision_layer, image_tokens, 0]


@pytest.fixture(scope="module")
def two_model_sweep(small_job, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    presets = {family: tiny(family).parent for family in ("qwen3", "gemma3")}
    for family in presets:
        (folder / family).symlink_to(tiny(family))
    settings = ["model=qwen3,gemma3", "aspect=glob(*)"]
    small = small_job(
        folder / "results",
        f"model.checkpoint={folder}/${{model.name}}",
        "data.per_class=2",
        "data.layouts=1",
        "probe=linear",
    )
    loads, real_load = [], loading.load
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loading, "load", lambda spec: loads.append(spec) or real_load(spec))
        small = [setting for setting in small if not setting.startswith(("aspect=", "stages="))]
        return dp.run([*settings, *small]), loads, folder / "results"


def test_the_papers_sweep_finishes_all_22_jobs_and_loads_each_model_once(two_model_sweep):
    results, loads, folder = two_model_sweep
    assert len(results.jobs) == 22 and results.jobs["aspect"].nunique() == 11
    assert (results.jobs["stages"] == "audit,probe,vqa,intervene").all()
    assert len(loads) == 2
    assert len(dp.load_results(folder).jobs) == 22
    assert "gemma3" in (folder / "report.html").read_text()


def test_layer_0_of_the_text_never_beats_chance(two_model_sweep):
    results = two_model_sweep[0]
    first = results.layers.query("component == 'lm_text' and layer == 0")
    assert len(first) == 22 and (first["paper_max_acc"] <= first["chance"]).all()
    tokens = results.positions.query("component == 'lm_text' and layer == 0").merge(first[["job", "chance"]])
    assert (tokens["label_accuracy"] <= tokens["chance"] + 1e-9).all()


def test_every_layout_works_or_says_why_not(small_job, tmp_path):
    layouts = [file.stem for file in CONFIG_FOLDER.glob("layout/*.yaml")]
    aspects = "aspect=node_color,edge_existence,multi_hop_path,node_count"
    results = dp.run(small_job(tmp_path, aspects, "layout=glob(*)", "data.per_class=2", "data.layouts=1"))
    assert len(results.jobs) == 4 * len(layouts) == 20
    assert (results.vqa["accuracy"].notna() | (results.vqa["note"] != "")).all()
    random = results.vqa.query("layout == 'random' and condition == 'patched'").set_index("aspect")
    assert "no target region" in random["note"]["node_count"]
    assert (random["patched_ratio"].drop("node_count") > 0).all()
    regions = (
        results.positions.query("layout == 'random' and component == 'vision'").groupby("aspect")["region"].agg(set)
    )
    assert "target_edge" in regions["edge_existence"] and "target_node" not in regions["node_count"]


@pytest.mark.parametrize("family", ["qwen2_5", "llava"])
def test_the_other_families_run_with_the_papers_recipe(small_job, tmp_path, family):
    results = dp.run(small_job(tmp_path, "probe=paper", "probe.epochs=2", "layout=random", family=family))
    assert len(results.layers) == 15 and results.vqa["accuracy"].notna().all()
