"""Set up W&B runs, and read them back from disk."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

from diagram_probe.pipeline.config.schema import Config, WandbConfig

sys.path.append(str(Path(__file__).parents[1] / "reporting"))
import synthetic_results as synthetic  # noqa: F401


def make_config(root, mode="offline", model="smolvlm"):
    """The config and the recorded settings, as `tracked` takes them."""
    config = Config(results_dir=str(root / "results"), wandb=WandbConfig(mode, "probes", None, "sweep"))
    return config, {"model": {"name": model}, "aspect": {"name": "node_color"}, "layout": {"name": "fixed"}}


@contextmanager
def silent_server(patch, root):
    """An empty HOME, and W&B pointed at a loopback port that takes connections and never answers."""
    for name in [name for name in os.environ if name.startswith(("WANDB_", "XDG_", "NETRC"))]:
        patch.delenv(name)
    (root / "home").mkdir()
    patch.setenv("HOME", str(root / "home"))
    patch.chdir(root / "home")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        patch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.getsockname()[1]}")
        yield server


def was_contacted(server):
    try:
        server.accept()[0].close()
    except BlockingIOError:
        return False
    return True


def offline_runs(root):
    runs = map(read_run, (root / "results/wandb").glob("offline-run-*"))
    return sorted(runs, key=lambda run: datetime.fromisoformat(run.info["start_time"]))


def read_run(folder):
    command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", folder]
    env = os.environ | {"HOME": str(folder), "WANDB_DIR": str(folder)}
    env |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    printed = subprocess.run(command, capture_output=True, check=True, env=env).stdout
    records = [json.loads(line) for line in printed.splitlines()]

    def of(kind):
        return [record[kind] for record in records if record["type"] == kind]

    history = [record["item"] for record in of("history")]
    logged = {key: value for row in history for key, value in row.items()}
    return SimpleNamespace(
        info=of("run")[0],
        config=of("run")[0]["config"]["update"],
        exit_code=of("exit")[0]["exit_code"],
        kinds={record["type"] for record in records},
        axes={metric["name"]: metric.get("step_metric") for metric in of("metric")},
        history=history,
        summary={key: value for record in of("summary") for key, value in record["update"].items()},
        file=lambda key: folder / "files" / logged[f"{key}.path"],
    )
