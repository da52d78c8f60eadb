"""From a checkpoint to a model."""

import pkgutil
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForImageTextToText, GenerationConfig

from ..errors import UsageError
from .adapter import Adapter
from .checkpoint import Checkpoint
from .families import FAMILIES
from .machine import check_gpu_runs, keep_freed_memory
from .saved import files
from .saved.own_config import check_own_config
from .saved.processor import load_processor
from .saved.quantisation import check_quantisation, is_quantised, unify_dtype
from .vision_only import adapter_needs_all_weights, forbid_missing_weights, language_paths, meta_weights_allowed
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
    vision_only: bool = False
    """Whether the language model's weights are left unread. `for_vision` sets it."""


def for_vision(spec: ModelSpec) -> ModelSpec:
    """The least that is known to give the same vision states as `spec`."""
    needs_all = (
        spec.random_seed is not None  # one generator draws all the weights, so each depends on the others' being drawn
        or spec.trust_remote_code
        or spec.checkpoint.family not in FAMILIES.values()  # a user's code may encode images with any part
        or is_quantised(outline(spec).network.config)  # the libraries do their own placing of weights
        or (spec.checkpoint.base is not None and adapter_needs_all_weights(spec.checkpoint.folder))
    )
    return spec if needs_all else replace(spec, vision_only=True, device_map=None)


@lru_cache(maxsize=8)
def outline(spec: ModelSpec) -> Adapter:
    """The model's shapes, with no weights fetched or loaded. Refuses what `load` can be seen to fail on."""
    checkpoint = spec.checkpoint
    checkpoint.check_unchanged()
    with torch.device("meta"):
        network = _fresh_network(spec)
    shapes = _adapter(spec, network)
    _processor(spec)
    check_quantisation((checkpoint.base or checkpoint).name, network.config)
    if checkpoint.base is not None:
        check_own_config(checkpoint.folder, checkpoint.base.folder)
        if not checkpoint.on_hub:
            from .saved.peft_adapter import read_changes  # peft is slow to import

            read_changes(checkpoint.folder, network)
    return shapes


def _processor(spec: ModelSpec) -> Any:
    checkpoint = spec.checkpoint
    folder = (checkpoint.base or checkpoint).download(weights=False)
    adapter = checkpoint.download(weights=False) if checkpoint.base else None
    return load_processor(folder, adapter, trust_remote_code=spec.trust_remote_code)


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
    check_gpu_runs(spec.device)
    if spec.device != "cpu" and spec.dtype == "float32":
        torch.backends.cudnn.allow_tf32 = False  # or the patch embedding would not be float32
    spec.checkpoint.check_unchanged()
    outline(spec)  # for its refusals, before the weights are fetched
    processor = _processor(spec)
    try:
        with meta_weights_allowed() if spec.vision_only else nullcontext():
            network = _trained_network(spec) if spec.random_seed is None else _random_network(spec)
    except torch.OutOfMemoryError:
        raise UsageError(
            f"{spec.checkpoint.name} does not fit on {spec.device}: spread it with model.device_map=auto, "
            "or choose a smaller checkpoint"
        ) from None
    spec.checkpoint.check_unchanged()  # training may have saved while the files were read
    adapter = _adapter(spec, network.eval().requires_grad_(False))
    if spec.vision_only:
        forbid_missing_weights(adapter)
    return Vlm(adapter, processor, batch_size=batch_size)


def _adapter(spec: ModelSpec, network: Any) -> Adapter:
    family: type[Adapter] = pkgutil.resolve_name(spec.checkpoint.family)
    return family(network, spec.image_size)


def _trained_network(spec: ModelSpec) -> Any:
    checkpoint = spec.checkpoint
    network = _whole_network(checkpoint.base or checkpoint, spec)
    if checkpoint.base is None:
        return network
    from .saved.peft_adapter import apply_adapter

    folder = checkpoint.download()
    if (folder / files.GENERATION_CONFIG).exists():  # a chat template of its own may end a reply with another token
        own = GenerationConfig.from_pretrained(folder)
        network.generation_config = network.generation_config if own.eos_token_id is None else own
    return apply_adapter(folder, network, unread=_unread(spec))


def _unread(spec: ModelSpec) -> tuple[str, ...]:
    """The modules whose weights stay in their files."""
    return language_paths(outline(spec)) if spec.vision_only else ()


def _device_map(spec: ModelSpec) -> str | dict[str, str]:
    if unread := _unread(spec):
        return {"": spec.device} | dict.fromkeys(unread, "meta")
    return spec.device_map or spec.device


def _whole_network(checkpoint: Checkpoint, spec: ModelSpec) -> Any:
    folder = checkpoint.download()
    files.weight_files(folder, is_adapter=False)  # a hub model's can be checked only now
    try:
        loaded: Any = AutoModelForImageTextToText.from_pretrained(
            folder,
            dtype=getattr(torch, spec.dtype),
            device_map=_device_map(spec),
            attn_implementation="sdpa",
            trust_remote_code=spec.trust_remote_code,
            use_kernels=False,  # on a GPU the default downloads code from the hub and runs it, and fails offline
            use_safetensors=True,
            ignore_mismatched_sizes=True,  # refused below, by name
            output_loading_info=True,
        )
    except (OSError, SafetensorError, ImportError) as error:
        raise UsageError(f"cannot read the weights of {checkpoint.name}: {error}") from None
    network, report = loaded
    # transformers makes up the weights that it lacks and drops the rest, which would give plausible figures.
    if missing := report["missing_keys"]:
        raise UsageError(f"{checkpoint.name} lacks {len(missing)} weights: {files.some(missing)}")
    if unused := [*report["unexpected_keys"], *(name for name, *_ in report["mismatched_keys"])]:
        raise UsageError(
            f"{checkpoint.name} holds {len(unused)} weights that its {files.MODEL_CONFIG} has no place for, and "
            f"that would be left out: {files.some(unused)}"
        )
    unify_dtype(network, outline(spec).network)
    if not checkpoint.on_hub:
        _detach_from_files(network)
    return network


def _detach_from_files(network: Any) -> None:
    """Weights on the CPU are mapped from their file, so copying another over it would change the loaded model."""
    for tensor in (*network.parameters(), *network.buffers()):
        if tensor.is_cpu:
            tensor.data = tensor.data.clone()
