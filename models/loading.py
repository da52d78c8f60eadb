"""From a checkpoint to a model."""

import pkgutil
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

from ..errors import UsageError
from .adapter import Adapter
from .checkpoint import Checkpoint
from .machine import keep_freed_memory
from .vlm import Vlm


@dataclass(frozen=True)
class ModelSpec:
    """All that decides which model is loaded, and where."""

    checkpoint: Checkpoint
    dtype: str
    device: str
    image_size: int | tuple[int, int] | None = None
    device_map: str | None = None
    trust_remote_code: bool = False
    random_seed: int | None = None
    """If given, the architecture gets fresh weights from this seed in place of the checkpoint's."""


@lru_cache(maxsize=8)
def outline(spec: ModelSpec) -> Adapter:
    """The model's shapes, with no weights fetched or loaded."""
    with torch.device("meta"):
        network = _fresh_network(spec)
    return _adapter(spec, network)


def _fresh_network(spec: ModelSpec) -> Any:
    folder = (spec.checkpoint.base or spec.checkpoint).download(weights=False)
    config = AutoConfig.from_pretrained(folder, trust_remote_code=spec.trust_remote_code)
    return AutoModelForImageTextToText.from_config(
        config, dtype=getattr(torch, spec.dtype), attn_implementation="sdpa", trust_remote_code=spec.trust_remote_code
    )


@torch.no_grad()
def _random_network(spec: ModelSpec) -> Any:
    """Drawn on the CPU, so that a job that resumes on another device meets the same weights."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(spec.random_seed or 0)
        network = _fresh_network(spec)
        for weight in network.parameters():
            if weight.ndim > 1 and not weight.any():  # Gemma's projector starts at zero, and would pass nothing on
                weight.normal_(std=weight.shape[0] ** -0.5)
    if spec.device_map is None:
        return network.to(spec.device)
    from accelerate import dispatch_model, infer_auto_device_map
    from accelerate.utils import get_balanced_memory

    whole = {"no_split_module_classes": network._no_split_modules}
    shares = get_balanced_memory(network, **whole)  # a GPU that is filled up would have no room for a batch
    return dispatch_model(network, infer_auto_device_map(network, shares, **whole))


def load(spec: ModelSpec, *, batch_size: int | None = None) -> Vlm:
    keep_freed_memory()
    if spec.device != "cpu" and spec.dtype == "float32":
        torch.backends.cudnn.allow_tf32 = False  # or the patch embedding would not be float32
    checkpoint = spec.checkpoint
    if spec.random_seed is not None:
        network = _random_network(spec)
    else:
        network = _load_network(checkpoint.base or checkpoint, spec)
        network = network if checkpoint.base is None else _apply_peft(network, checkpoint)
    # A PEFT folder has a processor only if training changed it.
    has_processor = any(checkpoint.folder.glob("*processor_config.json"))
    source = checkpoint if has_processor else checkpoint.base or checkpoint
    try:
        processor = AutoProcessor.from_pretrained(source.folder, trust_remote_code=spec.trust_remote_code)
    except (OSError, ValueError):
        processor = None
    if not hasattr(processor, "image_processor") or not getattr(processor, "chat_template", None):
        raise UsageError(
            f"{source.name} has no processor with a chat template: save the base model's there, with "
            "AutoProcessor.from_pretrained(base).save_pretrained(folder)"
        )
    return Vlm(_adapter(spec, network.eval().requires_grad_(False)), processor, batch_size=batch_size)


def _adapter(spec: ModelSpec, network: Any) -> Adapter:
    family: type[Adapter] = pkgutil.resolve_name(spec.checkpoint.family)
    return family(network, spec.image_size)


def _load_network(checkpoint: Checkpoint, spec: ModelSpec) -> Any:
    try:
        loaded: Any = AutoModelForImageTextToText.from_pretrained(
            checkpoint.download(),
            dtype=getattr(torch, spec.dtype),
            device_map=spec.device_map or spec.device,
            attn_implementation="sdpa",
            trust_remote_code=spec.trust_remote_code,
            use_kernels=False,  # on a GPU the default downloads code from the hub and runs it, and fails offline
            use_safetensors=True,
            output_loading_info=True,
        )
    except torch.OutOfMemoryError:
        raise UsageError(
            f"{checkpoint.name} does not fit on {spec.device}: spread it with model.device_map=auto, "
            "or choose a smaller checkpoint"
        ) from None
    except (OSError, SafetensorError) as error:
        raise UsageError(f"cannot read the weights of {checkpoint.name}: {error}") from None
    network, report = loaded
    # transformers fills missing weights with random values, which would give plausible figures.
    if missing := sorted(report["missing_keys"]):
        raise UsageError(f"{checkpoint.name} lacks {len(missing)} weights, such as {missing[0]}")
    return network


def _apply_peft(network: Any, checkpoint: Checkpoint) -> Any:
    """The adapter stays unmerged: merging in bfloat16 would round small updates away."""
    from peft import PeftModel

    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*missing adapter keys")
        try:
            adapted = PeftModel.from_pretrained(network, checkpoint.download())
        except (UserWarning, ValueError, RuntimeError) as error:
            raise UsageError(f"{checkpoint.name} does not match its base model: {str(error)[:300]}") from None
    if adapted.active_peft_config.is_prompt_learning:
        raise UsageError(f"{checkpoint.name} adds prompt tokens; only adapters that change weights are supported")
    return adapted.get_base_model()
