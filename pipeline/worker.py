"""Running one job to its outcome, here or on a compute node."""

import traceback
from dataclasses import dataclass
from typing import Any

from ..errors import UsageError
from .console import say
from .files import ResultsFolder
from .job import Job, prepare
from .keys import Keys
from .records import finished_parts, job_records, read_results
from .schema import Config
from .tracking import tracked


@dataclass(frozen=True)
class Outcome:
    job: str | None = None
    """The job's id, if it finished."""
    error: str | None = None


def unfinished_parts(job: Job) -> list[str]:
    done = finished_parts(ResultsFolder(job.config.results_dir), Keys(job).job)
    return [part for part in job.parts if part not in done]


def attempt(job: Job) -> Outcome:
    """A failure is returned, not raised, so that it stops no other job."""
    from .runner import run_job  # torch and transformers take seconds to import

    folder, job_id = ResultsFolder(job.config.results_dir), Keys(job).job
    try:
        folder.tidy()
        if parts := unfinished_parts(job):
            with tracked(job.config, job_id, job.parts) as log:
                run_job(job, parts)
                log(lambda: read_results(job_records(folder, job_id, job.parts)))
    except (UsageError, FloatingPointError) as error:
        return Outcome(error=one_line(error))
    except Exception as error:
        say(traceback.format_exc())
        return Outcome(error=f"{type(error).__name__}: {one_line(error)}")
    return Outcome(job=job_id)


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split())


class RemoteJob:
    """What submitit runs. It carries the resolved config, so editing YAML never changes a queued job."""

    def __call__(self, config: Config) -> Outcome:
        try:
            return attempt(prepare(config))
        except UsageError as error:
            return Outcome(error=one_line(error))

    def checkpoint(self, config: Config) -> Any:
        """Called on timeout or preemption. The store holds the progress, so the job simply starts again."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, config)
