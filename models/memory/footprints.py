"""The memory that one image takes in a batch, estimated from the model's shapes."""

from dataclasses import dataclass
from typing import Any

from ..adapter import Adapter

FLOAT32 = 4
LOGIT_COPIES = 6  # a step's and the prompt's, their log-softmax, and a choice's further tokens


@dataclass(frozen=True)
class Load:
    """One image's part in some kind of work."""

    kind: str
    tokens: int
    bytes: int


def vision_load(adapter: Adapter) -> Load:
    patches = adapter.patch_grid.size
    return Load("vision", patches, patches * _activations(adapter, adapter.vision_config))


def language_load(adapter: Adapter, length: int) -> Load:
    return Load("language", length, length * _activations(adapter, adapter.language_model.config))


def rerun_load(adapter: Adapter, length: int) -> Load:
    logits = FLOAT32 * adapter.language_model.config.vocab_size
    return Load("reruns", length, language_load(adapter, length).bytes + logits)


def answer_load(adapter: Adapter, length: int, new_tokens: int) -> Load:
    """Patching and projecting, then the language model with every block's keys and values.

    The prompt's are held twice: as they were, for scoring, and as the start of the reply's.
    """
    config, itemsize = adapter.language_model.config, adapter.network.dtype.itemsize
    head_width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    per_token = 2 * adapter.depth("lm_text") * config.num_key_value_heads * head_width * itemsize
    cache = per_token * (2 * length + new_tokens)
    patches = len(adapter.stream_layers()) * adapter.patch_grid.size * adapter.vision_config.hidden_size
    projecting = patches * (2 * itemsize + FLOAT32)
    reading = language_load(adapter, length).bytes + cache + LOGIT_COPIES * FLOAT32 * config.vocab_size
    return Load("answers", length, max(projecting, reading))


def _activations(adapter: Adapter, config: Any) -> int:
    """One token's bytes in a block: a gated MLP's three tensors, attention's, and float32 in norms and rotations."""
    itemsize = adapter.network.dtype.itemsize
    return int(3 * config.intermediate_size * itemsize + config.hidden_size * (8 * itemsize + 4 * FLOAT32))
