"""The process that writes one W&B run. `tracking` starts it as a script.

It reads two lines of JSON: the run's settings when the job starts, and its outcome when the job ends.
Each line that it prints is a warning for the user.
"""

import faulthandler
import io
import json
import os
import sys
from base64 import b64decode
from collections.abc import Callable
from functools import partial
from typing import Any

import wandb
from PIL import Image
from wandb.sdk.lib import wbauth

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


def write_run(warn: Callable[[str], None]) -> None:
    start = json.loads(sys.stdin.readline())
    # The job may be killed, and then nothing else would end a hang here.
    limit_wait = partial(faulthandler.dump_traceback_later, start["timeout"], exit=True)
    limit_wait()
    mode = start["mode"]
    if mode == "online" and not _logged_in():
        warn("W&B has no login, so runs are recorded offline: run `wandb login`, then `wandb sync`")
        mode = "offline"
    run = wandb.init(**start["run"], resume="allow", settings=wandb.Settings(mode=mode, **SETTINGS))
    faulthandler.cancel_dump_traceback_later()

    line = sys.stdin.readline()
    limit_wait()
    killed = not line.endswith("\n")
    end: dict[str, Any] = {"exit_code": 1} if killed else json.loads(line, object_hook=_decode_image)
    try:
        if content := end.get("content"):
            _log(run, **content)
    finally:
        run.finish(exit_code=end["exit_code"])


def _logged_in() -> bool:
    # `wandb.login` would prompt.
    host = wandb.setup().settings.base_url
    return wbauth.authenticate_session(host=host, source="diagram-probe", prompt=False) is not None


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


def main() -> None:
    # Python has chosen its temporary folder by now. W&B's service needs a short path for its socket.
    os.environ.pop("TMPDIR", None)
    # Keep the pipe from wandb and its service, which print what they like.
    with os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8") as pipe:
        os.dup2(2, 1)
        try:
            write_run(partial(print, file=pipe))
        except Exception as error:
            print(f"W&B: {type(error).__name__}:", *str(error).split(), file=pipe)
            sys.exit(1)


if __name__ == "__main__":
    main()
