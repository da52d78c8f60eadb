"""The paper's four models with random weights, built offline by the tests' builders."""

import pkgutil
from importlib import import_module
from typing import Any

import torch

from diagram_probe.data_gen.style import COLORS
from diagram_probe.models.families import FAMILIES
from diagram_probe.models.prompts import spellings
from diagram_probe.models.vlm import Vlm

# By name, so that mypy does not follow into the tests, which have no annotations.
random_models: Any = import_module("diagram_probe.tests.random_models")

_COMMON = {
    "vision_width": 1152,
    "vision_mlp": 4304,
    "vision_heads": 16,
    "vision_depth": 27,
    "width": 4096,
    "heads": 32,
    "head_width": 128,
    "patch": 14,
    "spread": 0.02,
}
SIZES = {
    "qwen3": _COMMON | {"mlp": 12288, "kv_heads": 8, "depth": 36, "patch": 16},
    "qwen2_5": _COMMON
    | {"vision_width": 1280, "vision_mlp": 3420, "vision_depth": 32, "window": 112}
    | {"width": 3584, "mlp": 18944, "heads": 28, "kv_heads": 4, "depth": 28},
    "llava": _COMMON
    | {"vision_width": 1024, "vision_mlp": 4096, "vision_depth": 24, "image": 336}
    | {"mlp": 11008, "kv_heads": 32, "depth": 32},
    "gemma3": _COMMON
    | {"image": 896, "tokens": 256, "sliding_window": 1024}
    | {"width": 2560, "mlp": 10240, "heads": 8, "kv_heads": 4, "head_width": 256, "depth": 34},
}
"""The fields of `random_models.Size`, as in each checkpoint's config.json. A test checks the parameter counts."""

_REST_OF_CONFIG: dict[str, dict[str, Any]] = {
    "qwen3": {
        "text_config.vocab_size": 151936,
        "vision_config.deepstack_visual_indexes": [8, 16, 24],
        "vision_config.num_position_embeddings": 2304,
    },
    "qwen2_5": {"text_config.vocab_size": 152064, "vision_config.fullatt_block_indexes": [7, 15, 23, 31]},
    "llava": {"text_config.vocab_size": 32064},
    "gemma3": {
        "text_config.vocab_size": 262208,
        "text_config.layer_types": ((["sliding_attention"] * 5 + ["full_attention"]) * 6)[:34],
        ".tie_word_embeddings": True,
    },
}
TINY_VOCABULARY = 1000


def build(family: str, device: str, dtype: torch.dtype, *, tiny: bool = False) -> Vlm:
    """The weights are made on `device`. The model never ends an answer by itself."""
    size = random_models.Size(**{} if tiny else SIZES[family])
    config, processor = random_models.BUILDERS[family](size)
    for key, value in ({"text_config.vocab_size": TINY_VOCABULARY} if tiny else _REST_OF_CONFIG[family]).items():
        part, name = key.split(".")
        setattr(getattr(config, part) if part else config, name, value)
    # One token for each colour, as in real vocabularies. Each longer choice would cost another pass.
    processor.tokenizer.add_tokens(
        [space + text for color in COLORS for text in spellings(color) for space in ("", " ")]
    )
    with torch.device(device):
        network = random_models.random_network(config, size, dtype=dtype).eval().requires_grad_(False)
    network.generation_config.eos_token_id = []
    return Vlm(pkgutil.resolve_name(FAMILIES[config.model_type])(network), processor)
