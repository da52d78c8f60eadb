import json
import os
import shutil
import signal
from pathlib import Path
from socket import gethostname
from uuid import UUID

import pytest
import torch
from job_helpers import artefact_stamps, assert_same_tables, start

import diagram_probe as dp
from diagram_probe.errors import UsageError
from diagram_probe.pipeline.measuring import fitting
from diagram_probe.pipeline.session import session
from diagram_probe.pipeline.store import files
from diagram_probe.probing.recipes import LinearRecipe


@pytest.fixture
def finished(reference, tmp_path):
    return shutil.copytree(reference.jobs["results_dir"][0], tmp_path / "results")


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setattr(session.Session, "__init__", lambda *args, **options: pytest.fail("the model was loaded"))


@pytest.fixture
def fits(monkeypatch):
    """Grows by one for each layer that is fitted."""
    calls, fit = [], LinearRecipe.fit
    monkeypatch.setattr(LinearRecipe, "fit", lambda *args, **options: calls.append(1) or fit(*args, **options))
    return calls


def test_a_finished_job_is_not_run_again(reference, small_job, finished, no_model):
    assert_same_tables(dp.run(small_job(finished, "batch_size=3", "memory_gb=5")), reference)


@pytest.mark.parametrize(
    ("dying_at", "probes_left"),
    [
        ("probes/lm_image", 10),
        ("predictions/lm_text", 0),
        ("answers/clean", 0),
        ("answers/control", 0),
        ("lm_image.record.json", 0),
        ("report.html", 0),
    ],
)
def test_a_killed_job_resumes_to_the_same_tables(reference, small_job, tmp_path, fits, dying_at, probes_left):
    overrides = small_job(tmp_path, "stages=[probe,vqa,intervene,report]")

    def die_halfway_through_a_write():
        replace = Path.replace

        def dying(draft, target):
            if dying_at in str(target):
                os.truncate(draft, 10)
                os.kill(os.getpid(), signal.SIGKILL)
            return replace(draft, target)

        Path.replace = dying
        dp.run(overrides)

    child = start(die_halfway_through_a_write)
    child.join()
    assert child.exitcode == -signal.SIGKILL
    kept = artefact_stamps(tmp_path)
    assert kept and list(tmp_path.glob("scratch/*"))
    assert_same_tables(dp.run(overrides), reference)
    assert kept.items() <= artefact_stamps(tmp_path).items()
    assert len(fits) == probes_left
    assert (tmp_path / "report.html").exists() and not list(tmp_path.glob("scratch/*"))


def test_separate_components_and_stages_add_up(reference, small_job, tmp_path):
    only = dp.run(small_job(tmp_path, "component=lm_text", "stages=[probe]"))
    assert set(only.layers["component"]) == {"lm_text"} and only.vqa.empty
    assert dp.run(small_job(tmp_path, "component=lm_text", "stages=[intervene]")).layers.empty
    dp.run(small_job(tmp_path, "component=lm_image,vision", "stages=[probe]"))
    whole = dp.load_results(tmp_path)
    assert_same_tables(whole, reference)
    assert whole.jobs[["component", "stages"]].values.tolist() == [
        ["vision,lm_image,lm_text", "audit,probe,vqa,intervene"]
    ]


@pytest.mark.parametrize(
    ("change", "fitted"),
    [
        ("layout=circle", 0),
        ("data.layouts=3", 0),
        ("prompt.max_new_tokens=2", 5),
        ("+aspect.aliases.solid=[plain]", 5),
        ("aspect.question=Which style", 5),
        ("prompt.template='{question} {choices}'", 5),
        ("probe.l2=0.5", 15),
        ("seed=1", 15),
        ("data.per_class=4", 15),
        ("dtype=bfloat16", 15),
        ("model.image_size=32", 15),
    ],
)
def test_a_changed_setting_is_a_new_job_that_shares_what_it_can(reference, small_job, finished, fits, change, fitted):
    before = artefact_stamps(finished)
    dp.run(small_job(finished, change.replace("+aspect", "++aspect")))
    assert len(fits) == fitted
    assert before.items() <= artefact_stamps(finished).items()
    results = dp.load_results(finished)
    assert len(results.jobs) == 2
    assert_same_tables(results.select(reference.jobs["job"]), reference)


def test_a_checkpoint_replaced_in_its_folder_shares_nothing(small_job, tiny, tmp_path, fits):
    for family in ("smolvlm", "llava"):
        shutil.rmtree(tmp_path / "model", ignore_errors=True)
        shutil.copytree(tiny(family), tmp_path / "model")
        dp.run(small_job(tmp_path / "results", f"model.checkpoint={tmp_path / 'model'}"))
    assert len(fits) == 30
    assert dp.load_results(tmp_path / "results").positions.groupby("job").size().nunique() == 2


