"""An adapter's config, restated in today's names of the base model's modules."""

from collections import Counter
from collections.abc import Collection
from copy import deepcopy
from pathlib import Path
from typing import Any

from peft import PeftConfig
from peft.tuners.tuners_utils import check_target_module_exists
from peft.utils.other import get_pattern_key

from .files import PEFT_CONFIG, CheckpointError
from .names import CURRENT, NAMINGS, Naming

# These act inside the modules that they wrap. Some other kinds need peft's own forward pass, which never runs here.
KINDS = ("LORA", "ADALORA", "IA3", "LOHA", "LOKR", "OFT", "VERA")
ALL_LINEAR = "all-linear"


def read_config(folder: Path) -> Any:
    try:
        config: Any = PeftConfig.from_pretrained(str(folder))
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise CheckpointError(f"peft cannot read {folder / PEFT_CONFIG}: {error!r}") from None
    kind = "activated LoRA" if getattr(config, "alora_invocation_tokens", None) else config.peft_type
    if kind not in KINDS:
        raise CheckpointError(
            f"{folder} is an adapter of the kind {getattr(kind, 'value', kind)}, and only {', '.join(KINDS)} are "
            "supported: if peft can merge it, save the result of merge_and_unload()"
        )
    return config


def naming_of(config: Any, modules: Collection[str], adapted: set[str], votes: Counter[int]) -> Naming:
    """The naming in which the config targets the modules that were `adapted`. A tie goes to that of the keys."""
    if config.peft_type != "LORA":  # other kinds have further lists of names, which are not restated
        return CURRENT

    def misfit(index: int) -> tuple[int, int]:
        return len(targets(config, NAMINGS[index], modules, adapted) ^ adapted), -votes[index]

    return NAMINGS[min(range(len(NAMINGS)), key=misfit)]


def targets(config: Any, naming: Naming, modules: Collection[str], adapted: set[str]) -> set[str]:
    if config.target_modules == ALL_LINEAR:
        return adapted
    return {name for name in modules if check_target_module_exists(config, naming.of(name))}


def saved_whole(config: Any, naming: Naming, modules: Collection[str]) -> list[str]:
    """The modules of which training made a copy, by `modules_to_save`."""
    endings = tuple(f".{name}" for name in config.modules_to_save or ())
    return [name for name in modules if f".{naming.of(name)}".endswith(endings)]


def restated(config: Any, naming: Naming, targeted: set[str]) -> Any:
    """For peft to add the adapter's own tensors, and no more."""
    config = deepcopy(config)
    config.modules_to_save = config.task_type = None
    if config.peft_type == "LORA":
        config.target_modules = targeted or None
        config.exclude_modules = config.layers_to_transform = config.layers_pattern = None
        if naming != CURRENT:
            config.rank_pattern = _by_module(config.rank_pattern, naming, targeted)
            config.alpha_pattern = _by_module(config.alpha_pattern, naming, targeted)
    elif config.target_modules != ALL_LINEAR:
        config.target_modules = targeted
    return config


def _by_module(patterns: dict[str, float], naming: Naming, modules: set[str]) -> dict[str, float]:
    keys = {name: get_pattern_key(list(patterns), naming.of(name)) for name in sorted(modules)}
    return {name: patterns[key] for name, key in keys.items() if key in patterns}
