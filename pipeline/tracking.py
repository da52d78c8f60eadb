"""One W&B run per job.

wandb runs in a process of its own. It is configured through the environment, keeps global state and can
block for ever, and this way none of that reaches the job or a caller's own W&B run.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from threading import Thread
from typing import Any

from ..reporting.results.frames import Results
from .console import warn
from .schema import Config

Log = Callable[[Callable[[], Results]], None]

TIMEOUT_SECONDS = {"online": 60.0, "offline": 30.0}
"""The longest that a job waits for its run to be written."""

WRITER = Path(__file__).with_name("wandb_writer.py")

# How to reach the server, and as whom. Other variables could change the mode, or take over the run.
_INHERITED = (
    *("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE", "WANDB_CREDENTIALS_FILE", "WANDB_ENTITY"),
    *("WANDB_BASE_URL", "WANDB_CONFIG_DIR", "WANDB_INSECURE_DISABLE_SSL"),
    *("WANDB_HTTP_PROXY", "WANDB_HTTPS_PROXY"),
)


def run_id(job_id: str, parts: Sequence[str]) -> str:
    """The same for every attempt at these parts. Jobs for other parts may run at the same time."""
    return sha256(json.dumps([job_id, sorted(parts)]).encode()).hexdigest()[:16]


@contextmanager
def tracked(config: Config, job_id: str, parts: Sequence[str]) -> Iterator[Log]:
    """Record the block as a run, with the results given to the yielded function. W&B can only warn."""
    if config.wandb.mode == "disabled":
        yield lambda results: None
        return

    online = config.wandb.mode == "online"
    outcome: dict[str, Any] = {"exit_code": 1}

    def log(results: Callable[[], Results]) -> None:
        with _only_warning("the results were not logged"):
            from .wandb_content import run_content  # matplotlib is slow to import

            outcome["content"] = run_content(results())

    writer = None
    with _only_warning("the run was not started"):
        writer = _Writer(config, job_id, parts, "online" if online else "offline")
    try:
        yield log
        outcome["exit_code"] = 0
    finally:
        with _only_warning("the run was not finished"):
            written = writer is None or writer.finish(outcome)
            if online and not written:
                warn("W&B could not upload a run, so it is recorded offline: upload it with `wandb sync`")
                written = _Writer(config, job_id, parts, "offline").finish(outcome)
            if not written:
                warn(f"W&B failed or timed out, so the run of {job_id} is incomplete")


@contextmanager
def _only_warning(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        warn(f"W&B: {consequence}: {type(error).__name__}: {error}")


class _Writer:
    """A `wandb_writer` process. It starts up while the job works."""

    def __init__(self, config: Config, job_id: str, parts: Sequence[str], mode: str) -> None:
        self._timeout = TIMEOUT_SECONDS[mode]
        run = {
            "id": run_id(job_id, parts),
            "name": f"{config.model.name} {config.aspect.name} {config.layout.name}",
            "project": config.wandb.project,
            "entity": config.wandb.entity,
            "group": config.wandb.group,
            "tags": list(parts),
            "config": {**asdict(config), "job": job_id},
        }
        self._start = json.dumps({"run": run, "mode": mode, "timeout": self._timeout})
        folder = Path(config.results_dir).expanduser().absolute() / "wandb"
        (folder / "tmp").mkdir(parents=True, exist_ok=True)
        with (folder / "writer.log").open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", WRITER],  # -P: the files beside it must not shadow libraries
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=_environment(folder, mode),
                start_new_session=True,  # outlive Ctrl-C, to mark the run as failed
            )
        self._relay = _in_background(self._relay_warnings)
        self._starting = _in_background(lambda: self._send(self._start))

    def finish(self, outcome: dict[str, Any]) -> bool:
        """End the run and the process, and return whether the run was written."""
        try:
            line = json.dumps(outcome)
            _in_background(lambda: self._send_last(line))
            return self._process.wait(self._timeout) == 0
        except subprocess.TimeoutExpired:
            return False
        finally:
            self._process.kill()  # W&B's service ends with it
            self._relay.join(1)
            self._process.poll()

    def _send(self, line: str) -> None:
        assert self._process.stdin
        with suppress(OSError):  # the exit status tells
            self._process.stdin.write(f"{line}\n".encode())
            self._process.stdin.flush()

    def _send_last(self, line: str) -> None:
        assert self._process.stdin
        self._starting.join()
        with suppress(OSError), self._process.stdin:
            self._send(line)

    def _relay_warnings(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                warn(line.decode(errors="replace").strip())


def _in_background(work: Callable[[], None]) -> Thread:
    """For pipes, which block if the writer hangs."""
    thread = Thread(target=work, daemon=True)
    thread.start()
    return thread


def _environment(folder: Path, mode: str) -> dict[str, str]:
    kept = {name: x for name, x in os.environ.items() if name in _INHERITED or not name.startswith("WANDB_")}
    return kept | {
        "WANDB_MODE": mode,  # outranks settings files
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_DIR": str(folder.parent),  # wandb appends its own name
        "WANDB_DATA_DIR": str(folder / "data"),
        "WANDB_CACHE_DIR": str(folder / "cache"),
        "TMPDIR": str(folder / "tmp"),
        "OMP_NUM_THREADS": "1",
    }
