"""All that one command does: its jobs, then the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import UsageError
from ..models.checkpoint import CheckpointError
from ..reporting.results.frames import Results
from .console import say, warn
from .exporting import export_dataset, export_exhibits
from .files import ResultsFolder
from .job import Job, prepare
from .keys import Keys
from .records import job_records, read_results, record_paths
from .report_files import write_report
from .sweep import Request
from .worker import Outcome, attempt, one_line, unfinished_parts

FOLDER_STAGES = ("report", "export")
"""These cover all that a results folder holds, and belong to no one job."""


@dataclass(frozen=True)
class Summary:
    results: Results
    """What the command asked for, and no other job in the same folder."""
    failures: list[tuple[str, str]]
    """Each failed job's title, and why it failed."""
    written: list[tuple[str, Path]]
    """What was made for people to read, and where it is."""


def execute(requests: Sequence[Request]) -> Summary:
    work, failures = _prepare([request for request in requests if set(request.config.stages) - set(FOLDER_STAGES)])
    if any(request.config.dry_run or request.config.download_only for request in requests):
        from .preview import preview

        return Summary(read_results([]), failures + preview(work), [])

    outcomes = _run(work)
    records, written = [], []
    for (request, job), outcome in zip(work, outcomes, strict=True):
        if outcome.job is None:
            failures.append((request.title, str(outcome.error)))
            continue
        records += job_records(ResultsFolder(job.config.results_dir), outcome.job, job.parts)
        if "export_data" in job.config.stages:
            written.append(("Images", export_dataset(job)))

    for root, stage in dict.fromkeys((r.config.results_dir, s) for r in requests for s in r.config.stages):
        folder = ResultsFolder(root)
        if stage not in FOLDER_STAGES or (work and not record_paths(folder.root)):
            continue
        if not work:
            records += record_paths(folder.root)
        try:
            if stage == "report":
                written.append(("Report", write_report(folder, force=not work)))
            else:
                written.append(("Figures and tables", export_exhibits(folder)))
        except UsageError as error:
            failures.append((stage, one_line(error)))
    return Summary(read_results(dict.fromkeys(records)), failures, written)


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
            say(f"{heading}: already done" if job.parts else heading)
            outcomes[number] = Outcome(job=Keys(job).job)
        elif request.cluster is not None and job.checkpoint:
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
