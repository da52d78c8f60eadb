"""The audit and the exports."""

import json

import pandas as pd
import pytest
from job_helpers import launch
from PIL import Image

import diagram_probe as dp
from diagram_probe.data_gen.audit import floors as audit

LEAKY = """
from diagram_probe.data_gen import Aspect


class Leaky(Aspect):
    target_nodes = ("A",)

    def sample(self, label, scene):
        return scene.connect(scene.random_graph(3 if label == "few" else 5))
"""


def test_the_audit_needs_no_model_and_prints_a_planted_leak(tmp_path):
    (tmp_path / "mine/aspect").mkdir(parents=True)
    (tmp_path / "mine/leaky.py").write_text(LEAKY)
    (tmp_path / "mine/aspect/leaky.yaml").write_text(
        "_target_: leaky.Leaky\nname: leaky\nquestion: Q?\nlabels: [few, many]"
    )
    settings = ["aspect=leaky", "stages=[audit]", "audit.min_train=0", "audit.min_test=0", "data.per_class=20"]
    done = launch("--config-dir", "mine", *settings, "model.checkpoint=/no/such/model", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "100.0" in done.stdout
    results = dp.load_results(tmp_path / "results")
    [row] = results.audit.itertuples()
    assert (row.model, row.floor, row.balanced, row.duplicates_across_splits) == ("none", 1, True, 0)
    assert results.shortcuts.query("test == 'across layouts' and feature == 'edge_count'")["leaks"].item()


def test_a_probing_job_has_the_floor_of_a_larger_audit_that_other_models_share(small_job, tmp_path, monkeypatch):
    settings = ["aspect=node_color", "data.per_class=2", "component=lm_text", "stages=[probe]"]
    settings += ["audit.min_train=320", "audit.min_test=1200"]
    results = dp.run(small_job(tmp_path, *settings))
    assert results.layers["floor"].to_numpy() == pytest.approx(0.2, abs=0.035)  # one of the five colours on show
    assert results.audit["test_images"].item() == 32
    monkeypatch.setattr(audit, "find_shortcuts", lambda *args, **options: pytest.fail("audited again"))
    assert set(dp.run(small_job(tmp_path, *settings, family="llava")).layers["floor"]) == set(results.layers["floor"])


def test_exported_images_are_those_that_the_model_saw(small_job, tmp_path):
    dp.run(small_job(tmp_path, "stages=[vqa,export_data]"))
    [folder] = (tmp_path / "datasets").iterdir()
    for split in ("train", "test"):
        expected = dp.make_dataset("edge_style", split=split, per_class=6, layouts=2, size=64)
        rows = list(map(json.loads, (folder / split / "metadata.jsonl").read_text().splitlines()))
        assert len(rows) == len(expected)
        for row, sample in zip(rows, expected, strict=True):
            assert Image.open(folder / split / row["file_name"]).tobytes() == sample.image.tobytes()
            assert sample.label is None or row["label"] == sample.label


def test_figures_and_tables_are_exported_from_stored_results(small_job, tmp_path):
    with pytest.raises(RuntimeError, match="no finished job"):
        dp.run([f"results_dir={tmp_path}", "stages=[export]"])
    dp.run(small_job(tmp_path, "component=lm_text", "stages=[probe]"))
    dp.run([f"results_dir={tmp_path}", "stages=[export]", "model.checkpoint=/no/such/model"])
    names = {kind: {file.stem for file in tmp_path.glob(f"export/*/*.{kind}")} for kind in ("pdf", "png", "csv", "tex")}
    assert names["pdf"] == names["png"] != set() and names["csv"] == names["tex"] != set()
    assert all(len(pd.read_csv(file)) for file in tmp_path.glob("export/tables/*.csv"))
