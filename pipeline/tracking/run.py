"""One W&B run per job.

wandb runs in a process of its own. It is configured through the environment, keeps global state and can
block for ever, and this way none of that reaches the job or a caller's own W&B run.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...reporting.results.frames import Frames
from ..config.schema import Config
from ..console import warn

Log = Callable[[Callable[[], Frames]], None]

TIMEOUT_SECONDS = {"online": 60.0, "offline": 30.0}
"""The longest that a job waits for its run to be written."""
WRITER = Path(__file__).with_name("writer.py")
NO_LOGIN = 3  # the writer's exit status if it recorded offline for want of one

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
def tracked(config: Config, settings: dict[str, Any], job_id: str, parts: Sequence[str]) -> Iterator[Log]:
    """Record the block as a run, with the results given to the yielded function. W&B can only warn."""
    if config.wandb.mode == "disabled":
        yield lambda results: None
        return
    run = {
        "id": run_id(job_id, parts),
        "name": " ".join(settings[group]["name"] for group in ("model", "aspect", "layout")),
        "tags": list(parts),
        "config": settings | {"job": job_id},
        **{name: value for name, value in vars(config.wandb).items() if name != "mode"},
    }
    folder, outcome = Path(config.results_dir, "wandb").expanduser().absolute(), {"exit_code": 1, "content": {}}

    def log(results: Callable[[], Frames]) -> None:
        with _only_warning("the results were not logged"):
            from .content import run_content  # matplotlib is slow to import

            outcome["content"] = run_content(results())

    writer = None
    with _only_warning("the run was not started"):
        writer = _Writer(folder, run, config.wandb.mode)
    try:
        yield log
        outcome["exit_code"] = 0
    finally:
        with _only_warning("the run was not finished"):
            written = writer is None or writer.finish(outcome)
            if config.wandb.mode == "online" and not written:
                warn("W&B could not upload a run, so it is recorded offline: upload it with `wandb sync`")
                written = _Writer(folder, run, "offline").finish(outcome)
            if not written:
                warn(f"W&B failed or timed out, so the run of {job_id} is incomplete: see {folder / 'writer.log'}")


@contextmanager
def _only_warning(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        warn(f"W&B: {consequence}: {type(error).__name__}: {error}")


class _Writer:
    """A `writer` process. It starts up while the job works."""

    def __init__(self, folder: Path, run: dict[str, Any], mode: str) -> None:
        (folder / "tmp").mkdir(parents=True, exist_ok=True)
        self._timeout, self._mailbox = TIMEOUT_SECONDS[mode], TemporaryDirectory(dir=folder / "tmp")
        self._leave("start", {"run": run, "mode": mode, "timeout": self._timeout, "no_login": NO_LOGIN})
        with (folder / "writer.log").open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", WRITER, self._mailbox.name],  # -P: the files beside it must not shadow libraries
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=_environment(folder, mode),
                start_new_session=True,  # outlive Ctrl-C, to mark the run as failed
            )

    def _leave(self, name: str, content: dict[str, Any]) -> None:
        Path(self._mailbox.name, f"{name}.json").write_text(json.dumps(content, default=str))

    def finish(self, outcome: dict[str, Any]) -> bool:
        """End the run and the process, and return whether the run was written."""
        try:
            self._leave("end", outcome)
            self._process.communicate(b"\n", self._timeout)
        except subprocess.TimeoutExpired:
            return False
        finally:
            self._process.kill()  # W&B's service ends with it
            self._process.wait()
            self._mailbox.cleanup()
        if self._process.returncode == NO_LOGIN:
            warn("W&B has no login, so runs are recorded offline: run `wandb login`, then `wandb sync`")
        return self._process.returncode in (0, NO_LOGIN)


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
