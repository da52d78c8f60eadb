"""All that one command does: its jobs, then the report."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import UsageError
from ..models.checkpoint import CheckpointError
from ..reporting.results import Results
from .console import say, warn
from .files import ResultsFolder
from .job import Job, prepare
from .keys import Keys
from .records import job_records, read_results, record_paths
from .report_files import write_report
from .sweep import Request
from .worker import Outcome, attempt, one_line, unfinished_parts


@dataclass(frozen=True)
class Summary:
    results: Results
    """What the command asked for, and no other job in the same folder."""
    failures: list[tuple[str, str]]
    """Each failed job's title, and why it failed."""
    reports: list[str]


def execute(requests: Sequence[Request]) -> Summary:
    work, failures = _prepare([request for request in requests if request.config.stages != ["report"]])
    if any(request.config.dry_run or request.config.download_only for request in requests):
        from .preview import preview

        return Summary(read_results([]), failures + preview(work), [])

    outcomes = _run(work)
    records = []
    for (request, job), outcome in zip(work, outcomes, strict=True):
        if outcome.job is None:
            failures.append((request.title, str(outcome.error)))
        else:
            records += job_records(ResultsFolder(job.config.results_dir), outcome.job, job.parts)

    reports = []
    for root in dict.fromkeys(r.config.results_dir for r in requests if "report" in r.config.stages):
        folder = ResultsFolder(root)
        if not work:
            records += record_paths(folder.root)
        if record_paths(folder.root) or not work:
            try:
                reports.append(str(write_report(folder, force=not work)))
            except UsageError as error:
                failures.append(("report", one_line(error)))
    return Summary(read_results(records), failures, reports)


def _prepare(requests: Sequence[Request]) -> tuple[list[tuple[Request, Job]], list[tuple[str, str]]]:
    """A mistake in the config stops the command. A checkpoint that cannot be had fails only its own jobs."""
    work, failures = [], []
    for request in requests:
        try:
            work.append((request, prepare(request.config)))
        except CheckpointError as error:
            failures.append((request.title, one_line(error)))
    reasons = dict.fromkeys(reason for _, reason in failures)
    if failures and not work:
        raise CheckpointError("; ".join(reasons))
    for reason in reasons:
        warn(f"some jobs cannot run: {reason}")
    return work, failures


def _run(work: Sequence[tuple[Request, Job]]) -> list[Outcome]:
    outcomes: dict[int, Outcome] = {}
    remote: dict[int, tuple[Request, Job]] = {}
    for number, (request, job) in enumerate(work):
        heading = f"[{number + 1}/{len(work)}] {request.title}"
        if not unfinished_parts(job):
            say(f"{heading}: already done")
            outcomes[number] = Outcome(job=Keys(job).job)
        elif request.cluster is not None:
            remote[number] = (request, job)
        else:
            say(heading, "bold")
            outcomes[number] = attempt(job)
            if outcomes[number].error and len(work) > 1:
                say(f"failed: {outcomes[number].error}", "red")
    if remote:
        from .cluster import run_remotely

        outcomes |= zip(remote, run_remotely(list(remote.values())), strict=True)
    return [outcomes[number] for number in range(len(work))]
