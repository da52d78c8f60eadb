"""The process that writes one W&B run. `run` starts it as a script, with the folder through which they talk.

`start.json` is there from the beginning. When the job ends it leaves `end.json` and sends a line. If it is killed, the
input closes with no line.
"""

import faulthandler
import io
import json
import os
import sys
from base64 import b64decode
from functools import partial
from pathlib import Path
from typing import Any

import wandb
from PIL import Image

SETTINGS: dict[str, Any] = {
    "console": "off",
    "silent": True,
    # The results and the config are all that a run holds.
    "x_disable_stats": True,
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
    "disable_git": True,
    "save_code": False,
    "disable_job_creation": True,
    "sagemaker_disable": True,
    "config_paths": (),
    "use_dot_wandb": False,
    "symlink": False,  # parallel jobs would fight over `latest-run`
}


def write_run(mailbox: Path) -> int:
    """Returns the exit status."""
    start = json.loads((mailbox / "start.json").read_bytes())
    # The job may be killed, and then nothing else would end a hang here.
    limit_wait = partial(faulthandler.dump_traceback_later, start["timeout"], exit=True)
    limit_wait()
    lacks_login = start["mode"] == "online" and not wandb.login(prompt=False, verify=False)
    settings = wandb.Settings(mode="offline" if lacks_login else start["mode"], **SETTINGS)
    run = wandb.init(**start["run"], resume="allow", settings=settings)
    faulthandler.cancel_dump_traceback_later()

    has_ended = bool(sys.stdin.readline())
    limit_wait()
    end: dict[str, Any] = {"exit_code": 1}
    if has_ended:
        end = json.loads((mailbox / "end.json").read_bytes(), object_hook=_decode_image)
    try:
        if content := end.get("content"):
            _log(run, **content)
    finally:
        run.finish(exit_code=end["exit_code"])
    return int(start["no_login"]) if lacks_login else 0


def _decode_image(value: dict[str, Any]) -> Any:
    return wandb.Image(Image.open(io.BytesIO(b64decode(value["png"])))) if list(value) == ["png"] else value


def _log(
    run: wandb.Run,
    curves: dict[str, list[dict[str, float]]],
    scores: dict[str, float],
    images: dict[str, wandb.Image],
    tables: dict[str, list[dict[str, Any]]],
) -> None:
    # Layers are an axis of their own: W&B drops a `step` that goes back, as each new curve's would.
    for axis, points in curves.items():
        for key in {key for point in points for key in point} - {axis}:
            run.define_metric(key, step_metric=axis)
        for point in points:
            run.log(point)
    built = {
        key: wandb.Table(columns=list(rows[0]), data=[list(row.values()) for row in rows])
        for key, rows in tables.items()
    }
    run.log({**scores, **images, **built})


if __name__ == "__main__":
    # Python has chosen its temporary folder by now. W&B's service needs a short path for its socket.
    os.environ.pop("TMPDIR", None)
    sys.exit(write_run(Path(sys.argv[1])))
