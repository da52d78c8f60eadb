"""One job as it was asked for: its checked config, its title, and where it is to run."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from ...errors import UsageError
from ..config.schema import AspectConfig, Config, LayoutConfig
from ..console import warn
from ..registry import asked_stages
from .composing import Composer

CLUSTERS = {"LocalLauncher": "local", "SlurmLauncher": "slurm"}
_GPUS = ("gres", "gpus", "gpus_per_task")
_REPLACED_BY = {
    "gpus_per_node": _GPUS,
    "mem_gb": ("mem_per_cpu", "mem_per_gpu", "mem"),
    "cpus_per_task": ("cpus_per_gpu",),
}
"""What `model.resources` asks SLURM for, and the other ways to ask that would conflict with it."""
DRAWING_KEYS = re.compile(r"(aspect|layout|diagram|render)(\..*)?|data\.(per_class|layouts)")


@dataclass(frozen=True)
class Request:
    config: Config
    title: str
    cluster: str | None
    """The submitit executor to run it on, if any."""
    launcher: dict[str, Any]
    """The launcher's settings."""
    composed: DictConfig
    """As Hydra has it, for callbacks."""

    @property
    def asks_for_gpu(self) -> bool:
        return self.cluster == "slurm" and any(_is_asked(self.launcher, key) for key in ("gpus_per_node", *_GPUS))


def plugin_name(settings: DictConfig) -> str:
    """The class of a launcher or a sweeper."""
    return str(settings["_target_"]).rpartition(".")[2]


def make_request(composer: Composer, composed: DictConfig, swept: Collection[str], group: str) -> Request:
    """`swept` has the keys that differ between the command's jobs, and `group` names its W&B runs."""
    overrides: Sequence[str] = composed.hydra.overrides.task
    given = {item.partition("=")[0].lstrip("+") for item in overrides}
    if (
        "model.checkpoint" in given
        and "model.name" not in given
        and ("model" not in given or "model.checkpoint" in swept)
    ):
        composed.model.name = _name_of(composed.model.checkpoint)  # not that of a preset that it merely replaced
    config = _with_own_images(composer.typed(composed), given)
    composer.check(config)
    idle = set(config.baselines) - {kind.name for kind in asked_stages(config)}
    if idle and "baselines" in given and "stages" not in swept:
        warn(f"these baselines do not go with any of the stages, so they are not run: {', '.join(sorted(idle))}")
    cluster = CLUSTERS.get(plugin_name(composed.hydra.launcher))
    launcher: Any = OmegaConf.to_container(composed.hydra.launcher, resolve=True)
    del launcher["_target_"]
    if cluster == "slurm":
        launcher = _without_conflicts(launcher, composed.hydra.overrides.hydra)
    config = replace(
        config,
        results_dir=str(Path(config.results_dir).expanduser().absolute()),
        wandb=replace(config.wandb, group=config.wandb.group or group),
        # A login node's hardware says nothing of the compute nodes'.
        dtype=config.dtype or ("bfloat16" if cluster == "slurm" else None),
    )
    title = [f"model={config.model.name}"] if any(kind.needs_model for kind in asked_stages(config)) else []
    title += [f"aspect={config.aspect.name}", *(item for item in overrides if item.partition("=")[0] in swept)]
    return Request(config, " ".join(dict.fromkeys(title)), cluster, launcher, composed)


def _is_asked(launcher: dict[str, Any], key: str) -> bool:
    additional = {name.replace("-", "_"): value for name, value in launcher.get("additional_parameters", {}).items()}
    value = launcher.get(key) or additional.get(key)
    return "gpu" in str(value) if key == "gres" else bool(value)


def _without_conflicts(launcher: dict[str, Any], typed: Sequence[str]) -> dict[str, Any]:
    for usual, others in _REPLACED_BY.items():
        if other := next((key for key in others if _is_asked(launcher, key)), None):
            if launcher[usual] and any(item.startswith(f"hydra.launcher.{usual}=") for item in typed):
                raise UsageError(f"SLURM takes hydra.launcher.{usual} or {other}, and not both")
            launcher = launcher | {usual: None}
    return launcher


def _name_of(path: str | Path) -> str:
    return re.sub(r"^\W|[^\w.-]", "_", Path(path).expanduser().absolute().name)[:64] or "model"


def _with_own_images(config: Config, given: Collection[str]) -> Config:
    """The manifest and its question take the place of the aspect and the layout."""
    data = config.data
    if data.manifest is None and data.question is None:
        return config
    if data.manifest is None:
        raise UsageError("data.question goes with data.manifest. For drawn diagrams, set aspect.question")
    if not (data.question or "").strip():
        raise UsageError("data.manifest needs the question to ask, such as 'data.question=\"Is there a loop?\"'")
    if field := re.search(r"(?<!\{)\{(\w+)\}(?!\})", str(data.question)):
        raise UsageError(
            f"data.question is one text for all images, so {field[0]} is not filled in. "
            f"If the model is to see the braces, type {{{field[0]}}}"
        )
    question = re.sub(r"\{(\{\w+\})\}", r"\1", str(data.question))
    if idle := sorted(filter(DRAWING_KEYS.fullmatch, given)):
        warn(f"with data.manifest nothing is drawn, so these have no effect: {', '.join(idle)}")
    path = Path(data.manifest).expanduser().absolute()
    return replace(
        config,
        data=replace(data, manifest=str(path)),
        aspect=AspectConfig(_target_="", name=_name_of(path if path.is_dir() else path.stem), question=question),
        layout=LayoutConfig(_target_="", name="own"),
    )
