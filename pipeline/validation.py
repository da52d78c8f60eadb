"""Checks on config values that their types cannot express."""

import re
from collections.abc import Collection
from string import Formatter

from ..errors import UsageError
from ..models.components import COMPONENTS
from ..models.machine import DTYPES
from .parts import BASELINES, STAGES
from .schema import Config

MAX_PER_CLASS = 100_000
MAX_LAYOUTS = 1000


def validate(config: Config) -> None:
    _in_range("data.per_class", config.data.per_class, 2, MAX_PER_CLASS)  # max_acc needs two halves
    _in_range("data.layouts", config.data.layouts, 1, MAX_LAYOUTS)
    _in_range("seed", config.seed, 0, 2**31 - 1)
    _in_range("prompt.max_new_tokens", config.prompt.max_new_tokens, 1, 4096)
    _in_range("model.image_size", config.model.image_size, 16, 4096)
    _in_range("batch_size", config.batch_size, 1, 100_000)
    _in_range("memory_gb", config.memory_gb, 0.1, 1e6)
    _in_range("audit.min_train", config.audit.min_train, 0, MAX_PER_CLASS)
    _in_range("audit.min_test", config.audit.min_test, 0, MAX_PER_CLASS)
    _in_range("twins.pairs", config.twins.pairs, 1, MAX_PER_CLASS)
    _in_range("twins.layer_step", config.twins.layer_step, 1, 1000)
    _in_range("twins.min_difference", config.twins.min_difference, 1e-6, 1000)
    _in_range("knockout.images", config.knockout.images, 1, MAX_PER_CLASS)
    _in_range("knockout.window", config.knockout.window, 1, 1000)
    if not config.dose.shares or not all(0 < share <= 0.5 for share in config.dose.shares):
        raise UsageError(f"dose.shares must each be above 0 and at most 0.5, got {config.dose.shares}")
    if not 0 < config.data.test_share < 1:
        raise UsageError(f"data.test_share must be between 0 and 1, got {config.data.test_share}")
    _among("trace_dtype", [config.trace_dtype], DTYPES)
    _among("stages", config.stages, STAGES)
    if config.baselines:
        _among("baselines", config.baselines, BASELINES)
    _among("component.parts", config.component.parts, COMPONENTS)
    _among("wandb.mode", [config.wandb.mode], ("offline", "online", "disabled"))
    if config.model.device_map is not None:
        _among(
            "model.device_map",
            [config.model.device_map],
            ("auto", "balanced", "balanced_low_0", "sequential"),
        )
    for group in ("model", "aspect", "layout"):
        if not re.fullmatch(r"\w[\w.-]{0,63}", name := getattr(config, group).name):
            raise UsageError(f"{group}.name names a folder, so use up to 64 letters, digits, _ . -; got {name!r}")
    for key, text in (("aspect.question", config.aspect.question), ("results_dir", config.results_dir)):
        if not text.strip():
            raise UsageError(f"{key} is empty")
    if _fields(config.prompt.template) not in (["question"], ["question", "choices"]):
        raise UsageError(
            "prompt.template must hold {question}, then {choices} if at all, and no other field; "
            f"got {config.prompt.template!r}"
        )


def _in_range(key: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise UsageError(f"{key} must be from {low} to {high:.0f}, got {value}")


def _among(key: str, values: Collection[str], allowed: Collection[str]) -> None:
    if not values or any(value not in allowed for value in values):
        raise UsageError(f"{key} takes {', '.join(allowed)}; got [{', '.join(map(str, values))}]")


def _fields(template: str) -> list[str] | None:
    try:
        return [field for _, field, _, _ in Formatter().parse(template) if field is not None]
    except ValueError:
        return None
