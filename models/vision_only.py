"""Loading a network without the weights of its language model.

The language model keeps its shapes, on the meta device. So transformers and peft still check the name and shape of
every tensor in the checkpoint, and build the rest exactly as in a full load.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn
from unittest.mock import patch

from torch import nn

from .adapter import Adapter
from .saved.files import PEFT_CONFIG, read_json, some
from .saved.trained import base_tensors


def language_paths(adapter: Adapter) -> tuple[str, ...]:
    return adapter.language_path, "lm_head"


def vision_weight_bytes(adapter: Adapter) -> int:
    """Of the vision encoder and the projectors."""
    network, language = adapter.network, language_paths(adapter)
    return sum(weight.nbytes for name, weight in network.named_parameters() if not name.startswith(language))


def adapter_needs_all_weights(folder: Path) -> bool:
    """VeRA shares tensors with the language model. AdaLoRA's pruning and starts such as PiSSA compute from its own."""
    settings = read_json(folder / PEFT_CONFIG)
    starts_plainly = settings.get("init_lora_weights", True) in (True, False, "gaussian")
    return settings.get("peft_type") in ("VERA", "ADALORA") or not starts_plainly


@contextmanager
def meta_weights_allowed() -> Iterator[None]:
    # Given two devices, transformers calls on accelerate, which would take "meta" for a GPU and run everything there.
    with patch("transformers.modeling_utils.accelerate_dispatch"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*copying from a non-meta parameter")  # an adapter's language tensors
        yield


def forbid_missing_weights(adapter: Adapter) -> None:
    """Given a weight on the meta device, some of torch's kernels return arbitrary numbers and no error."""
    network, language = adapter.network, language_paths(adapter)
    if empty := [name for name, tensor in base_tensors(network) if tensor.is_meta and not name.startswith(language)]:
        raise RuntimeError(f"leaving out the language model also left out {some(empty)}")
    for name, module in network.named_modules():
        if name.startswith(language):
            module.register_forward_pre_hook(_refuse_to_run)


def _refuse_to_run(module: nn.Module, inputs: Any) -> NoReturn:
    raise RuntimeError("the language model was run, but only the vision encoder is loaded")
