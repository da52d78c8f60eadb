import subprocess
import sys

import pytest
from synthetic_results import combine, make_job

from diagram_probe.reporting.job import split_jobs
from diagram_probe.reporting.results import COLUMNS


def settings(*jobs):
    return [job.settings for job in split_jobs(combine(*jobs))]


def bare(*args, **kwargs):
    return make_job(*args, sizes={}, conditions=(), **kwargs)


def test_select_keeps_one_jobs_rows_in_every_frame():
    wanted = make_job("edge_color")
    selected = combine(make_job(), wanted).select(iter(wanted.jobs["job"]))
    for name in COLUMNS:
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
        {"data.per_class=4", "revision=smolvlm1", "steps=–", "n=–"},
        {"data.per_class=100", "revision=new", "steps=[1, 2]", "n=3"},
    ]


def test_jobs_that_look_alike_are_told_apart_by_id():
    first, second = settings(bare(config={"device": "cpu"}), bare(config={"device": "cuda"}))
    assert first != second


def test_the_table_and_the_report_load_no_heavy_library():
    code = (
        "import sys, diagram_probe.reporting.terminal, diagram_probe.reporting.report;"
        "sys.exit(', '.join({'matplotlib', 'torch', 'hydra'} & set(sys.modules)) or None)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
