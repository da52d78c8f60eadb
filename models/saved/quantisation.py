"""Checkpoints whose weights are stored in fewer bits: what they need, and the memory that they take."""

from contextlib import suppress
from typing import Any

import torch
from torch import nn
from transformers.quantizers.auto import AutoHfQuantizer

from .files import CheckpointError
from .names import NAMINGS

PLAIN_DTYPES = (torch.float16, torch.bfloat16, torch.float32)
SCALE_BITS = 0.5  # for each weight: a 32-bit scale for every 64 of them


def _settings(config: Any) -> dict[str, Any]:
    found = getattr(config, "quantization_config", None) or getattr(
        config.get_text_config(), "quantization_config", None
    )
    return dict(found or {})


def is_quantised(config: Any) -> bool:
    return bool(_settings(config))


def _method(settings: dict[str, Any]) -> str:
    is_bitsandbytes = settings.get("load_in_4bit") or settings.get("load_in_8bit")  # early ones name no method
    return "bitsandbytes" if is_bitsandbytes else str(settings.get("quant_method"))


def check_quantisation(name: str, config: Any) -> None:
    """transformers would skip a method that it does not know, and read the packed weights as plain ones."""
    if not (settings := _settings(config)):
        return
    try:
        quantizer = AutoHfQuantizer.from_config(settings, pre_quantized=True)
        # Any other complaint is about the hardware, and the job may be on its way to another machine.
        with suppress(RuntimeError, ValueError, NotImplementedError):
            quantizer.validate_environment(device_map=None, weights_only=True)
    except (ImportError, ValueError, TypeError) as error:
        reason = str(error).partition(" - supported types")[0]
        raise CheckpointError(f"{name} is quantised with {_method(settings)}, and cannot be loaded: {reason}") from None


def unify_dtype(network: Any, shapes: Any) -> None:
    """Give what is not packed the dtype that it has in `shapes`. transformers leaves some of it as it was stored."""
    if not getattr(network, "is_quantized", False):
        return
    dtypes = {name: weight.dtype for name, weight in shapes.named_parameters()}
    for name, weight in network.named_parameters():
        if name in dtypes and type(weight) is nn.Parameter and weight.dtype in PLAIN_DTYPES:
            weight.data = weight.data.to(dtypes[name])
    for module in network.modules():
        if hasattr(module, "compute_dtype"):  # bitsandbytes' 4-bit layers
            module.compute_dtype = shapes.dtype


def weight_bytes(network: Any, *, on_gpu: bool, random_weights: bool = False) -> int:
    """The memory of the loaded weights, from the shapes of an outline's `network`. Random ones are never quantised."""
    size: float = sum(weight.numel() for weight in network.parameters()) * network.dtype.itemsize
    settings = _settings(network.config)
    if not random_weights and (bits := _bits_in_memory(settings, on_gpu)):
        packed = sum(
            module.weight.numel() for name, module in network.named_modules() if _is_packed(name, module, settings)
        )
        size -= packed * (network.dtype.itemsize - (bits + SCALE_BITS) / 8)
    return int(size)


def _bits_in_memory(settings: dict[str, Any], on_gpu: bool) -> int | None:
    """None for the methods that may unpack the weights when they are loaded or first used."""
    method = _method(settings)
    if method == "bitsandbytes":
        return 4 if settings.get("load_in_4bit") else 8
    if method in ("awq", "gptq"):
        return int(settings.get("bits", 4))
    return 8 if method == "fp8" and on_gpu else None


def _is_packed(name: str, module: nn.Module, settings: dict[str, Any]) -> bool:
    if not isinstance(module, nn.Linear) or name == "lm_head":
        return False
    if _method(settings) != "bitsandbytes" and not name.startswith(("model.language_model.", "model.text_model.")):
        return False  # the other methods' tools mostly leave the vision encoder alone
    skipped = settings.get("llm_int8_skip_modules") or settings.get("modules_to_not_convert") or ()
    return not any(f".{part}." in f".{naming.of(name)}." for part in skipped for naming in NAMINGS)
