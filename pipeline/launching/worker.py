"""Running one job to its outcome, in this process."""

import traceback
from dataclasses import dataclass, field
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.utils import run_job as run_hydra_job
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from ...errors import UsageError, one_line
from ..console import say
from ..measuring.demand import check_images
from ..plan import Plan
from ..results import read_results
from ..runner import run_job
from ..stage import JobOutput
from ..tracking.run import tracked
from .composing import Composer, one_line_errors


@dataclass(frozen=True)
class Outcome:
    records: list[Path] = field(default_factory=list)
    """Of the parts that were asked for, if the job finished."""
    written: list[tuple[str, Path]] = field(default_factory=list)
    """What was made for people to read, and where it is."""
    error: str | None = None


class JobFailed(Exception):
    """How Hydra's callbacks and sweepers learn of an outcome with an error."""


def attempt(plan: Plan) -> Outcome:
    """A failure is returned, not raised, so that it stops no other job."""
    job = plan.job
    try:
        if parts := plan.unfinished():
            check_images(job)
            job.store.tidy()
            with tracked(job.config, plan.settings(), plan.id, [part.name for _, part in plan.parts()]) as log:
                run_job(plan, parts)
                log(lambda: read_results(plan.records))
        written = []
        for stage in plan.asked:
            if isinstance(stage, JobOutput):
                check_images(job)
                written.append((stage.title, stage.write(job)))
    except (UsageError, FloatingPointError) as error:
        return Outcome(error=one_line(error))
    except Exception as error:
        say(traceback.format_exc())
        return Outcome(error=f"{type(error).__name__}: {one_line(error)}")
    return Outcome(plan.records, written)


def hydra_context(composer: Composer, composed: DictConfig) -> HydraContext:
    with one_line_errors():
        return HydraContext(config_loader=composer.loader, callbacks=Callbacks(composed))


def attempt_under_hydra(plan: Plan, composed: DictConfig, context: HydraContext) -> Outcome:
    """With the callbacks, environment and working folder of `hydra.*`. Without any, Hydra need make no folder."""
    hydra = composed.hydra
    if not (hydra.callbacks or hydra.job.env_set or hydra.job.chdir):
        return attempt(plan)
    outcomes = []

    def task(_: DictConfig) -> str:
        outcomes.append(attempt(plan))
        if outcomes[0].error:
            raise JobFailed(outcomes[0].error)
        return plan.id

    folder, subfolder = ("sweep.dir", "hydra.sweep.subdir") if hydra.mode == RunMode.MULTIRUN else ("run.dir", None)
    try:
        run_hydra_job(task, composed, f"hydra.{folder}", subfolder, context)
    except OSError as error:
        return Outcome(error=f"Hydra cannot write its folder: {error}")
    return outcomes[0]
