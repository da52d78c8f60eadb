"""The model config that some training scripts save beside an adapter."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from transformers import CONFIG_MAPPING, PreTrainedConfig

from .files import MODEL_CONFIG, CheckpointError, read_json, some

# Training changes these without changing what the model computes.
BOOKKEEPING = {
    *("_name_or_path", "architectures", "transformers_version", "dtype", "use_cache", "quantization_config"),
    *("pad_token_id", "bos_token_id", "eos_token_id", "attention_dropout", "initializer_range", "model_type"),
}


def check_own_config(adapter: Path, base: Path) -> None:
    """The base's config builds the model, so a setting that training changed would be lost."""
    if not (adapter / MODEL_CONFIG).exists():
        return
    kind = read_json(base / MODEL_CONFIG).get("model_type", "")
    # As transformers reads them, since each of its versions writes the same settings in another form.
    reader = CONFIG_MAPPING[kind] if kind in CONFIG_MAPPING else PreTrainedConfig  # noqa: SIM401 (`get` finds none)
    own, inherited = (reader.from_dict(read_json(folder / MODEL_CONFIG)).to_dict() for folder in (adapter, base))
    if changed := list(_differences(own, inherited)):
        raise CheckpointError(
            f"{adapter / MODEL_CONFIG} differs from the base model's in {some(changed)}: name a base with these "
            "settings with model.base=, or remove the file if the base's are right"
        )


def _differences(own: dict[str, Any], inherited: dict[str, Any], path: str = "") -> Iterator[str]:
    for name in (own.keys() & inherited.keys()) - BOOKKEEPING:
        if isinstance(own[name], dict) and isinstance(inherited[name], dict):
            yield from _differences(own[name], inherited[name], f"{path}{name}.")
        elif own[name] != inherited[name]:
            yield f"{path}{name}"
