"""From a command line to its jobs. Every job is checked before any of them starts."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from ..errors import UsageError
from .config import config_loader, one_line_errors, typed
from .console import warn
from .parts import MODEL_STAGES
from .schema import AspectConfig, Config, LayoutConfig
from .validation import validate

LAUNCHERS = {"BasicLauncher": None, "LocalLauncher": "local", "SlurmLauncher": "slurm"}
MAX_JOBS = 2000
DRAWING_KEYS = re.compile(r"(aspect|layout|diagram|render)(\..*)?|data\.(per_class|layouts)")


@dataclass(frozen=True)
class Request:
    """One job as it was asked for."""

    config: Config
    title: str
    cluster: str | None
    """The submitit executor to run it on. None is this process."""
    launcher: dict[str, Any]


def expand(overrides: Sequence[str], *, multirun: bool, config_dir: str | None = None) -> list[Request]:
    """The first swept key is the outer loop, as in any Hydra sweep."""
    loader = config_loader(config_dir)
    with one_line_errors():
        parser = OverridesParser.create(config_loader=loader)
        for override in parser.parse_overrides(list(overrides)):
            if override.is_discrete_sweep() and not any(True for _ in override.sweep_string_iterator()):
                raise UsageError(f"{override.input_line} matches nothing, so the sweep has no job")
        whole = loader.load_configuration("config", list(overrides), RunMode.MULTIRUN, True)
        multirun = multirun or whole.hydra.mode == RunMode.MULTIRUN
        preset = [f"{key}={value}" for key, value in (whole.hydra.sweeper.get("params") or {}).items()]
        parsed = parser.parse_overrides([*preset, *overrides])
        swept = {override.get_key_element(): override for override in parsed}
        swept = {key: override for key, override in swept.items() if override.is_sweep_override()}
        if swept and not multirun:
            raise UsageError(
                f"{next(iter(swept.values())).input_line} is a sweep: add -m, or quote the value if it is one text"
            )
        jobs = BasicSweeper.split_arguments(parsed, None)[0] if swept or preset else [list(overrides)]
        if len(jobs) > MAX_JOBS:
            raise UsageError(f"the sweep has {len(jobs)} jobs, and at most {MAX_JOBS} are allowed")
        group = "sweep-" + hashlib.sha256(repr(sorted(overrides)).encode()).hexdigest()[:8]
        requests, previous = [], whole
        for job in jobs:
            config = loader.load_configuration("config", job, RunMode.RUN, True) if swept or preset else whole
            OmegaConf.copy_cache(previous, config)  # every job gets the ${now:} that the first one resolved
            previous = config
            given = {item.partition("=")[0].lstrip("+") for item in job}
            unnamed = "model.name" not in given and ("model" not in given or "model.checkpoint" in swept)
            if "model.checkpoint" in given and unnamed:
                config.model.name = _name_of(config.model.checkpoint)
            if config.data.manifest is not None and (idle := sorted(filter(DRAWING_KEYS.fullmatch, given))):
                warn(f"with data.manifest nothing is drawn, so these have no effect: {', '.join(idle)}")
            requests.append(_request(config, [item for item in job if item.partition("=")[0] in swept], group))
        return requests


def _name_of(path: str | Path) -> str:
    """Its results must not carry the name of a preset that it merely replaced."""
    return re.sub(r"^\W|[^\w.-]", "_", Path(path).expanduser().absolute().name)[:64] or "model"


def _with_own_images(config: Config) -> Config:
    """The manifest and its question take the place of the aspect and the layout."""
    data = config.data
    if data.manifest is None and data.question is None:
        return config
    if data.manifest is None:
        raise UsageError("data.question goes with data.manifest. For drawn diagrams, set aspect.question")
    if not (data.question or "").strip():
        raise UsageError("data.manifest needs the question to ask, such as 'data.question=\"Is there a loop?\"'")
    path = Path(data.manifest).expanduser().absolute()
    return replace(
        config,
        data=replace(data, manifest=str(path)),
        aspect=AspectConfig(_target_="", name=_name_of(path.stem), question=str(data.question)),
        layout=LayoutConfig(_target_="", name="own"),
    )


def _request(composed: DictConfig, swept: list[str], group: str) -> Request:
    config = _with_own_images(typed(composed))
    validate(config)
    launcher: Any = OmegaConf.to_container(composed.hydra.launcher, resolve=True)
    kind = launcher.pop("_target_").rpartition(".")[2]
    if kind not in LAUNCHERS:
        raise UsageError(f"hydra/launcher must be basic, slurm, submitit_slurm or submitit_local, got {kind}")
    config = replace(
        config,
        results_dir=str(Path(config.results_dir).expanduser().absolute()),
        wandb=replace(config.wandb, group=config.wandb.group or group),
        # A login node's hardware says nothing of the compute nodes'.
        dtype=config.dtype or ("bfloat16" if LAUNCHERS[kind] == "slurm" else None),
    )
    model = [f"model={config.model.name}"] if set(config.stages) & set(MODEL_STAGES) else []
    title = dict.fromkeys([*model, f"aspect={config.aspect.name}", *swept])
    return Request(config, " ".join(title), LAUNCHERS[kind], launcher)
