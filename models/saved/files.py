"""Which files of a checkpoint's folder make the model."""

import json
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ...errors import UsageError

MODEL_CONFIG, PEFT_CONFIG, GENERATION_CONFIG = "config.json", "adapter_config.json", "generation_config.json"
WHOLE_WEIGHTS, SHARD_INDEX = "model.safetensors", "model.safetensors.index.json"
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")  # peft reads the first that exists
# Where LLaVA's and Qwen-VL's fine-tuning scripts put whatever they train beside a LoRA.
EXTRA_WEIGHTS = ("non_lora_trainables.*", "non_lora_state_dict.*")

VOCABULARY = ("tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt", "tekken.json")
TOKENIZER = (*VOCABULARY, "merges.txt", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
PROCESSOR_CONFIG, IMAGE_CONFIG = "processor_config.json", "preprocessor_config.json"
TEMPLATES = ("chat_template.json", "chat_template.jinja")
PROCESSOR = (*TOKENIZER, *TEMPLATES, PROCESSOR_CONFIG, IMAGE_CONFIG, "video_preprocessor_config.json")
SETTINGS = (MODEL_CONFIG, PEFT_CONFIG, GENERATION_CONFIG, SHARD_INDEX, "quantize_config.json", *PROCESSOR)
READ_BY_OWN_CODE = ("*.py", "*.json", "*.txt", "*.jinja", "*.model")

TENSORS = ("*.safetensors", "*.bin", "*.pt", "*.pth", "*.ckpt")
TRAINING_STATE = (
    *("optimizer*", "scheduler*", "scaler*", "sampler*", "training_args*"),
    *("rng_state*", "random_states*", "*optim_states*", "pytorch_model_fsdp*"),
)
OTHER_FORMATS = ("pytorch_model*.bin", "consolidated*", "openvino*.bin")  # copies of a whole model's safetensors


class CheckpointError(UsageError):
    """A checkpoint that cannot be found, read or supported."""


def matching(names: Iterable[str], patterns: Collection[str]) -> list[str]:
    return sorted(name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns))


def file_names(folder: Path) -> list[str]:
    """Without hidden files, such as the `._` twins that macOS adds."""
    return sorted(file.name for file in folder.glob("[!.]*") if file.is_file())


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise CheckpointError(f"{path.parent} is not a transformers checkpoint: {path.name}: {error}") from None


def setting_files(folder: Path, names: Collection[str]) -> list[str]:
    """Those of `names` that loading may read, apart from the weights."""
    configs = [folder / name for name in matching(file_names(folder), ["*config.json"]) if name in SETTINGS]
    has_own_code = any("auto_map" in read_json(config) for config in configs)
    return matching(names, READ_BY_OWN_CODE if has_own_code else SETTINGS)


def tensor_files(names: Collection[str]) -> list[str]:
    """Those of `names` that may hold trained weights, each format counted once."""
    ignored = matching(names, TRAINING_STATE if PEFT_CONFIG in names else TRAINING_STATE + OTHER_FORMATS)
    ignored += [name for name in ADAPTER_WEIGHTS if name in names][1:]
    return [name for name in matching(names, TENSORS) if name not in ignored]


def weight_files(folder: Path, *, is_adapter: bool) -> list[str]:
    """The files of weights that are applied. A folder that holds any other is refused."""
    found = tensor_files(file_names(folder))
    applied = _adapter_files(folder, found) if is_adapter else _whole_model_files(folder, found)
    if left_out := [name for name in found if name not in applied]:
        rename = f"name it non_lora_trainables{Path(left_out[0]).suffix}" if is_adapter else "merge it into the model"
        raise CheckpointError(
            f"{folder} holds weights that would be left out ({some(left_out)}): if a file is part of the trained "
            f"model, {rename}, and if not, move it out of the folder"
        )
    return applied


def _adapter_files(folder: Path, found: list[str]) -> list[str]:
    if not (adapter := matching(found, ADAPTER_WEIGHTS)):
        raise CheckpointError(f"{folder} has an {PEFT_CONFIG} but no {ADAPTER_WEIGHTS[0]}")
    if matching(found, [WHOLE_WEIGHTS, "model-*-of-*.safetensors"]):
        raise CheckpointError(f"{folder} holds both a whole model and an adapter: give each a folder of its own")
    return adapter + matching(found, EXTRA_WEIGHTS)


def _whole_model_files(folder: Path, found: list[str]) -> list[str]:
    if WHOLE_WEIGHTS in found:  # transformers prefers it to any shards
        return [WHOLE_WEIGHTS]
    if not (folder / SHARD_INDEX).exists():
        raise CheckpointError(f"{folder} holds no .safetensors weights: save the model with save_pretrained")
    if missing := [shard for shard in shards(folder) if not (folder / shard).is_file()]:
        raise CheckpointError(f"{folder} lacks {some(missing)}, which {SHARD_INDEX} lists")
    return shards(folder)


def shards(folder: Path) -> list[str]:
    return sorted(set(read_json(folder / SHARD_INDEX).get("weight_map", {}).values()))


def some(names: Collection[str]) -> str:
    """A few of the names, for a message of one line."""
    listed = ", ".join(sorted(names)[:3])
    return listed if len(names) <= 3 else f"{listed} and {len(names) - 3} more"
