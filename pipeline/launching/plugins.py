"""Sweeps that one of Hydra's other plugins runs: a launcher such as joblib's, or a sweeper such as Optuna's."""

import json
from contextlib import chdir
from dataclasses import asdict, dataclass, replace
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from ...errors import UsageError, one_line
from ..console import say
from ..plan import prepare
from ..results import read_results
from ..session.limits import GB, memory_limit
from ..store.artefacts import Store
from ..tracking.names import objective_values, objectives
from .composing import Composer, one_line_errors
from .requests import make_request, plugin_name
from .sweeps import Sweep
from .worker import JobFailed, Outcome, attempt


@dataclass(frozen=True, kw_only=True)
class Task:
    """What the plugin calls with each job's config, in any process. A sweeper keeps what it returns to itself."""

    config_dir: str | None
    swept: list[str]
    group: str
    memory_gb: float | None
    """For a job that does not set its own."""
    needs_objective: bool
    outcomes: Path
    """Where each job leaves its own."""

    def __call__(self, settings: DictConfig) -> float | list[float] | None:
        hydra, title, values = HydraConfig.get(), "a job", []
        try:
            with chdir(hydra.runtime.cwd):  # relative paths start where the command was typed, despite hydra.job.chdir
                with one_line_errors():
                    composed = OmegaConf.create({**_unresolved(settings), "hydra": hydra})
                    OmegaConf.copy_cache(settings, composed)
                    request = make_request(Composer(self.config_dir), composed, self.swept, self.group)
                say(title := request.title, "bold")
                config = replace(request.config, memory_gb=request.config.memory_gb or self.memory_gb)
                plan = prepare(config).joined()
            outcome = attempt(plan)
            if self.needs_objective and not outcome.error:
                values = objective_values(read_results(outcome.records), objectives(config.objective))
        except UsageError as error:
            outcome = Outcome(error=one_line(error))
        (self.outcomes / f"{hydra.job.num}.json").write_text(json.dumps([title, asdict(outcome)], default=str))
        if outcome.error and self.needs_objective:
            raise JobFailed(outcome.error)
        return values[0] if len(values) == 1 else values or None


def _unresolved(settings: DictConfig) -> dict[str, Any]:
    found: Any = OmegaConf.to_container(settings)
    return dict(found)


def run_by_plugins(sweep: Sweep, context: HydraContext) -> list[tuple[str, Outcome]]:
    """Each job's title and outcome."""
    config, store = sweep.requests[0].config, Store(sweep.requests[0].config.results_dir)
    if sweep.is_chosen_as_it_goes and not objectives(config.objective):
        raise UsageError("this sweeper needs a score to optimise, such as objective=peak/lm_text/max_acc")
    store.tidy()
    with TemporaryDirectory(dir=store.scratch) as folder:
        task = Task(
            config_dir=sweep.composer.folder,
            swept=sweep.swept,
            group=sweep.group,
            memory_gb=_memory_of_one_worker(sweep),
            needs_objective=sweep.is_chosen_as_it_goes,
            outcomes=Path(folder),
        )
        stopped = []
        try:
            with one_line_errors():
                sweeper = Plugins.instance().instantiate_sweeper(
                    hydra_context=context, task_function=task, config=sweep.whole
                )
                sweeper.sweep(list(sweep.whole.hydra.overrides.task))
        except JobFailed:
            say("The sweeper stopped, since too many jobs failed", "red")
        except Exception as error:  # a plugin's errors share no base class
            stopped.append(("the sweep", Outcome(error=f"{type(error).__name__}: {one_line(error)}")))
        files = sorted(Path(folder).iterdir(), key=lambda file: int(file.stem))
        return [*map(_read_outcome, files), *stopped]


def _memory_of_one_worker(sweep: Sweep) -> float | None:
    """Jobs that start together would each count on all the memory that is free."""
    hydra = sweep.whole.hydra
    if plugin_name(hydra.launcher) != "JoblibLauncher":
        return None
    from joblib import effective_n_jobs

    at_once = hydra.sweeper.get("n_jobs", inf) if sweep.is_chosen_as_it_goes else len(sweep.requests)
    return float(memory_limit(None) / GB / min(effective_n_jobs(hydra.launcher.n_jobs), at_once))


def _read_outcome(file: Path) -> tuple[str, Outcome]:
    title, found = json.loads(file.read_bytes())
    written = [(name, Path(path)) for name, path in found["written"]]
    return title, Outcome(list(map(Path, found["records"])), written, found["error"])
