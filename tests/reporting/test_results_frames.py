import subprocess
import sys

import pytest
from synthetic_results import TABLES, audit_only, combine, make_job

from diagram_probe.reporting.results.groups import split_groups
from diagram_probe.reporting.results.settings import differing_settings


def settings(*jobs):
    return differing_settings(combine(*jobs).jobs)


def bare(*args, **kwargs):
    return make_job(*args, sizes={}, conditions=(), **kwargs)


def test_select_keeps_one_jobs_rows_in_every_frame():
    wanted = make_job("edge_color")
    selected = combine(make_job(), wanted).select(iter(wanted.jobs["job"]))
    for name in TABLES:
        assert getattr(selected, name).equals(getattr(wanted, name))
    assert "jobs=1," in repr(selected)


def test_select_refuses_an_unknown_job():
    with pytest.raises(KeyError, match="typo"):
        bare().select(["typo"])


def test_what_follows_from_model_and_aspect_is_not_listed():
    assert settings(bare(), bare("edge_color"), bare(model="llava", image_size=64)) == [(), (), ()]


def test_differing_settings_are_listed_and_incidental_ones_are_not():
    first = bare(config={"data.per_class": 4, "device": "cpu", "versions.torch": "1", "model.device_map.a": 0})
    second = bare(config={"revision": "new", "device": "cuda", "versions.torch": "2", "steps": [1, 2], "n": 3})
    assert [set(found) for found in settings(first, second)] == [
        {"data.per_class=4", "revision=smolvlm1"},
        {"data.per_class=100", "revision=new"},
    ]
    # A stage's own settings are listed only where nothing else tells the jobs apart.
    assert settings(bare(), bare(config={"steps": [1, 2]})) == [("steps=null",), ("steps=[1, 2]",)]


def test_jobs_that_look_alike_are_told_apart_by_id():
    first, second = settings(bare(config={"device": "cpu"}), bare(config={"device": "cuda"}))
    assert first != second


def test_what_follows_from_another_setting_is_not_listed():
    other = bare(config={"diagram.targets": "C,D", "aspect.question": "And C?"})
    assert settings(bare(config={"diagram.targets": "A,B"}), other) == [
        ("diagram.targets=A,B",),
        ("diagram.targets=C,D",),
    ]
    assert settings(bare(), bare("birds", config={"data.manifest": "birds.csv"})) == [(), ()]


def test_only_seeds_share_a_group_and_every_other_setting_is_named():
    jobs = [bare(seed=1), bare(), bare(config={"data.per_class": 25}), audit_only()]
    groups = split_groups(combine(*jobs))
    assert [(group.setup, [job.seed for job in group.jobs]) for group in groups] == [
        ("smolvlm · per_class=25", [0]),
        ("smolvlm · per_class=100", [0, 1]),
        ("no model", [0]),
    ]


def test_long_settings_still_tell_groups_apart():
    templates = ["x" * 60, "x" * 60, "x" * 60, "x" * 60 + "y", "x" * 60 + "z"]
    aspects = ["node_color", "node_shape", "in_degree", "node_color", "node_color"]
    jobs = [bare(aspect, config={"prompt.template": text}) for aspect, text in zip(aspects, templates, strict=True)]
    assert [group.tag for group in split_groups(combine(*jobs))] == ["", "settings 1", "settings 2", "", ""]


def test_a_few_unusual_jobs_leave_the_others_untagged():
    def job(aspect, probe, pairs):
        return bare(aspect, config={"probe.name": probe, "twins.pairs": pairs})

    study = [job(aspect, "linear", 100) for aspect in "abcd"]
    groups = split_groups(combine(*study, job("a", "ladder", 48), job("b", "ladder", 60), job("b", "ladder", 70)))
    assert [group.tag for group in groups] == [
        *("", "probe=ladder", "", "probe=ladder, twins.pairs=60", "probe=ladder, twins.pairs=70", "", "")
    ]


def test_own_images_are_named_by_their_layout_and_their_seeds_kept_apart():
    own = {"data.manifest": "birds.csv", "data.per_class": None, "diagram.nodes": None}
    birds = [bare("birds", layout="own", seed=seed, config=own | {"variant": f"v{seed}"}) for seed in (0, 1)]
    groups = split_groups(combine(bare(config={"diagram.nodes": 5}), *birds))
    assert [group.settings for group in groups] == [
        ("layout=fixed",),
        ("layout=own", "seed=0"),
        ("layout=own", "seed=1"),
    ]


def test_a_probe_that_is_not_the_usual_one_is_always_named():
    def tags(*configs):
        return [group.tag for group in split_groups(combine(*(bare(config=config) for config in configs)))]

    pooled = {"probe.name": "pooled"}
    assert (tags(pooled), tags({"probe.name": "ladder"})) == (["probe=pooled"], [""])
    assert tags(pooled, {}) == ["probe=linear", "probe=pooled"]
    assert tags(pooled, pooled | {"data.per_class": 5}) == ["probe=pooled, per_class=5", "probe=pooled, per_class=100"]


def test_the_terminal_table_loads_no_heavy_library():
    code = (
        "import sys, diagram_probe.reporting.outputs.terminal;"
        "sys.exit(', '.join({'matplotlib', 'torch', 'hydra'} & set(sys.modules)) or None)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
