"""For `dry_run`, `download_only` and submission: a look at each job that loads no weights."""

from collections.abc import Sequence
from math import inf

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...errors import UsageError, one_line
from ...models.machine import choose_device
from ..console import progress_bar, say
from ..measuring.demand import Demand, by_weights, check_images, check_room, estimate, least_spec, whole_spec
from ..measuring.measurement import in_order
from ..measuring.series import Series
from ..plan import Plan
from ..runner import why_no_verdict
from ..session.limits import GB, USABLE_SHARE, memory_limit
from ..stage import JobOutput
from .requests import Request
from .worker import Outcome


def preview(work: Sequence[tuple[Request, Plan]]) -> list[tuple[str, Outcome]]:
    """Returns the title and the problem of each job that would be refused."""
    if not any(request.config.dry_run for request, _ in work):
        _download([plan for _, plan in work])
        return []
    table = Table("Job", "Images", "Weights GB", "Memory GB", "Disk GB", "State", box=None)
    refused, shortages = [], []
    with progress_bar("Estimating", len(work)) as advance:
        for request, plan in work:
            (demand, problem), state = examine(request, plan), _state(plan)
            if problem and state != "done":
                refused.append((request.title, Outcome(error=problem)))
                state = "refused"
            elif shortage := why_no_verdict(plan):
                shortages.append(f"{request.title}: {shortage}")
            sizes = (
                [f"{size / GB:.1f}" for size in (demand.weights, demand.memory, demand.disk)] if demand else ["–"] * 3
            )
            table.add_row(Text(request.title), f"{_images(plan):,}", *sizes, state)
            advance(1)
    Console().print(table, *map(Text, shortages), sep="\n")
    return refused


def _state(plan: Plan) -> str:
    left, parts = len(plan.unfinished()), len(plan.parts())
    if not left and not any(isinstance(stage, JobOutput) for stage in plan.asked):  # those are written every time
        return "done"
    return "to do" if left >= parts else "partly done"


def _images(plan: Plan) -> int:
    source, series = plan.job.source, [own for own in in_order(plan.job, plan.measurements) if isinstance(own, Series)]
    return len(source.subsets) * source.test_images + max((own.train_images(source) for own in series), default=0)


def examine(request: Request, plan: Plan) -> tuple[Demand | None, str | None]:
    """The most that the job needs where it would run, and why it would be refused there."""
    job, config, demands, problem = plan.job, plan.job.config, [], None
    try:
        if request.cluster == "slurm" and job.checkpoint:
            device, on_gpu = "cpu", request.asks_for_gpu  # the node's GPU cannot be seen from here
            requested = request.launcher["mem_gb"]
            limit = memory_limit(config.memory_gb or (USABLE_SHARE * requested if requested else inf))
        else:
            device, limit = choose_device(config.device) if job.checkpoint else "cpu", memory_limit(config.memory_gb)
            on_gpu = device != "cpu"
        check_images(job, limit)
        for weights, wanted in by_weights(job, plan.measurements).items():
            spec = least_spec(whole_spec(job, weights, device), wanted)
            demands.append(estimate(job, wanted, spec, on_gpu=on_gpu, limit=limit))
            check_room(demands[-1], spec, job.store.root)
    except UsageError as error:
        problem = one_line(error)
    return max(demands, key=lambda demand: demand.fixed + demand.states, default=None), problem


def _download(plans: Sequence[Plan]) -> None:
    named = [plan.job.checkpoint for plan in plans if plan.job.checkpoint]
    for checkpoint in dict.fromkeys(found for own in named for found in (own, own.base) if found):
        say(f"{checkpoint.name} is in {checkpoint.download()}")
