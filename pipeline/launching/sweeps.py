"""From a command line to its jobs. Every job is checked before any of them starts."""

import hashlib
from collections.abc import Sequence
from itertools import islice, product
from math import prod
from pathlib import Path

from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import OmegaConf, open_dict

from ...errors import UsageError
from ..console import progress_bar, say
from .composing import Composer, one_line_errors
from .requests import CLUSTERS, Request, make_request, plugin_name

MAX_JOBS = 2000
MANY_JOBS = 50  # checking so many takes seconds


class Sweep:
    """A command, which may have a single job.

    Attributes:
        whole: Its config, before any job's own values are put in.
        swept: The keys that differ between its jobs.
        requests: Its jobs, with the first swept key as the outer loop. If a sweeper such as Optuna's chooses them as it
            goes, this has one job that it might choose.
    """

    def __init__(self, overrides: Sequence[str], *, multirun: bool, config_dir: str | Path | None = None) -> None:
        self.composer = Composer(config_dir)
        self.group = "sweep-" + hashlib.sha256(repr(sorted(overrides)).encode()).hexdigest()[:8]
        with one_line_errors():
            for override in self.composer.parse(overrides):
                if override.is_discrete_sweep() and not any(True for _ in override.sweep_string_iterator()):
                    raise UsageError(f"{override.input_line} matches nothing, so the sweep has no job")
            self.whole = self.composer.loader.load_configuration("config", list(overrides), RunMode.MULTIRUN, True)
            hydra = self.whole.hydra
            self.is_multirun = multirun or hydra.mode == RunMode.MULTIRUN
            preset = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
            parsed = {own.get_key_element(): own for own in self.composer.parse([*preset, *overrides])}
            self.swept = [key for key, override in parsed.items() if override.is_sweep_override()]
            self._check([parsed[key] for key in self.swept])
            self.requests = self._expand(list(map(self._values, parsed.values())))

    @property
    def is_chosen_as_it_goes(self) -> bool:
        return plugin_name(self.whole.hydra.sweeper) != "BasicSweeper"

    @property
    def has_other_launcher(self) -> bool:
        return plugin_name(self.whole.hydra.launcher) not in ("BasicLauncher", *CLUSTERS)

    def _check(self, swept: Sequence[Override]) -> None:
        for override in swept:
            key, _, values = str(override.input_line).partition("=")
            if OmegaConf.is_list(OmegaConf.select(self.whole, key)) and "[" not in values:
                raise UsageError(f"{key} takes a list: type '{key}=[{values}]'")
        if swept and not self.is_multirun:
            raise UsageError(f"{swept[0].input_line} is a sweep: add -m, or quote the value if it is one text")
        if self.is_chosen_as_it_goes and not self.is_multirun:
            raise UsageError("hydra/sweeper chooses the jobs of a sweep: add -m")
        if self.whole.hydra.sweeper.get("max_batch_size") and not self.has_other_launcher:
            raise UsageError(
                "hydra.sweeper.max_batch_size has no effect: under SLURM, use hydra.launcher.array_parallelism"
            )

    def _values(self, override: Override) -> list[str]:
        key = override.get_key_element()
        if not override.is_sweep_override():
            return [str(override.input_line)]
        if override.is_discrete_sweep():
            values = islice(override.sweep_string_iterator(), 1 if self.is_chosen_as_it_goes else MAX_JOBS + 1)
            return [f"{key}={value}" for value in values]
        if not self.is_chosen_as_it_goes:
            raise UsageError(f"{override.input_line} needs a sweeper that picks from an interval: hydra/sweeper=optuna")
        return [f"{key}={override.value().start}"]  # type: ignore[union-attr]

    def _expand(self, values: Sequence[Sequence[str]]) -> list[Request]:
        if (count := prod(map(len, values))) > MAX_JOBS:
            raise UsageError(f"the sweep has more than {MAX_JOBS} jobs, which is the most allowed")
        if count > MANY_JOBS:
            say(f"Checking the settings of {count:,} jobs")
        requests, previous = [], self.whole
        with progress_bar("Checking the settings", count) as advance:
            for number, overrides in enumerate(product(*values)):
                composed = self.composer.loader.load_configuration("config", list(overrides), RunMode.RUN, True)
                OmegaConf.copy_cache(previous, composed)  # every job gets the ${now:} that the first one resolved
                with open_dict(composed):
                    composed.hydra.job.num = composed.hydra.job.id = number
                    composed.hydra.mode = RunMode.MULTIRUN if self.is_multirun else RunMode.RUN
                requests.append(make_request(self.composer, composed, self.swept, self.group))
                previous = composed
                advance(1)
        OmegaConf.copy_cache(previous, self.whole)
        return requests
