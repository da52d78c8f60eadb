import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from job_helpers import assert_same_tables, launch

import diagram_probe as dp
from diagram_probe.models import loading, machine
from diagram_probe.pipeline import cli
from diagram_probe.pipeline.config.schema import CONFIG_FOLDER
from diagram_probe.pipeline.launching import remote
from diagram_probe.pipeline.launching.sweeps import Sweep
from diagram_probe.pipeline.session import limits


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs the command line in this process: its exit status, output and error lines."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["diagram-probe", *arguments])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        out, err = capsys.readouterr()
        return stop.value.code, out, err.splitlines()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "150")
    return run


@pytest.fixture
def no_weights(monkeypatch):
    monkeypatch.setattr(loading, "load", lambda *args: pytest.fail("weights were loaded"))


@pytest.mark.parametrize(
    "choice",
    [file.relative_to(CONFIG_FOLDER).with_suffix("") for file in sorted(CONFIG_FOLDER.glob("*/**/*.yaml"))],
    ids=str,
)
def test_every_config_composes(choice):
    prefix = "+" if choice.parent.name == "experiment" else ""
    assert Sweep([f"{prefix}{choice.parent}={choice.name}"], multirun=False).requests


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("data.per_clas=3", "data.per_clas"),
        ("+data.per_clas=3", "per_clas"),
        ("+sed=3", "sed"),
        ("data.per_class=many", "many"),
        ("data.per_class=1", "data.per_class"),
        ("data.per_class=1000000000", "data.per_class"),
        ("data.layouts=0", "data.layouts"),
        ("seed=-1", "seed"),
        ("aspect=node_colour", "node_color"),
        ("aspect=node_color,node_shape", "-m"),
        ("aspect=glob(colour*)", "matches nothing"),
        ("aspect.labels=[solid,wavy]", "wavy"),
        ("aspect.question=''", "aspect.question"),
        ("aspect._target_=nowhere.Aspect", "nowhere"),
        ("model.name=../up", "model.name"),
        ("stages=[probes]", "probes"),
        ("stages=[]", "stages"),
        ("stages=probe", "stages"),
        ("stages=probe,vqa", "'stages=[probe,vqa]'"),
        ("dtype=float16", "float16"),
        ("device=tpu", "tpu"),
        ("device=cuda:99", "cuda:99"),
        ("probe.l2=-1", "l2"),
        ("+probe.epochs=5", "epochs"),
        ("prompt.template='{choices} {question}'", "prompt.template"),
        ("wandb.mode=on", "wandb.mode"),
        ("memory_gb=0.2", "raise memory_gb"),
        ("model.image_size=100", "multiple of 16"),
        ("model.checkpoint=/no/such/folder", "/no/such/folder"),
        ("model.revision=main", "is a folder"),
        ("results_dir=/dev/null/results", "results_dir"),
        ("seed=(", "("),
        ("--config-dir=missing", "missing"),
    ],
)
def test_bad_input_gives_one_line_before_any_long_work(command, small_job, tmp_path, no_weights, setting, named):
    status, _, lines = command(*small_job(tmp_path / "results", setting))
    errors = [line for line in lines if not line.startswith(("[1/1]", "warning: not enough data"))]
    assert status != 0
    assert len(errors) == 1 and errors[0].startswith("error: ") and named in errors[0]


def test_a_bad_value_late_in_a_sweep_stops_it_before_the_first_job(command, small_job, tmp_path, no_weights):
    status, _, lines = command("-m", *small_job(tmp_path, "data.per_class=4,0"))
    assert (status, len(lines)) == (2, 1)


def test_failed_jobs_are_listed_and_stop_no_other(command, small_job, tmp_path):
    status, out, lines = command("-m", *small_job(tmp_path, "model.image_size=100,64,50", "stages=[vqa,report]"))
    assert status == 1 and "edge_style" in out
    assert lines[-3] == "2 of 3 jobs failed:"
    assert "model.image_size=100" in lines[-2] and "model.image_size=50: model.image_size must" in lines[-1]
    assert len(dp.load_results(tmp_path).jobs) == 1 and (tmp_path / "report.html").exists()


def test_a_dry_run_shows_needs_and_state(command, small_job, reference, tmp_path, no_weights):
    results = shutil.copytree(reference.jobs["results_dir"][0], tmp_path / "results")
    status, out, _ = command("-m", *small_job(results, "data.per_class=6,100", "dry_run=true"))
    header, done, to_do, shortage, *_ = out.splitlines()
    assert "per_class=6: not enough data" in shortage
    assert status == 0 and "Memory GB" in header and "Disk GB" in header
    assert " 48 " in done and "done" in done and " 800 " in to_do and "to do" in to_do
    status, out, lines = command(*small_job(results, "seed=1", "memory_gb=0.5", "dry_run=true"))
    assert status == 1 and "refused" in out and "raise memory_gb" in lines[-1]


def test_too_little_disk_is_refused(command, small_job, tmp_path, no_weights, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    status, _, lines = command(*small_job(tmp_path))
    assert status == 1 and "move results_dir" in lines[-1]


def test_a_model_too_large_for_the_gpu_is_refused(command, small_job, tmp_path, no_weights, monkeypatch):
    import torch

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(machine, "_cuda_works", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (10**9, 10**9))
    status, _, lines = command(*small_job(tmp_path, "device=cuda"))
    assert status == 1 and "model.device_map=auto" in lines[-1]


def test_the_report_stage_alone_needs_no_checkpoint(command, reference, tmp_path):
    assert "no finished job" in command("stages=[report]")[2][-1]
    shutil.copytree(reference.jobs["results_dir"][0], tmp_path / "results", dirs_exist_ok=True)
    assert command("stages=[report]", "model.checkpoint=/gone")[0] == 0
    assert "edge_style" in (tmp_path / "results/report.html").read_text()


def test_memory_follows_slurm_and_cgroup_limits(monkeypatch, tmp_path):
    (tmp_path / "job/step").mkdir(parents=True)
    for file, text in {
        "own": "0::/job/step\n",
        "job/step/memory.max": "max\n",
        "job/memory.max": "500000000\n",
    }.items():
        (tmp_path / file).write_text(text)
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    assert limits.memory_limit(None) == 0.9 * 500e6
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "300")
    assert limits.memory_limit(None) == 0.9 * 300 * 2**20
    assert limits.memory_limit(2) == 2e9


