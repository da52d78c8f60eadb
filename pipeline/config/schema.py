"""The settings that every job has: their types and their checks. Defaults are in `conf/`.

A stage's own settings are in its file.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from string import Formatter
from typing import Any

from omegaconf import MISSING, OmegaConf

from ...errors import UsageError, require_among, require_range
from ...models.components import COMPONENTS

CONFIG_FOLDER = Path(__file__).resolve().parents[2] / "conf"
MAX_PER_CLASS = 100_000
MAX_LAYOUTS = 1000


@dataclass
class Resources:
    """What `hydra/launcher=slurm` requests for each of a model's jobs."""

    gpus: int = 1
    cpus: int = 8
    mem_gb: int = 64
    timeout_min: int = 120


@dataclass
class ModelConfig:
    name: str = MISSING
    checkpoint: str = MISSING
    base: str | None = None
    revision: str | None = None
    image_size: int | None = None
    device_map: str | None = None
    trust_remote_code: bool = False
    family: str | None = None
    resources: Resources = field(default_factory=Resources)

    def check(self) -> None:
        require_range("model.image_size", self.image_size, 16, 4096)
        if self.device_map is not None:
            require_among("model.device_map", [self.device_map], ("auto", "balanced", "balanced_low_0", "sequential"))


@dataclass
class AspectConfig:
    _target_: str = MISSING
    name: str = MISSING
    question: str = MISSING
    labels: list[str] | None = None
    choices: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)


@dataclass
class LayoutConfig:
    _target_: str = MISSING
    name: str = MISSING
    options: dict[str, Any] = field(default_factory=dict)


@dataclass
class ComponentConfig:
    name: str = MISSING
    parts: list[str] = MISSING


@dataclass
class DataConfig:
    per_class: int = MISSING
    layouts: int = MISSING
    manifest: str | None = None
    question: str | None = None
    test_share: float = MISSING

    def check(self) -> None:
        require_range("data.per_class", self.per_class, 2, MAX_PER_CLASS)  # max_acc needs two halves
        require_range("data.layouts", self.layouts, 1, MAX_LAYOUTS)
        if not 0 < self.test_share < 1:
            raise UsageError(f"data.test_share must be between 0 and 1, got {self.test_share}")


@dataclass
class DiagramConfig:
    targets: list[str] = MISSING
    nodes: int = MISSING
    edges: int | None = None
    independent: bool = False


@dataclass
class RenderConfig:
    palette: list[str] | None = None
    line_scale: float = MISSING
    arrow_scale: float = MISSING


@dataclass
class PromptConfig:
    template: str = MISSING
    max_new_tokens: int = MISSING
    plain_choices: bool = False
    probe_choices: bool = False

    def check(self) -> None:
        require_range("prompt.max_new_tokens", self.max_new_tokens, 1, 4096)
        if _format_fields(self.template) not in (["question"], ["question", "choices"]):
            raise UsageError(
                "prompt.template must hold {question}, then {choices} if at all, and no other field; "
                f"got {self.template!r}"
            )


@dataclass
class WandbConfig:
    mode: str = MISSING
    project: str = MISSING
    entity: str | None = None
    group: str | None = None


@dataclass
class SharedSettings:
    """Those that several stages use and others do not. A stage takes one as a `shared()` field of the same name."""

    # Each recipe has its own keys, and checks them when it is built.
    probe: Any = field(
        default_factory=lambda: OmegaConf.to_container(OmegaConf.load(CONFIG_FOLDER / "probe/linear.yaml"))
    )
    paper_measures: bool = True
    trace_dtype: str = "float32"


@dataclass
class Config:
    model: ModelConfig = field(default_factory=ModelConfig)
    aspect: AspectConfig = field(default_factory=AspectConfig)
    layout: LayoutConfig = field(default_factory=LayoutConfig)
    component: ComponentConfig = field(default_factory=ComponentConfig)
    data: DataConfig = field(default_factory=DataConfig)
    diagram: DiagramConfig = field(default_factory=DiagramConfig)
    render: RenderConfig = field(default_factory=RenderConfig)
    prompt: PromptConfig = field(default_factory=PromptConfig)
    seed: int = MISSING
    stages: list[str] = MISSING
    baselines: list[str] = MISSING
    results_dir: str = MISSING
    device: str | None = None
    dtype: str | None = None
    memory_gb: float | None = None
    batch_size: int | None = None
    dry_run: bool = False
    download_only: bool = False
    objective: Any = None
    wandb: WandbConfig = field(default_factory=WandbConfig)
    stage_settings: dict[str, Any] = field(default_factory=dict, metadata={"omegaconf_ignore": True})
    """The other top-level keys, as plain values: the shared settings, and each stage's own under its name."""
    config_dir: str | None = field(default=None, metadata={"omegaconf_ignore": True})
    """The user's folder of config files and code."""

    def check(self) -> None:
        for group in (self.model, self.data, self.prompt):
            group.check()
        require_range("seed", self.seed, 0, 2**31 - 1)
        require_range("batch_size", self.batch_size, 1, 100_000)
        require_range("memory_gb", self.memory_gb, 0.1, 1e6)
        require_among("component.parts", self.component.parts, COMPONENTS)
        require_among("wandb.mode", [self.wandb.mode], ("offline", "online", "disabled"))
        for key, name in {"model": self.model.name, "aspect": self.aspect.name, "layout": self.layout.name}.items():
            if not re.fullmatch(r"\w[\w.-]{0,63}", name):
                raise UsageError(f"{key}.name names a folder, so use up to 64 letters, digits, _ . -; got {name!r}")
        for key, text in (("aspect.question", self.aspect.question), ("results_dir", self.results_dir)):
            if not text.strip():
                raise UsageError(f"{key} is empty")


def _format_fields(template: str) -> list[str] | None:
    try:
        return [name for _, name, _, _ in Formatter().parse(template) if name is not None]
    except ValueError:
        return None
