"""A job that probes only the vision encoder neither loads the language model nor is charged for it."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from job_helpers import artefact_stamps, plan_of

import diagram_probe as dp
from diagram_probe.benchmarks import architectures
from diagram_probe.models import loading
from diagram_probe.models.vision_only import vision_weight_bytes
from diagram_probe.pipeline.baselines.pixels import PixelStates
from diagram_probe.pipeline.launching.preview import examine
from diagram_probe.pipeline.measuring import demand, schedule
from diagram_probe.pipeline.measuring.series import States
from diagram_probe.pipeline.session import session

SMALL = ("data.per_class=2", "data.layouts=1", "probe.l2=0.01", "stages=[probe]", "component=vision")


@dataclass(frozen=True)
class OwnEdit(States):
    def edit(self, image):
        return image.rotate(180)


@dataclass(frozen=True)
class OwnStream(States):
    def stream(self, *args, **options):
        return super().stream(*args, **options)


@pytest.fixture
def loads(monkeypatch):
    """Whether each load was of the vision encoder alone."""
    found, load = [], loading.load
    monkeypatch.setattr(loading, "load", lambda spec: found.append(spec.vision_only) or load(spec))
    monkeypatch.setattr(session, "_loaded", {})
    return found


def test_a_full_job_reuses_the_probes_and_its_model_then_serves_vision_jobs(small_job, tmp_path, loads, monkeypatch):
    def run(folder, *extra):
        return dp.run(small_job(tmp_path / folder, *SMALL, *extra))

    alone = run("first")
    stamps = artefact_stamps(tmp_path / "first")
    run("first", "stages=[probe,vqa]")
    assert stamps.items() < artefact_stamps(tmp_path / "first").items()

    served = run("second")
    assert loads == [True, False]
    assert {file.name for file in artefact_stamps(tmp_path / "second")} == {file.name for file in stamps}
    pd.testing.assert_frame_equal(alone.positions, served.positions, check_exact=True)

    def with_a_huge_language_model(job, wanted, spec, **options):
        found = demand.estimate(job, wanted, spec, **options)
        return found if spec.vision_only else replace(found, fixed=2 * found.limit)

    monkeypatch.setattr(schedule, "estimate", with_a_huge_language_model)
    run("third")
    assert loads == [True, False, True]


def test_a_dry_run_plans_the_language_model_only_where_it_is_loaded(small_job, tmp_path):
    def weights(*extra):
        return examine(SimpleNamespace(cluster=None), plan_of(small_job(tmp_path, *SMALL, *extra)))[0].weights

    assert weights() < weights("baselines=[random_weights]")


def test_another_component_or_a_users_own_stream_gets_the_whole_model(small_job, tmp_path):
    plan = plan_of(small_job(tmp_path, *SMALL))
    whole, series = plan.job.model_spec("cpu"), plan.measurements[0]
    assert demand.least_spec(whole, [series, replace(series, component="lm_image")]) == whole
    for states, vision_only in ((OwnEdit(), True), (PixelStates(), True), (OwnStream(), False)):
        assert demand.least_spec(whole, [series, replace(series, states=states)]).vision_only == vision_only


def test_qwen3s_vision_encoder_is_planned_at_its_size():
    shapes = architectures.build("qwen3", "meta", torch.bfloat16).adapter
    assert vision_weight_bytes(shapes) == pytest.approx(2 * 0.576e9, rel=0.01)
