"""Real sweeps on the one-node cluster of `make test-slurm`."""

import re
import subprocess
import sys
import time
from itertools import islice

import pytest
from job_helpers import artefact_stamps, assert_same_tables, launch

import diagram_probe as dp

pytestmark = pytest.mark.slurm

CPU_ONLY = [f"model.resources.{setting}" for setting in ("gpus=0", "cpus=1", "mem_gb=4", "timeout_min=10")]


def submit(*arguments, cwd):
    """The running command, and the ids of its two jobs."""
    command = [sys.executable, "-m", "diagram_probe.launch", "-m", *arguments]
    sweep = subprocess.Popen(command, cwd=cwd, stderr=subprocess.PIPE, text=True)
    lines = list(islice((line for line in sweep.stderr if not line.startswith("warning:")), 2))
    ids = re.findall(r" as (\d+_\d+);", "".join(lines))
    assert len(ids) == 2, lines
    return sweep, ids


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_an_array_that_is_rejoined_and_requeued_equals_a_local_run(small_job, tmp_path, monkeypatch):
    gate, root = tmp_path / "gate", tmp_path / "cluster"
    monkeypatch.setenv("GATE", str(gate))
    jobs = ["aspect=node_color,edge_style", "probe._target_=eager_recipe.GatedRecipe"]
    local = dp.run(small_job(tmp_path / "local", *jobs))
    gate.touch()  # holds the first job still, part of the way through
    settings = small_job(root, *jobs, "stages=[probe,vqa,intervene,report]", "hydra.launcher.array_parallelism=1")
    sweep, ids = submit("hydra/launcher=slurm", *CPU_ONLY, *settings, cwd=tmp_path)
    assert len({job.partition("_")[0] for job in ids}) == 1

    wait_until(lambda: list(root.glob("probes/vision*")))
    (log,) = root.glob(f"logs/*/.submitit/{ids[0]}/*.out")
    sweep.kill()
    sweep.communicate()
    sweep, awaited = submit("hydra/launcher=slurm", *CPU_ONLY, *settings, cwd=tmp_path)
    assert awaited == ids

    kept = artefact_stamps(root)
    subprocess.run(["scancel", "--signal=USR2", ids[0]], check=True)  # what SLURM sends before a timeout
    wait_until(lambda: "Requeued job" in log.read_text())
    assert not list(root.glob("jobs/*"))
    gate.unlink()

    errors = sweep.communicate(timeout=400)[1]
    assert sweep.returncode == 0, errors
    assert log.read_text().count("Starting with JobEnvironment") == 2
    assert kept.items() <= artefact_stamps(root).items()
    results = dp.load_results(root)
    for job in local.jobs["job"]:
        assert_same_tables(results.select(job), local.select(job))
    assert (root / "report.html").exists()


def test_a_cancelled_job_is_reported_and_stops_no_other(small_job, tmp_path, monkeypatch):
    monkeypatch.setenv("SBATCH_JOB_NAME", "mine")
    plain = ["hydra/launcher=submitit_slurm", "hydra.launcher.mem_gb=4", "hydra.launcher.cpus_per_task=1"]
    settings = [*plain, *small_job(tmp_path, "seed=0,1", "hydra.launcher.array_parallelism=1")]
    sweep, ids = submit(*settings, cwd=tmp_path)
    assert subprocess.check_output(["squeue", "-h", "-j", ids[1], "--format=%j"], text=True).strip() == "mine"
    subprocess.run(["scancel", ids[1]], check=True)  # still waiting: a running job may outlast the signal
    errors = sweep.communicate(timeout=300)[1]
    assert sweep.returncode == 1
    assert "1 of 2 jobs failed" in errors and "seed=1: was cancelled" in errors
    assert dp.load_results(tmp_path).jobs["seed"].tolist() == [0]

    assert launch("-m", *settings, cwd=tmp_path).returncode == 0  # the cancelled job is submitted afresh
    assert sorted(dp.load_results(tmp_path).jobs["seed"]) == [0, 1]
