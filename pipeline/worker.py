"""Running one job to its outcome, here or on a compute node."""

import os
import traceback
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..errors import UsageError
from .console import say
from .files import ResultsFolder
from .job import Job, prepare
from .keys import Keys
from .parts import derived_from
from .records import finished_parts, job_records, read_results
from .report_files import write_report
from .schema import Config
from .tracking import tracked
from .user_code import config_folder, import_from


@dataclass(frozen=True)
class Outcome:
    job: str | None = None
    """The job's id, if it finished."""
    error: str | None = None


def unfinished_parts(job: Job) -> list[str]:
    done = finished_parts(ResultsFolder(job.config.results_dir), Keys(job).job)
    wanted = [*job.parts, *derived_from({*done, *job.parts})]  # their sources may come from separate commands
    return [part for part in dict.fromkeys(wanted) if part not in done]


def attempt(job: Job) -> Outcome:
    """A failure is returned, not raised, so that it stops no other job."""
    from .runner import run_job

    folder, job_id = ResultsFolder(job.config.results_dir), Keys(job).job
    try:
        folder.tidy()
        if parts := unfinished_parts(job):
            named = replace(job.config, model=replace(job.config.model, name=job.model_name))
            with tracked(named, job_id, job.parts) as log:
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

    def __init__(self) -> None:
        self._config_folder = config_folder()

    def __call__(self, config: Config) -> Outcome:
        import_from(self._config_folder)
        try:
            outcome = attempt(prepare(config))
        except UsageError as error:
            return Outcome(error=one_line(error))
        if outcome.job and "report" in config.stages:
            # The submitting command may be gone by morning. If it is not, it reports any failure here.
            with suppress(UsageError):
                write_report(ResultsFolder(config.results_dir), force=False)
        return outcome

    def checkpoint(self, config: Config) -> Any:
        """Called on timeout or preemption. The store holds the progress, so the job simply starts again."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, config)


class LocalJob(RemoteJob):
    """Sees the GPUs that the submitting command sees. submitit's local executor would hide them."""

    def __init__(self) -> None:
        super().__init__()
        self._visible = os.environ.get("CUDA_VISIBLE_DEVICES")

    def __call__(self, config: Config) -> Outcome:
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        if self._visible is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = self._visible
        return super().__call__(config)
