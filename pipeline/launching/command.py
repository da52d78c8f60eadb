"""All that one command does: its jobs, then what covers the whole results folder, such as the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext

from ...errors import UsageError, one_line
from ...models.saved.files import CheckpointError
from ..console import progress_bar, say, warn
from ..plan import Plan, prepare
from ..registry import asked_stages, build_stages
from ..results import Results, read_results
from ..stage import FolderOutput
from ..store.artefacts import Store
from ..store.records import record_paths
from .plugins import run_by_plugins
from .preview import preview
from .requests import Request
from .sweeps import Sweep
from .worker import JobFailed, Outcome, attempt_under_hydra, hydra_context

Work = Sequence[tuple[Request, Plan]]


@dataclass(frozen=True)
class Summary:
    results: Results
    """What the command asked for, and no other job in the same folder."""
    jobs: int
    failures: list[tuple[str, str]]
    """Each failed job's title, and why it failed."""
    written: list[tuple[str, Path]]
    """What was made for people to read, and where it is."""


def execute(sweep: Sweep) -> Summary:
    requests = sweep.requests
    work, outcomes = _prepare([request for request in requests if _is_a_job(request)])
    if any(request.config.dry_run or request.config.download_only for request in requests):
        if sweep.is_chosen_as_it_goes:
            raise UsageError("this sweeper chooses its jobs as it goes: for dry_run or download_only, leave it out")
        return _summary([*outcomes, *preview(work)], len(requests))

    context = hydra_context(sweep.composer, sweep.whole)
    by_plugins = bool(work) and (sweep.has_other_launcher or sweep.is_chosen_as_it_goes)
    kind = "multirun" if sweep.is_multirun or by_plugins else "run"
    getattr(context.callbacks, f"on_{kind}_start")(config=sweep.whole, config_name="config")
    outcomes = run_by_plugins(sweep, context) if by_plugins else outcomes + _run(work, context)
    jobs = len(outcomes)
    outcomes += _cover_folders(requests, after_jobs=bool(work))
    ending = {"job_return": _job_return(sweep, outcomes)} if kind == "run" else {}
    getattr(context.callbacks, f"on_{kind}_end")(config=sweep.whole, config_name="config", **ending)
    return _summary(outcomes, jobs)


def _job_return(sweep: Sweep, outcomes: Sequence[tuple[str, Outcome]]) -> JobReturn:
    """What callbacks are told of a single run, which may have ended in another process."""
    errors = [outcome.error for _, outcome in outcomes if outcome.error]
    ended = JobReturn(overrides=sweep.whole.hydra.overrides.task, cfg=sweep.whole)
    ended.status, ended.return_value = (
        (JobStatus.FAILED, JobFailed(errors[0])) if errors else (JobStatus.COMPLETED, None)
    )
    return ended


def _summary(outcomes: Sequence[tuple[str, Outcome]], jobs: int) -> Summary:
    return Summary(
        read_results(dict.fromkeys(path for _, outcome in outcomes for path in outcome.records)),
        jobs,
        [(title, outcome.error) for title, outcome in outcomes if outcome.error],
        [item for _, outcome in outcomes for item in outcome.written],
    )


def _is_a_job(request: Request) -> bool:
    return not all(issubclass(kind, FolderOutput) for kind in asked_stages(request.config))


def _prepare(requests: Sequence[Request]) -> tuple[Work, list[tuple[str, Outcome]]]:
    """A mistake in the config stops the command. A checkpoint that cannot be had fails only its own jobs."""
    work, failures = [], []
    with progress_bar("Checking the jobs", len(requests)) as advance:
        for request in requests:
            try:
                work.append((request, prepare(request.config)))
            except CheckpointError as error:
                failures.append((request.title, Outcome(error=one_line(error))))
            advance(1)
    reasons = dict.fromkeys(str(outcome.error) for _, outcome in failures)
    if failures and not work:
        raise CheckpointError("; ".join(reasons))
    for reason in reasons:
        warn(f"some jobs cannot run: {reason}")
    ids = {plan.id for _, plan in work}
    return [(request, plan.joined(ids)) for request, plan in work], failures


def _run(work: Work, context: HydraContext) -> list[tuple[str, Outcome]]:
    outcomes: dict[int, Outcome] = {}
    remote: dict[int, tuple[Request, Plan]] = {}
    for number, (request, plan) in enumerate(work):
        heading, unfinished = f"[{number + 1}/{len(work)}] {request.title}", plan.unfinished()
        if unfinished and request.cluster is not None and plan.job.checkpoint:
            remote[number] = (request, plan)
            continue
        say(f"{heading}: already done" if plan.parts() and not unfinished else heading, "bold" if unfinished else None)
        outcomes[number] = attempt_under_hydra(plan, request.composed, context)
        if outcomes[number].error and len(work) > 1:
            say(f"failed: {outcomes[number].error}", "red")
    if remote:
        from .cluster import run_remotely

        outcomes |= zip(remote, run_remotely(list(remote.values())), strict=True)
    return [(request.title, outcomes[number]) for number, (request, _) in enumerate(work)]


def _cover_folders(requests: Sequence[Request], *, after_jobs: bool) -> list[tuple[str, Outcome]]:
    """A command that runs no job is about all that the folder holds, and makes its outputs afresh."""
    outcomes = []
    wanted = {(r.config.results_dir, name): r.config for r in requests for name in r.config.stages}
    for (root, name), config in wanted.items():
        store, stage = Store(root), build_stages(config)[name]
        if not isinstance(stage, FolderOutput) or (after_jobs and not record_paths(store.root)):
            continue
        try:
            path = stage.write(store, read_results, force=not after_jobs)
            outcomes.append((name, Outcome([] if after_jobs else record_paths(store.root), [(stage.title, path)])))
        except UsageError as error:
            outcomes.append((name, Outcome(error=one_line(error))))
    return outcomes