def test_jobs_that_run_at_once_do_no_harm(reference, small_job, tmp_path):
    children = [start(lambda s=s: dp.run(small_job(tmp_path, s))) for s in ("seed=0", "seed=0", "layout=circle")]
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0, 0, 0]
    assert_same_tables(dp.load_results(tmp_path).select(reference.jobs["job"]), reference)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named_and_costs_nothing_finished(reference, small_job, finished, monkeypatch):
    write = files.ResultsFolder.write

    def filling(self, path, content):
        if path.parent.name == "answers":
            patch.setattr(files, "uuid4", lambda: UUID(int=0))
            (self.scratch / f"{gethostname()}+{os.getpid()}+{UUID(int=0).hex}").symlink_to("/dev/full")
        write(self, path, content)

    with monkeypatch.context() as patch:
        patch.setattr(files.ResultsFolder, "write", filling)
        with pytest.raises(RuntimeError, match=r"No space left on device.*run the same command again"):
            dp.run(small_job(finished, "seed=1"))
    assert_same_tables(dp.load_results(finished), reference)
    kept = artefact_stamps(finished)
    assert len(dp.run(small_job(finished, "seed=1")).vqa) == 7
    assert kept.items() <= artefact_stamps(finished).items()


@pytest.mark.parametrize("name", ["vision.positions.parquet", "vision.record.json"])
def test_a_truncated_table_is_named_left_out_and_rebuilt(reference, small_job, finished, no_model, capsys, name):
    (file,) = finished.glob(f"jobs/*/{name}")
    os.truncate(file, 100)
    assert set(dp.load_results(finished).layers["component"]) == {"lm_image", "lm_text"}
    assert f"{file} is damaged" in capsys.readouterr().err
    assert_same_tables(dp.run(small_job(finished)), reference)


@pytest.mark.parametrize("patterns", [["answers/control*"], ["predictions/vision*", "probes/vision*"]])
def test_truncated_artefacts_are_computed_again(reference, small_job, finished, capsys, patterns):
    shutil.rmtree(finished / "jobs")
    for pattern in patterns:
        os.truncate(next(finished.glob(pattern)), 200)
    assert_same_tables(dp.run(small_job(finished)), reference)
    assert "is damaged and will be computed again" in capsys.readouterr().err


def test_a_newer_format_is_refused_and_not_overwritten(small_job, finished):
    (file,) = finished.glob("jobs/*/vqa.record.json")
    file.write_text(json.dumps({"format": 3}))
    for action in (lambda: dp.load_results(finished), lambda: dp.run(small_job(finished))):
        with pytest.raises(UsageError, match="newer diagram-probe"):
            action()


def test_copied_results_count_once(reference, finished):
    shutil.copytree(finished, finished.parent / "backup")
    assert_same_tables(dp.load_results(finished.parent), reference)


def test_an_interrupted_component_keeps_its_fitted_layers(reference, small_job, tmp_path, fits, monkeypatch):
    def stopping(*args, **options):
        if len(fits) == 8:
            raise KeyboardInterrupt
        return fit(*args, **options)

    fit = LinearRecipe.fit
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting, "SAVE_EVERY_SECONDS", -1)
        patch.setattr(LinearRecipe, "fit", stopping)
        dp.run(small_job(tmp_path))
    assert_same_tables(dp.run(small_job(tmp_path)), reference)
    assert len(fits) == 15 and not list(tmp_path.glob("probes/*partial*"))


def test_a_fit_that_runs_out_of_gpu_memory_is_done_again_on_the_cpu(reference, small_job, tmp_path, monkeypatch):
    def failing_once(*args, **options):
        monkeypatch.setattr(LinearRecipe, "fit", fit)
        raise torch.OutOfMemoryError

    fit = LinearRecipe.fit
    monkeypatch.setattr(LinearRecipe, "fit", failing_once)
    assert_same_tables(dp.run(small_job(tmp_path)), reference)


def test_overlapping_writes_keep_their_own_contents(tmp_path, monkeypatch):
    folder, fsync = files.ResultsFolder(tmp_path), os.fsync

    def interleaved(descriptor):
        monkeypatch.setattr(os, "fsync", fsync)
        folder.tidy()
        folder.write(tmp_path / "second", b"second")

    monkeypatch.setattr(os, "fsync", interleaved)
    folder.write(tmp_path / "first", b"first")
    assert [(tmp_path / name).read_text() for name in ("first", "second")] == ["first", "second"]


def test_another_nodes_draft_is_cleared_only_once_it_is_old(tmp_path):
    folder = files.ResultsFolder(tmp_path)
    fresh, old = (folder.scratch / f"node7+999999999+{name}" for name in ("fresh", "old"))
    for draft in (fresh, old):
        draft.touch()
    os.utime(old, (0, 0))
    folder.tidy()
    assert list(folder.scratch.iterdir()) == [fresh]
