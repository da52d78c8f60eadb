"""Hydra's callbacks, its joblib launcher and its Optuna sweeper, through the command line."""

import json
import shutil

import pytest
from job_helpers import assert_same_tables, launch
from omegaconf import OmegaConf

import diagram_probe as dp

CALLBACK = """
import json, os
from hydra.experimental.callback import Callback

class Diary(Callback):
    def __init__(self, file):
        self.file = file

    def note(self, *event):
        with open(self.file, "a") as stream:
            print(json.dumps(event), file=stream)

    def on_run_start(self, config, **_): self.note("run starts")
    def on_run_end(self, config, job_return, **_): self.note("run ends", job_return.status.name)
    def on_multirun_start(self, config, **_): self.note("sweep starts")
    def on_multirun_end(self, config, **_): self.note("sweep ends")
    def on_job_start(self, config, **_): self.note("job starts", config.model.image_size, os.environ.get("MINE"))
    def on_job_end(self, config, job_return, **_): self.note("job ends", job_return.status.name)
"""


@pytest.fixture
def diary(tmp_path):
    """The overrides that add a callback, and what it has noted."""
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/diary.py").write_text(CALLBACK)
    file = tmp_path / "diary.jsonl"
    overrides = [f"+hydra.callbacks.diary={{_target_:diary.Diary,file:{file}}}", "+hydra.job.env_set.MINE=set"]
    return overrides, lambda: [json.loads(line) for line in file.read_text().splitlines()]


def test_callbacks_hear_of_a_sweep_and_of_each_job_even_if_it_fails(small_job, tmp_path, diary):
    settings = small_job(tmp_path / "results", "model.image_size=100,32", "stages=[vqa]")
    with pytest.raises(RuntimeError, match="multiple of 16"):
        dp.run([*settings, *diary[0]], config_dir=tmp_path / "mine")
    assert diary[1]() == [
        ["sweep starts"],
        *(["job starts", 100, "set"], ["job ends", "FAILED"], ["job starts", 32, "set"], ["job ends", "COMPLETED"]),
        ["sweep ends"],
    ]


@pytest.mark.parametrize("launcher", ["basic", "submitit_local"])
def test_callbacks_hear_of_a_single_run_wherever_it_is(small_job, tmp_path, diary, launcher):
    stages = "stages=[audit]" if launcher == "basic" else "stages=[vqa]"
    settings = small_job("results", stages, f"hydra/launcher={launcher}")
    done = launch("--config-dir", "mine", *settings, *diary[0], cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert diary[1]()[:3] == [["run starts"], ["job starts", None, "set"], ["job ends", "COMPLETED"]]
    assert diary[1]()[3] == ["run ends", "COMPLETED"]
    assert {path.name for path in tmp_path.iterdir()} == {"mine", "results", "diary.jsonl"}


def test_joblib_gives_the_same_results_and_outlasts_a_failure(small_job, reference, tmp_path, diary):
    settings = small_job("results", "model.image_size=100,null", "stages=[probe,vqa,intervene,report]")
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    done = launch("-m", "--config-dir", "mine", *settings, *launcher, *diary[0], cwd=tmp_path)
    assert done.returncode == 1 and "1 of 2 jobs failed" in done.stderr and "edge_style" in done.stdout, done.stderr
    assert_same_tables(dp.load_results(tmp_path), reference)
    assert (tmp_path / "results/report.html").exists() and len(diary[1]()) == 6


@pytest.mark.parametrize(
    "plugin", [[], ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=1", "objective=vqa/clean/choice_mass"]]
)
def test_relative_paths_start_where_the_command_was_typed(small_job, tiny, tmp_path, monkeypatch, plugin):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny("qwen3"), tmp_path / "tuned")
    settings = small_job("results", "stages=[vqa]", "model.checkpoint=tuned", "seed=0,1", "hydra.job.chdir=true")
    assert not dp.run([*settings, *plugin]).vqa.empty
    assert set(tmp_path.rglob("jobs")) == {tmp_path / "results/jobs"}


def test_optuna_finds_the_setting_whose_score_is_best(small_job, tmp_path):
    sweeper = "hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "hydra.sweeper.sampler.seed=0"
    search = (
        "render.arrow_scale=interval(1.0,2.0)",
        "objective=vqa/clean/choice_mass",
        "hydra.sweeper.direction=maximize",
    )
    results = dp.run(small_job(tmp_path, "stages=[vqa]", "data.layouts=1", *sweeper, *search))
    scores = results.vqa.merge(results.jobs[["job", "render.arrow_scale"]]).sort_values("choice_mass")
    assert scores["choice_mass"].nunique() == 4
    best = OmegaConf.load(next(tmp_path.glob("logs/*/optimization_results.yaml")))
    assert best.best_value == scores["choice_mass"].iloc[-1]
    assert best.best_params["render.arrow_scale"] == scores["render.arrow_scale"].iloc[-1]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (["hydra/sweeper=optuna", "seed=0,1"], "needs a score to optimise"),
        (["hydra/sweeper=optuna", "seed=0,1", "objective=accuracy"], "objective takes"),
        (["hydra/sweeper=optuna", "seed=0,1", "dry_run=true"], "chooses its jobs as it goes"),
        (["render.arrow_scale=interval(1,2)"], "hydra/sweeper=optuna"),
        (["hydra.sweeper.max_batch_size=2"], "array_parallelism"),
        (["+hydra.callbacks.mine._target_=no.Such"], "no.Such"),
    ],
)
def test_what_cannot_work_is_refused_before_any_job(small_job, tmp_path, settings, named):
    with pytest.raises(dp.UsageError, match=named):
        dp.run(small_job(tmp_path, *settings))
    assert not list(tmp_path.glob("jobs/*"))
