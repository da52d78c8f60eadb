"""Running jobs through submitit, with the settings of Hydra's submitit launchers.

Hydra's own launch gives every job of a sweep the same request, and stops waiting at the first failure.
"""

import subprocess
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import submitit
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from submitit.core.utils import FailedJobError, UncompletedJobError

from .console import say, warn
from .job import Job
from .preview import examine
from .sweep import Request
from .worker import LocalJob, Outcome, RemoteJob, one_line

POLL_SECONDS = 2
QUEUE_CHECK_SECONDS = 20


def run_remotely(work: Sequence[tuple[Request, Job]]) -> list[Outcome]:
    """Submit one array for each distinct request, then wait for every job."""
    outcomes: dict[int, Outcome] = {}
    arrays = defaultdict(list)
    for number, (request, job) in enumerate(work):
        if problem := examine(request, job)[1]:
            outcomes[number] = Outcome(error=problem)
            warn(f"not submitted: {problem}")
        else:
            # The local executor would start a whole array at once, with one model for each job.
            arrays[number if request.cluster == "local" else repr(request.launcher)].append(number)
    waiting: dict[int, submitit.Job[Outcome]] = {}
    try:
        for numbers in arrays.values():
            request = work[numbers[0]][0]
            task = LocalJob() if request.cluster == "local" else RemoteJob()
            try:
                jobs = _executor(request).map_array(task, [work[number][1].config for number in numbers])
            except (FailedJobError, RuntimeError, OSError) as error:
                outcomes |= dict.fromkeys(numbers, Outcome(error=f"could not be submitted: {one_line(error)}"))
                continue
            for number, queued in zip(numbers, jobs, strict=True):
                say(f"Submitted {work[number][0].title} as {queued.job_id}; its log is {queued.paths.stderr}")
                waiting[number] = queued
            if request.cluster == "local":
                outcomes |= _wait(waiting)
        outcomes |= _wait(waiting)
    except KeyboardInterrupt:
        if live := {job.job_id.partition("_")[0] for job in waiting.values() if isinstance(job, submitit.SlurmJob)}:
            say(f"The submitted jobs go on. Before submitting again, let them end or: scancel {' '.join(live)}")
        raise
    return [outcomes[number] for number in range(len(work))]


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
