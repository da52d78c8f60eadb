"""Whatever goes wrong with W&B costs a warning."""

import subprocess
import sys
from time import monotonic, sleep

import psutil
import pytest
from wandb_helpers import make_config, offline_runs, silent_server, synthetic, was_contacted

from diagram_probe.pipeline import dashboard
from diagram_probe.pipeline.tracking import run as tracking
from diagram_probe.pipeline.tracking.run import tracked


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with silent_server(monkeypatch, tmp_path) as server:
        yield server


@pytest.fixture
def warnings(monkeypatch):
    monkeypatch.setattr(tracking, "warn", (said := []).append)
    return said


def wait_until(condition):
    deadline = monotonic() + 20
    while not condition():
        assert monotonic() < deadline
        sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def answers_only():
    return synthetic.make_job(sizes={}, conditions=("clean",))


def test_online_without_a_login_records_offline(tmp_path, server, warnings, capfd):
    with tracked(*make_config(tmp_path, "online"), "a", ["vqa"]):
        pass
    [run], [warning] = offline_runs(tmp_path), warnings
    assert run.exit_code == 0
    assert "wandb login" in warning
    assert not was_contacted(server)
    assert capfd.readouterr() == ("", "")


def test_an_outage_leaves_a_whole_offline_run(tmp_path, server, warnings, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setitem(tracking.TIMEOUT_SECONDS, "online", 0.5)
    with tracked(*make_config(tmp_path, "online"), "a", ["vqa"]) as log:
        server.settimeout(30)
        connection, _ = server.accept()
        started = psutil.Process().children(recursive=True)
        services = [process for process in started if process.name() == "wandb-core"]
        log(answers_only)
    connection.close()
    [run] = offline_runs(tmp_path)
    assert (run.exit_code, "vqa/clean/accuracy" in run.summary) == (0, True)
    assert "recorded offline" in warnings[-1]
    assert services
    wait_until(lambda: all(map(has_ended, services)))


@pytest.mark.parametrize("script", ["raise SystemExit(1)", "import time; time.sleep(60)"])
def test_a_writer_that_dies_or_hangs(tmp_path, warnings, monkeypatch, script):
    (tmp_path / "writer.py").write_text(script)
    monkeypatch.setattr(tracking, "WRITER", tmp_path / "writer.py")
    monkeypatch.setitem(tracking.TIMEOUT_SECONDS, "offline", 0.3)
    start = monotonic()
    with tracked(*make_config(tmp_path, model="more than a pipe holds" * 10_000), "a", ["vqa"]) as log:
        log(answers_only)
    assert monotonic() - start < 10
    assert [warning.partition(": see")[0] for warning in warnings] == [
        "W&B failed or timed out, so the run of a is incomplete"
    ]


def test_an_unusable_folder_and_unreadable_results(tmp_path, warnings):
    (tmp_path / "results").touch()
    with tracked(*make_config(tmp_path), "a", ["vqa"]) as log:
        log(lambda: 1 / 0)
    assert [warning.split(": ")[2] for warning in warnings] == ["NotADirectoryError", "ZeroDivisionError"]


def test_a_killed_job_shows_as_failed(tmp_path):
    script = f"""
import time
from diagram_probe.pipeline.config.schema import Config, WandbConfig
from diagram_probe.pipeline.tracking.run import tracked
names = dict.fromkeys(["model", "aspect", "layout"], dict(name="a"))
with tracked(Config(results_dir={str(tmp_path / "results")!r}, wandb=WandbConfig("offline", "p")), names, "a", []):
    time.sleep(60)
"""
    job = psutil.Popen([sys.executable, "-c", script])
    try:
        wait_until(lambda: list(tmp_path.glob("results/wandb/offline-run-*")))
        [writer] = job.children()
    finally:
        job.kill()
        job.wait()
    wait_until(lambda: has_ended(writer))
    assert [run.exit_code for run in offline_runs(tmp_path)] == [1]


def test_disabled_does_nothing(tmp_path):
    script = f"""
import sys
from diagram_probe.pipeline.config.schema import Config, WandbConfig
from diagram_probe.pipeline.tracking.run import tracked
config = Config(results_dir={str(tmp_path / "results")!r}, wandb=WandbConfig("disabled"))
with tracked(config, None, "a", []) as log:
    log(lambda: sys.exit("called"))
assert "wandb" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not (tmp_path / "results").exists()


def test_the_dashboard_names_its_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb_workspaces.reports.v2.interface", None)
    monkeypatch.setattr(sys, "argv", ["dashboard", "team"])
    with pytest.raises(SystemExit, match=r"^error: .*pip install wandb-workspaces$"):
        dashboard.main()
