"""What submitit runs for each job, on a compute node or in a process of its own."""

import os
from contextlib import suppress

from omegaconf import DictConfig
from submitit.helpers import DelayedSubmission

from ...errors import UsageError, one_line
from ...models.machine import choose_device
from ..config.schema import Config
from ..plan import Plan, make_job
from ..results import read_results
from ..stages.report import WriteReport
from .composing import Composer
from .worker import Outcome, attempt_under_hydra, hydra_context


class RemoteJob:
    """It carries the resolved config, so editing YAML never changes a queued job."""

    def __init__(self, *, needs_gpu: bool = False) -> None:
        self._needs_gpu = needs_gpu

    def __call__(self, config: Config, composed: DictConfig) -> Outcome:
        try:
            choose_device(config.device, needs_gpu=self._needs_gpu)
            context = hydra_context(Composer(config.config_dir), composed)
            plan = Plan(make_job(config))
        except UsageError as error:
            return Outcome(error=one_line(error))
        outcome = attempt_under_hydra(plan, composed, context)
        if not outcome.error and WriteReport.name in config.stages:
            # The submitting command may be gone by morning. If it is not, it reports any failure here.
            with suppress(UsageError):
                WriteReport().write(plan.job.store, read_results, force=False)
        return outcome

    def checkpoint(self, config: Config, composed: DictConfig) -> DelayedSubmission:
        """Called on timeout or preemption. The store holds the progress, so the job simply starts again."""
        return DelayedSubmission(self, config, composed)


class LocalJob(RemoteJob):
    """Sees the GPUs that the submitting command sees. submitit's local executor would hide them."""

    def __init__(self) -> None:
        super().__init__()
        self._visible = os.environ.get("CUDA_VISIBLE_DEVICES")

    def __call__(self, config: Config, composed: DictConfig) -> Outcome:
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        if self._visible is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = self._visible
        return super().__call__(config, composed)
