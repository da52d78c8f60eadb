"""Nothing stale or damaged is used."""

import errno
import fcntl
import shutil

import numpy as np
import pandas as pd
import pytest

import diagram_probe as dp
from diagram_probe.pipeline import console

EVERY_KIND = "stages=[probe,vqa,knockout]", "component=lm_text", "data.layouts=1", "paper_measures=false"
SMALL = "data.per_class=2", "knockout.images=2", "probe.l2=1"


@pytest.fixture(scope="module")
def whole(small_job, tmp_path_factory):
    return dp.run(small_job(tmp_path_factory.mktemp("whole"), *EVERY_KIND, *SMALL))


@pytest.fixture
def folder(whole, tmp_path):
    return shutil.copytree(whole.jobs["results_dir"].item(), tmp_path / "results")


def assert_same(found, expected):
    for name in set(expected.tables) - {"jobs"}:
        pd.testing.assert_frame_equal(getattr(found, name), getattr(expected, name), check_exact=True)


def damaged(content, rng):
    start = rng.integers(len(content))
    end = min(start + int(len(content) ** rng.random()), len(content))
    middle = [bytes(end - start), rng.bytes(end - start), bytes(byte ^ 1 for byte in content[start:end]), b""]
    return content[:start] + middle[rng.integers(4)] + content[end:]


@pytest.mark.parametrize("kind", ["probes", "predictions", "answers", "traces", "audits", "jobs"])
def test_any_damage_leaves_the_numbers_or_names_a_file_that_a_rerun_rebuilds(whole, small_job, folder, capsys, kind):
    rng, files = (
        np.random.default_rng(list(kind.encode())),
        sorted(f for f in (folder / kind).rglob("*") if f.is_file()),
    )
    for file in files if kind == "jobs" else files * 2:
        intact = file.read_bytes()
        file.write_bytes(damaged(intact, rng))
        console.warn.cache_clear()
        if kind == "jobs":
            loaded = dp.load_results(folder)
            for name in set(whole.tables) - {"jobs"}:
                assert getattr(loaded, name).empty or getattr(loaded, name).equals(getattr(whole, name))
            is_whole = all(len(frame) == len(getattr(whole, name)) for name, frame in loaded.frames.items())
            assert is_whole or f"{file} is damaged" in capsys.readouterr().err
        else:  # so that the rerun has to read it
            for made_from_it in ["jobs", *(["predictions"] if kind == "probes" else [])]:
                shutil.rmtree(folder / made_from_it)
        assert_same(dp.run(small_job(folder, *EVERY_KIND, *SMALL)), whole)


def test_stray_files_are_passed_over_in_silence(whole, folder, capsys):
    [job] = folder.glob("jobs/*")
    for file in list(job.iterdir()):
        file.with_name(f"._{file.name}").write_bytes(b"\0\5\26\7")
    for where in (folder, job):
        for name, text in {"x": "{}", "y": "[1]", "z": "notes", "w": '{"format": "pdf"}'}.items():
            (where / f"{name}.record.json").write_text(text)
    assert_same(dp.load_results(folder), whole)
    assert not capsys.readouterr().err


def test_an_export_removes_its_own_outdated_files_and_no_others(small_job, tmp_path):
    def export(aspect):
        shutil.rmtree(tmp_path / "jobs", ignore_errors=True)
        dp.run(small_job(tmp_path, "stages=[audit,export]", f"aspect={aspect}"))
        return {file.name for file in tmp_path.glob("export/*/*")}

    first = export("edge_style")
    (tmp_path / "export/tables/mine.tex").touch()
    second = export("node_shape")
    assert "mine.tex" in second and any("edge_style" in name for name in first)
    assert not any("edge_style" in name for name in second)


def test_an_export_of_data_is_not_done_before_it_has_run(small_job, tmp_path, capsys):
    dp.run(small_job(tmp_path, "stages=[export_data]", "dry_run=true"))
    assert "to do" in " ".join(capsys.readouterr().out.split())


def test_a_disk_without_locks_costs_nothing(whole, small_job, tmp_path, monkeypatch):
    def refusing(*args):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refusing)
    assert_same(dp.run(small_job(tmp_path, *EVERY_KIND, *SMALL, "stages=[probe,vqa,knockout,report]")), whole)


def test_a_read_only_folder_is_read_and_a_new_report_is_refused_in_a_line(whole, small_job, folder, monkeypatch):
    def refusing(*args, **options):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("pathlib.Path.mkdir", refusing)  # permissions do not bind root
    assert_same(dp.run(small_job(folder, *EVERY_KIND, *SMALL)), whole)
    with pytest.raises(RuntimeError, match=r"^report: cannot write to results_dir=.*Read-only file system$"):
        dp.run([f"results_dir={folder}", "stages=[report]"])


def test_a_damaged_report_is_written_again(small_job, tmp_path):
    settings = small_job(tmp_path, "stages=[audit,report]")
    dp.run(settings)
    for file in (tmp_path / "report.html", tmp_path / "summary.png"):
        intact = file.read_bytes()
        file.write_bytes(intact[:500] + bytes(9) + intact[509:])
        dp.run(settings)
        assert file.read_bytes() == intact
