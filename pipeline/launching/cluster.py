"""Running jobs through submitit, with the settings of Hydra's submitit launchers.

Hydra's own launch gives every job of a sweep the same request, and stops waiting at the first failure.
"""

import json
import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import submitit
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from submitit.core.utils import FailedJobError, UncompletedJobError

from ...errors import one_line
from ..console import say, warn
from ..plan import Plan
from ..tracking.run import run_id
from .preview import examine
from .remote import LocalJob, RemoteJob
from .requests import Request
from .worker import Outcome

POLL_SECONDS = 2
QUEUE_CHECK_SECONDS = 20
CHOSEN_VARIABLES = ("SBATCH_", "SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")


def run_remotely(work: Sequence[tuple[Request, Plan]]) -> list[Outcome]:
    """Submit one array for each distinct request, then wait for every job."""
    outcomes: dict[int, Outcome] = {}
    arrays = defaultdict(list)
    waiting = _still_queued(work)
    for number, (request, plan) in enumerate(work):
        if queued := waiting.get(number):
            say(f"{request.title} is already queued as {queued.job_id}; its log is {queued.paths.stderr}")
        elif problem := examine(request, plan)[1]:
            outcomes[number] = Outcome(error=problem)
            warn(f"not submitted: {problem}")
        else:
            # The local executor would start a whole array at once, with one model for each job.
            arrays[number if request.cluster == "local" else repr(request.launcher)].append(number)
    try:
        for numbers in arrays.values():
            request = work[numbers[0]][0]
            task = LocalJob() if request.cluster == "local" else RemoteJob(needs_gpu=request.asks_for_gpu)
            try:
                configs, composed = zip(*((work[n][1].job.config, work[n][0].composed) for n in numbers), strict=True)
                with _outside_any_allocation():
                    jobs = _executor(request).map_array(task, configs, composed)
            except (FailedJobError, RuntimeError, OSError) as error:
                outcomes |= dict.fromkeys(numbers, Outcome(error=f"could not be submitted: {one_line(error)}"))
                continue
            for number, queued in zip(numbers, jobs, strict=True):
                say(f"Submitted {work[number][0].title} as {queued.job_id}; its log is {queued.paths.stderr}")
                waiting[number] = queued
                if request.cluster == "slurm":
                    _write_receipt(work[number][1], queued)
            if request.cluster == "local":
                outcomes |= _wait(waiting)
        outcomes |= _wait(waiting)
    except KeyboardInterrupt:
        if live := {job.job_id.partition("_")[0] for job in waiting.values() if isinstance(job, submitit.SlurmJob)}:
            say(f"The submitted jobs go on. To stop them: scancel {' '.join(live)}")
        raise
    return [outcomes[number] for number in range(len(work))]


@contextmanager
def _outside_any_allocation() -> Iterator[None]:
    """Or a command inside `srun` would hand on its own. submitit would also drop what the site or the user has set."""
    kept = {name: value for name, value in os.environ.items() if name.startswith(CHOSEN_VARIABLES)}
    with submitit.helpers.clean_env():
        os.environ.update(kept)
        yield


def _receipt(plan: Plan) -> Path:
    return plan.job.store.root / "submitted" / f"{run_id(plan.id, [part.name for _, part in plan.parts()])}.json"


def _write_receipt(plan: Plan, queued: submitit.Job[Outcome]) -> None:
    content = json.dumps({"folder": str(queued.paths.folder), "job_id": queued.job_id})
    plan.job.store.write(_receipt(plan), content.encode())


def _still_queued(work: Sequence[tuple[Request, Plan]]) -> dict[int, submitit.Job[Outcome]]:
    """The jobs that an earlier command submitted, and that SLURM has yet to end."""
    submitted: dict[int, submitit.Job[Outcome]] = {}
    for number, (request, plan) in enumerate(work):
        if request.cluster == "slurm":
            with suppress(FileNotFoundError, ValueError, TypeError):  # without a whole receipt, it is submitted again
                submitted[number] = submitit.SlurmJob(**json.loads(_receipt(plan).read_bytes()))
    gone = _left_the_queue(submitted)
    return {
        number: job for number, job in submitted.items() if number not in gone and not job.paths.result_pickle.exists()
    }


def _executor(request: Request) -> submitit.AutoExecutor:
    common = {field.name for field in fields(BaseQueueConf)}
    settings: dict[str, Any] = {
        name if name in common else f"{request.cluster}_{name}": value for name, value in request.launcher.items()
    }
    retries = {name: settings.pop(name) for name in list(settings) if name.endswith("max_num_timeout")}
    executor = submitit.AutoExecutor(settings.pop("submitit_folder"), cluster=request.cluster, **retries)
    executor.update_parameters(**settings | {"gpus_per_node": settings["gpus_per_node"] or None})
    return executor


def _wait(waiting: dict[int, submitit.Job[Outcome]]) -> dict[int, Outcome]:
    """Empties `waiting`. A job that leaves the queue without a result was killed."""
    outcomes, checked = {}, time.monotonic()
    gone: set[int] = set()
    while waiting:
        # A job counts as killed only at the check after it left: shared disks show new files late.
        overdue = set()
        if time.monotonic() - checked > QUEUE_CHECK_SECONDS:
            overdue, gone, checked = gone, _left_the_queue(waiting), time.monotonic()
        for number, job in list(waiting.items()):
            if job.paths.result_pickle.exists() or number in overdue & gone:
                outcomes[number] = _outcome(waiting.pop(number))
        if waiting:
            time.sleep(POLL_SECONDS)
    return outcomes


def _left_the_queue(waiting: dict[int, submitit.Job[Outcome]]) -> set[int]:
    """submitit asks SLURM's accounting, and so would wait for ever on a cluster that has none."""
    if not any(isinstance(job, submitit.SlurmJob) for job in waiting.values()):
        return {number for number, job in waiting.items() if job.done()}
    queue = subprocess.run(
        ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"], capture_output=True, text=True
    )
    if queue.returncode:
        return set()
    return {number for number, job in waiting.items() if job.job_id not in queue.stdout.split()}


def _outcome(job: submitit.Job[Outcome]) -> Outcome:
    # Listed, because NFS may go on denying a file that was asked for before it existed.
    if job.paths.result_pickle not in job.paths.folder.glob("*"):
        return Outcome(error=f"was cancelled, killed or out of memory; see {job.paths.stderr}")
    try:
        return job.result()
    except UncompletedJobError:
        return Outcome(error=f"ran out of time or crashed; see {job.paths.stderr}")
