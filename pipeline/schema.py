"""The structured config: every key and its type. Defaults live in `conf/`."""

from dataclasses import dataclass, field
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import MISSING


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
    revision: str | None = None
    image_size: int | None = None
    device_map: str | None = None
    trust_remote_code: bool = False
    family: str | None = None
    resources: Resources = field(default_factory=Resources)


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
class AuditConfig:
    min_train: int = MISSING
    min_test: int = MISSING


@dataclass
class TwinsConfig:
    pairs: int = MISSING
    layer_step: int = MISSING
    min_difference: float | None = None


@dataclass
class KnockoutConfig:
    images: int = MISSING
    window: int = MISSING


@dataclass
class DoseConfig:
    shares: list[float] = MISSING


@dataclass
class PromptConfig:
    template: str = MISSING
    max_new_tokens: int = MISSING
    plain_choices: bool = False
    probe_choices: bool = False


@dataclass
class WandbConfig:
    mode: str = MISSING
    project: str = MISSING
    entity: str | None = None
    group: str | None = None


@dataclass
class Config:
    model: ModelConfig = field(default_factory=ModelConfig)
    aspect: AspectConfig = field(default_factory=AspectConfig)
    layout: LayoutConfig = field(default_factory=LayoutConfig)
    component: ComponentConfig = field(default_factory=ComponentConfig)
    probe: Any = MISSING  # each recipe has its own keys, and checks them when it is built
    data: DataConfig = field(default_factory=DataConfig)
    diagram: DiagramConfig = field(default_factory=DiagramConfig)
    render: RenderConfig = field(default_factory=RenderConfig)
    audit: AuditConfig = field(default_factory=AuditConfig)
    twins: TwinsConfig = field(default_factory=TwinsConfig)
    knockout: KnockoutConfig = field(default_factory=KnockoutConfig)
    dose: DoseConfig = field(default_factory=DoseConfig)
    prompt: PromptConfig = field(default_factory=PromptConfig)
    seed: int = MISSING
    stages: list[str] = MISSING
    baselines: list[str] = MISSING
    paper_measures: bool = MISSING
    results_dir: str = MISSING
    device: str | None = None
    dtype: str | None = None
    trace_dtype: str = MISSING
    memory_gb: float | None = None
    batch_size: int | None = None
    dry_run: bool = False
    download_only: bool = False
    wandb: WandbConfig = field(default_factory=WandbConfig)


ConfigStore.instance().store(name="schema", node=Config)
