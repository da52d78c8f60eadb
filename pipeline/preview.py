"""`dry_run` and `download_only`: a look at each job that loads no weights."""

from collections.abc import Sequence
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
from .memory import GB, memory_limit
from .plan import Plan, make_plan, problem_with
from .sweep import Request
from .worker import one_line, unfinished_parts


def preview(work: Sequence[tuple[Request, Job]]) -> list[tuple[str, str]]:
    """Returns the title and the problem of each job that would be refused."""
    if not any(job.config.dry_run for _, job in work):
        _download([job for _, job in work])
        return []
    table = Table("Job", "Images", "Weights GB", "Memory GB", "Disk GB", "State", box=None)
    refused = []
    for request, job in work:
        parts = unfinished_parts(job)
        try:
            plan = _plan(request, job)
            problem = problem_with(plan, Path(job.config.results_dir)) if parts else None
            sizes = [f"{size / GB:.1f}" for size in (plan.weights, plan.memory, plan.disk)]
        except UsageError as error:
            problem, sizes = one_line(error), ["–"] * 3
        if problem:
            refused.append((request.title, problem))
        state = "refused" if problem else "to do" if parts == job.parts else "partly done" if parts else "done"
        sets = len(job.subsets) + 2 * bool(job.probed_components(job.parts))
        table.add_row(Text(request.title), f"{sets * job.images_per_subset:,}", *sizes, state)
    Console().print(table)
    return refused


def _plan(request: Request, job: Job) -> Plan:
    config = job.config
    if request.cluster == "slurm":
        on_gpu = any(request.launcher.get(key) for key in ("gpus_per_node", "gpus_per_task", "gres"))
        requested = request.launcher["mem_gb"]
        limit = memory_limit(config.memory_gb or (requested and 0.9 * requested))
    else:
        on_gpu, limit = choose_device(config.device) != "cpu", memory_limit(config.memory_gb)
    return make_plan(job, job.parts, outline(model_spec(job, "cpu")), on_gpu=on_gpu, limit=limit)


def _download(jobs: Sequence[Job]) -> None:
    wanted = (found for job in jobs for found in (job.checkpoint, job.checkpoint.base) if found is not None)
    for checkpoint in dict.fromkeys(wanted):
        say(f"{checkpoint.name} is in {checkpoint.download()}")
