import numpy as np
import pandas as pd
import pytest

import diagram_probe as dp
from diagram_probe.pipeline.results import Results
from diagram_probe.probing.stats.intervals import wilson


@pytest.fixture(scope="module")
def sweep(small_job, tmp_path_factory):
    """Three seeds with too few test images each, and a fourth job under another setting."""
    folder = tmp_path_factory.mktemp("seeds")
    common = ["component=lm_image", "data.per_class=10", "data.layouts=1", "stages=[probe,vqa]"]
    dp.run(small_job(folder, *common, "seed=0,1,2"))
    dp.run(small_job(folder, *common, "seed=1", "render.arrow_scale=2"))
    return dp.load_results(folder)


def test_only_jobs_that_differ_in_seed_alone_are_pooled(sweep):
    assert sorted(sweep.verdicts["seeds"]) == [1, 3]
    three = sweep.jobs[sweep.jobs["render.arrow_scale"] == 1]["job"]
    pooled = sweep.pooled("layers").query("seeds == 3")
    expected = sweep.select(three).layers.groupby("layer")["max_acc"].mean()
    np.testing.assert_allclose(pooled["max_acc"], expected)
    assert (pooled["images"] == 60).all() and pooled["seed_ci_low"].notna().all()


def test_seeds_together_can_be_enough_data(sweep):
    assert set(sweep.layers["verdict"]) == {"not enough data"}
    assert (sweep.verdicts["verdict"] == "not enough data").tolist() == (sweep.verdicts["seeds"] == 1).tolist()


def test_one_seed_pools_to_itself(sweep):
    one = sweep.select(sweep.jobs["job"][:1])
    for name in ("layers", "vqa"):
        own = getattr(one, name).drop(columns=["job", "seed"])
        pd.testing.assert_frame_equal(one.pooled(name)[own.columns], own)


def test_a_pooled_interval_is_close_to_that_of_all_the_images():
    rng = np.random.default_rng(0)
    right = rng.random((4, 200)) < 0.3
    names = [{"job": f"j{seed}", "model": "m", "aspect": "a", "layout": "l", "seed": seed} for seed in range(4)]
    rows = [
        ids | wilson(hits.mean(), 200).columns("accuracy", headline=True)
        for ids, hits in zip(names, right, strict=True)
    ]
    results = Results.of(
        jobs=pd.DataFrame(names).assign(method=2, variant="x"),
        vqa=pd.DataFrame(rows).assign(condition="clean", method=2),
    )
    [pooled] = results.pooled("vqa").itertuples()
    expected = wilson(right.mean(), 800)
    assert (pooled.accuracy, pooled.ci_low, pooled.ci_high) == pytest.approx(list(vars(expected).values()), abs=0.002)


def test_equal_settings_with_other_code_are_not_pooled():
    jobs = pd.DataFrame({"job": ["a", "b", "c"], "model": "m", "seed": [0, 1, 1], "variant": ["x", "y", "x"]})
    jobs = jobs.assign(aspect="a", layout="l", method=2)
    assert Results.of(jobs=jobs).groups.to_dict() == {"a": "a", "b": "b", "c": "a"}
