"""For `dry_run`, `download_only` and submission: a look at each job that loads no weights."""

from collections.abc import Sequence
from math import inf
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..errors import UsageError
from ..models.loading import outline
from ..models.machine import choose_device
from .console import say
from .engine import model_spec
from .job import Job
from .memory import GB, USABLE_SHARE, memory_limit
from .parts import TRACES
from .plan import Plan, check_room, make_plan
from .shortage import why_no_verdict
from .sweep import Request
from .worker import one_line, unfinished_parts


def preview(work: Sequence[tuple[Request, Job]]) -> list[tuple[str, str]]:
    """Returns the title and the problem of each job that would be refused."""
    if not any(job.config.dry_run for _, job in work):
        _download([job for _, job in work])
        return []
    table = Table("Job", "Images", "Weights GB", "Memory GB", "Disk GB", "State", box=None)
    refused, shortages = [], []
    for request, job in work:
        parts = unfinished_parts(job)
        plan, problem = examine(request, job)
        sizes = [f"{size / GB:.1f}" for size in (plan.weights, plan.memory, plan.disk)] if plan else ["–"] * 3
        if problem and parts:
            refused.append((request.title, problem))
        state = "done" if not parts else "refused" if problem else "to do" if parts == job.parts else "partly done"
        if shortage := why_no_verdict(job):
            shortages.append(f"{request.title}: {shortage}")
        source = job.source
        images = len(source.subsets) * source.test_images + job.train_images(job.readers(job.parts))
        table.add_row(Text(request.title), f"{images:,}", *sizes, state)
    Console().print(table)
    for line in shortages:
        Console().print(Text(line))
    return refused


def examine(request: Request, job: Job) -> tuple[Plan | None, str | None]:
    """The job's needs where it would run, and why it would be refused there."""
    config, plan = job.config, None
    if job.checkpoint is None:
        return None, None
    try:
        if request.cluster == "slurm":
            spec = model_spec(job, "cpu")  # the node's GPU cannot be seen from here
            on_gpu = any(request.launcher.get(key) for key in ("gpus_per_node", "gpus_per_task", "gres"))
            requested = request.launcher["mem_gb"]
            limit = memory_limit(config.memory_gb or (USABLE_SHARE * requested if requested else inf))
        else:
            spec = model_spec(job, choose_device(config.device))
            on_gpu, limit = spec.device != "cpu", memory_limit(config.memory_gb)
        if traces := [part for part in job.parts if part in TRACES]:
            precise = model_spec(job.tracing, spec.device)
            plan = make_plan(job, traces, outline(precise), on_gpu=on_gpu, limit=limit)
            check_room(plan, precise, Path(config.results_dir))
        plan = make_plan(job, job.parts, outline(spec), on_gpu=on_gpu, limit=limit)
        check_room(plan, spec, Path(config.results_dir))
    except UsageError as error:
        return plan, one_line(error)
    return plan, None


def _download(jobs: Sequence[Job]) -> None:
    wanted = (
        found for job in jobs if job.checkpoint for found in (job.checkpoint, job.checkpoint.base) if found is not None
    )
    for checkpoint in dict.fromkeys(wanted):
        say(f"{checkpoint.name} is in {checkpoint.download()}")
