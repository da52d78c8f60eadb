"""Real offline runs, read back."""

import json
import os
from types import SimpleNamespace

import pytest
from PIL import Image
from wandb_helpers import make_config, offline_runs, silent_server, synthetic, was_contacted

from diagram_probe.pipeline.dashboard import dashboard
from diagram_probe.pipeline.tracking.run import run_id, tracked

MARKUP = '<img src=x onerror="alert(1)"> $\\oops$ ${env} ⊥\n'


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """A job fails, another finishes, and the first is resumed, all where the environment asks for uploads."""
    root = tmp_path_factory.mktemp("sweep")
    whole = synthetic.make_job()
    whole = whole.replace(answers=whole.answers.assign(text=MARKUP + whole.answers["text"]))
    partial = synthetic.make_job(layout="random", sizes={"vision": (4, 16)}, conditions=("clean", "patched", "control"))
    partial = synthetic.with_note(partial, "control", "too few patches", applicable=False)
    error = RuntimeError("out of memory")
    with pytest.MonkeyPatch.context() as patch, silent_server(patch, root) as server:
        (root / "settings").write_text("[default]\nmode = online\n")
        asked = {"MODE": "online", "API_KEY": "0" * 40, "CONFIG_DIR": str(root), "SWEEP_ID": "theirs"}
        for name, value in asked.items():
            patch.setenv(f"WANDB_{name}", value)
        before = dict(os.environ)
        with pytest.raises(RuntimeError) as raised, tracked(*make_config(root), "a", ["vision", "vqa"]):
            raise error
        with tracked(*make_config(root, model="llava"), "b", ["vision", "vqa"]) as log:
            log(lambda: whole)
        with tracked(*make_config(root), "a", ["vqa", "vision"]) as log:
            log(lambda: partial)
        same_environment, contacted = dict(os.environ) == before, was_contacted(server)
    failed, finished, resumed = offline_runs(root)
    return SimpleNamespace(**locals())


def table(run, key):
    stored = json.loads(run.file(key).read_text())
    return [dict(zip(stored["columns"], row, strict=True)) for row in stored["data"]]


@pytest.mark.filterwarnings("ignore::DeprecationWarning:wandb_workspaces")
def test_the_run_has_all_that_the_dashboard_names(sweep):
    run, results, seen = sweep.finished, sweep.whole, set()
    for panel in (panel for section in dashboard("team").sections for panel in section.panels):
        seen.add(kind := type(panel).__name__)
        if kind == "LinePlot":
            [key] = panel.y
            component, column = key.split("/")
            rows = results.layers[results.layers["component"] == component].sort_values("layer")
            points = [point for point in run.history if key in point]
            assert run.axes[key] == panel.x
            assert [point[panel.x] for point in points] == list(rows["layer"])
            assert [point[key] for point in points] == pytest.approx(list(rows[column]))
        elif kind == "BarPlot":
            [key] = [metric.name for metric in panel.metrics]
            source, name, column = key.split("/")
            peaks = results.layers.sort_values("max_acc").groupby("component").last()
            expected = peaks if source == "peak" else results.vqa.set_index("condition")
            assert run.summary[key] == pytest.approx(expected.loc[name, column])
        elif kind == "MediaBrowser":
            [key] = panel.media_keys
            assert len(Image.open(run.file(key)).getcolors(1 << 20)) > 100
        else:
            assert table(run, panel.table_name)
    assert seen == {"LinePlot", "BarPlot", "MediaBrowser", "WeavePanelSummaryTable"}


def test_samples_show_each_diagram_with_its_own_answers_as_text(sweep):
    rows = table(sweep.finished, "tables/samples")
    assert [(row["subset"], row["image"]) for row in rows] == [(0, 0), (1, 0), (0, 1), (1, 1)]
    for row in rows:
        assert row["diagram"]
        for condition in ("clean", "patched"):
            assert row[f"{condition}_text"].startswith(f"{MARKUP}{condition} {row['subset']}/{row['image']}:")


def test_a_failure_is_marked_and_passes_through(sweep):
    assert sweep.raised.value is sweep.error
    assert [run.exit_code for run in (sweep.failed, sweep.finished, sweep.resumed)] == [1, 0, 0]


def test_a_resumed_job_continues_its_run(sweep):
    assert sweep.resumed.info["run_id"] == sweep.failed.info["run_id"]
    assert sweep.resumed.info["resume"]
    assert run_id("a", ["vision"]) != run_id("a", ["vision", "vqa"])


def test_jobs_in_one_process_have_their_own_runs(sweep):
    runs = (sweep.failed, sweep.finished)
    assert runs[0].info["run_id"] != runs[1].info["run_id"]
    assert [(run.config["job"], run.config["model"]["name"]) for run in runs] == [
        ("a", "smolvlm"),
        ("b", "llava"),
    ]
    assert {(run.info["project"], run.info["run_group"]) for run in runs} == {("probes", "sweep")}


def test_partial_results_log_only_what_there_is(sweep):
    run = sweep.resumed
    assert run.file("maps/vision").exists()
    assert not [key for key in run.summary if "lm_" in key or "paper_control" in key]
    assert "vqa/patched/accuracy" in run.summary
    assert "vqa/control/accuracy" not in run.summary
    control = table(run, "tables/vqa")[2]
    assert (control["condition"], control["accuracy"], control["note"]) == (
        "control",
        None,
        "too few patches",
    )


def test_offline_runs_keep_to_themselves(sweep):
    assert not sweep.contacted
    assert sweep.same_environment
    assert not list((sweep.root / "home").iterdir())
    assert not sweep.finished.kinds & {"stats", "output", "output_raw"}
