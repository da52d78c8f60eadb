"""Results that commit 9f69318 stored in format 1: two seeds of the job below, on the tests' random SmolVLM."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from rich.console import Console

import diagram_probe as dp
from diagram_probe.reporting.outputs.terminal import summary_table

JOB = ["model.name=tiny", "data.per_class=13", "probe=linear", "knockout.images=4"]


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/format_1_results.zip", tmp_path)
    return tmp_path


def test_every_stored_value_is_loaded_and_marked(folder, capsys):
    results, compared = dp.load_results(folder), set()
    assert "earlier method" in " ".join(capsys.readouterr().err.split())
    for job in results.jobs["job"]:
        for name in results.tables:
            if files := list(folder.glob(f"jobs/{job}/*.{name}.parquet")):
                stored, loaded = pd.concat(map(pd.read_parquet, files)), getattr(results.select([job]), name)
                keys = [key for key in ("component", "condition") if key in stored]
                stored, loaded = (
                    frame.sort_values(keys, kind="stable", ignore_index=True) for frame in (stored, loaded)
                )
                pd.testing.assert_frame_equal(loaded[stored.columns], stored, check_dtype=False)
                assert (loaded["method"] == 1).all()
                compared.add(name)
    assert compared == {"audit", "shortcuts", "layers", "positions", "nulls", "vqa", "answers", "knows", "knockout"}
    assert set(results.verdicts["seeds"]) == {2}


def test_the_same_command_runs_again_and_its_results_stay_apart(folder, small_job):
    new = dp.run(small_job(folder, *JOB, "seed=1,2", "stages=[probe,vqa,intervene,report,export]"))
    both = dp.load_results(folder)
    assert (new.jobs["method"] == 2).all() and len(both.jobs) == 4
    assert both.verdicts.groupby("method")["seeds"].agg(list).to_dict() == {1: [2] * 3, 2: [2] * 3}
    assert "Jobs marked “earlier method”: 2." in (folder / "report.html").read_text()
    assert pd.read_csv(folder / "export/tables/verdicts.csv").groupby("settings").size()["earlier method"] == 3
    console = Console(record=True, width=80)
    console.print(summary_table(both))
    assert "earlier method" in console.export_text()