def test_each_model_gets_its_own_slurm_request_and_a_pinned_dtype():
    requests = Sweep(
        ["model=smolvlm,gemma3", "hydra/launcher=slurm", "hydra.launcher.timeout_min=7"], multirun=True
    ).requests
    asked = [(r.launcher["mem_gb"], r.launcher["timeout_min"], r.launcher["gpus_per_node"]) for r in requests]
    assert asked == [(16, 7, 1), (64, 7, 1)]
    assert {request.config.dtype for request in requests} == {"bfloat16"}


def test_the_jobs_of_a_sweep_share_one_moment(tmp_path):
    clock = "${now:%H-%M-%S-%f}"
    overrides = ["seed=0,1,2", "hydra/launcher=slurm", f"results_dir={tmp_path}/{clock}", f"hydra.sweep.dir={clock}"]
    requests = Sweep(overrides, multirun=True).requests
    [folder] = {request.config.results_dir for request in requests}
    assert {request.launcher["submitit_folder"] for request in requests} == {f"{Path(folder).name}/.submitit/%j"}


def test_a_users_file_that_hydra_would_ignore_is_refused(command, tmp_path):
    (tmp_path / "mine/model").mkdir(parents=True)
    (tmp_path / "mine/model/qwen3.yaml").write_text("name: qwen3")
    assert "rename" in command("--config-dir", "mine")[2][0]


def test_help_and_a_finished_job_never_import_transformers(small_job, reference, tmp_path):
    results = shutil.copytree(reference.jobs["results_dir"][0], tmp_path / "results")
    for arguments, shown in ((["--help"], "aspect: edge_color"), (small_job(results), "edge_style")):
        command = [sys.executable, "-X", "importtime", Path(dp.__file__).with_name("launch.py"), *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert shown in done.stdout
        assert not {"torch", "transformers", "matplotlib"} & {line.split()[-1] for line in done.stderr.splitlines()}


def test_submitit_local_gives_the_same_results_and_logs_to_wandb(small_job, reference, tmp_path):
    done = launch("-m", "hydra/launcher=submitit_local", *small_job(tmp_path, "wandb.mode=offline"), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert_same_tables(dp.load_results(tmp_path), reference)
    assert list(tmp_path.glob("wandb/offline-run-*/files/media/images/**/*.png"))


def test_a_missing_checkpoint_is_named_at_once_and_fails_only_its_own_jobs(command, small_job, tiny, tmp_path):
    status, _, lines = command("-m", *small_job(tmp_path, f"model.checkpoint=/gone,{tiny('llava')}"))
    assert status == 1 and "/gone" in lines[0] and "/gone" in lines[-1]
    assert len(dp.load_results(tmp_path).jobs) == 1


@pytest.mark.parametrize(
    ("overrides", "names"),
    [
        (["model.checkpoint=Qwen/Qwen3-VL-2B-Instruct"], ["Qwen3-VL-2B-Instruct"]),
        (["model=qwen3", "model.checkpoint=/runs/a"], ["qwen3"]),
        (["model=qwen3", "model.checkpoint=/runs/a,'/runs/my b/'"], ["a", "my_b"]),
        (["model.checkpoint=/runs/a", "model.name=mine"], ["mine"]),
    ],
)
def test_a_checkpoint_is_not_labelled_as_a_model_that_nobody_chose(overrides, names):
    assert [request.config.model.name for request in Sweep(overrides, multirun=True).requests] == names


def test_a_job_that_cannot_fit_its_slurm_request_is_not_submitted(command, small_job, tmp_path, no_weights):
    status, _, lines = command(*small_job(tmp_path, "hydra/launcher=slurm", "model.resources.mem_gb=1"))
    assert status == 1 and "model.resources.mem_gb" in lines[-1]
    assert not list(tmp_path.glob("logs/*"))


@pytest.mark.parametrize("visible", ["2,3", None])
def test_a_local_job_sees_the_gpus_of_its_command(visible, monkeypatch):
    monkeypatch.setattr(os, "environ", {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})
    monkeypatch.setattr(remote.RemoteJob, "__call__", lambda *_: os.environ.get("CUDA_VISIBLE_DEVICES"))
    task = remote.LocalJob()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    assert task(None, None) == visible


@pytest.mark.parametrize(
    ("experiment", "models", "jobs", "per_class"),
    [("smolvlm_study", ["smolvlm"], 11, 40), ("paper", ["qwen3", "qwen2_5", "llava", "gemma3"], 22, 100)],
)
def test_a_study_preset_sweeps_every_aspect_model_by_model(experiment, models, jobs, per_class):
    configs = [request.config for request in Sweep([f"+experiment={experiment}"], multirun=False).requests]
    assert [config.model.name for config in configs] == [model for model in models for _ in range(jobs)]
    assert len({config.aspect.name for config in configs}) == 11
    assert {config.data.per_class for config in configs} == {per_class}
