"""Applying all that an adapter's folder holds to its base model, or refusing it."""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from peft import PeftModel
from safetensors.torch import save_file
from torch import Tensor, nn

from . import peft_config
from .files import ADAPTER_WEIGHTS, CheckpointError, some
from .trained import PEFT_PREFIX, Trained, base_tensors, read_trained


@dataclass(frozen=True)
class Changes:
    """What training did to the base model, in today's names."""

    config: Any
    added: dict[str, Tensor]
    """The adapter's own tensors, under peft's keys."""
    overwritten: dict[str, Tensor]
    """Trained in place, so that a tied tensor changed too."""
    copied: dict[str, Tensor]
    """Trained as a copy, so that a tied tensor stayed as it was."""


def read_changes(folder: Path, network: nn.Module) -> Changes:
    """Refuses an adapter that does not fit. `network` may be on the meta device."""
    config = peft_config.read_config(folder)
    trained, votes = read_trained(folder, network)
    modules = dict(network.named_modules(remove_duplicate=False))
    added = [one for one in trained if one.replaces is None]
    if homeless := [one for one in added if not _may_belong_to_adapter(one, modules)]:
        keys = [one.key for one in homeless if one.file == homeless[0].file]
        raise _mismatch(folder, f"the base has no place for {some(keys)} in {homeless[0].file}")

    adapted = {one.module for one in added if one.module}
    naming = peft_config.naming_of(config, modules, adapted, votes)
    targeted = peft_config.targets(config, naming, modules, adapted)
    if untrained := targeted - adapted:
        raise _mismatch(folder, f"its config targets {some(untrained)}, for which it has no weights")

    whole = peft_config.saved_whole(config, naming, modules)
    expected = {f"{name}.{weight}" for name in whole for weight, _ in modules[name].named_parameters()}
    if unsaved := expected - {one.replaces for one in trained}:
        raise _mismatch(folder, f"its modules_to_save include {some(unsaved)}, for which it has no weights")
    copies = set() if getattr(config, "ensure_weight_tying", False) else expected
    replacing = [one for one in trained if one.replaces]
    is_copy = {id(one): one.replaces in copies and ".original_module." not in one.key for one in replacing}
    return Changes(
        peft_config.restated(config, naming, targeted),
        {f"{PEFT_PREFIX}{one.module}.{one.rest}" if one.module else one.key: one.tensor for one in added},
        _replacements(folder, network, [one for one in replacing if not is_copy[id(one)]], tied=True),
        _replacements(folder, network, [one for one in replacing if is_copy[id(one)]], tied=False),
    )


def _may_belong_to_adapter(one: Trained, modules: dict[str, nn.Module]) -> bool:
    """An adapter wraps modules that hold weights, and may share a few tensors among them. peft checks the rest."""
    if one.file not in ADAPTER_WEIGHTS:
        return False
    if one.module is None:
        return re.fullmatch(r"base_model\.\w+", one.key) is not None
    return next(modules[one.module].parameters(recurse=False), None) is not None


def _replacements(folder: Path, network: nn.Module, trained: list[Trained], *, tied: bool) -> dict[str, Tensor]:
    base, first = dict(base_tensors(network)), dict[object, Trained]()
    for one in trained:
        target = base[str(one.replaces)]
        if one.tensor.shape != target.shape or one.tensor.is_floating_point() != target.is_floating_point():
            found, wanted = (f"{tuple(tensor.shape)} {tensor.dtype}" for tensor in (one.tensor, target))
            raise _mismatch(folder, f"{one.key} in {one.file} is {found}, and the base has {wanted}")
        rival = first.setdefault(id(target) if tied else one.replaces, one)
        if rival is not one and not torch.equal(rival.tensor.to(target.dtype), one.tensor.to(target.dtype)):
            raise CheckpointError(
                f"{folder} holds two values for one tensor: {rival.key} in {rival.file}, and {one.key} in {one.file}"
            )
    return {str(one.replaces): one.tensor for one in trained}


def _mismatch(folder: Path, detail: str) -> CheckpointError:
    return CheckpointError(
        f"{folder} does not match its base model: {detail}. Name the right one with model.base=, or save the "
        "trained model after merge_and_unload()"
    )


@torch.no_grad()
def apply_adapter(folder: Path, network: Any, *, unread: tuple[str, ...] = ()) -> Any:
    """The adapter stays unmerged: merging in bfloat16 would round small updates away.

    The `unread` modules are on the meta device and never run. Their tensors are checked, but not kept.
    """
    changes, base = read_changes(folder, network), dict(base_tensors(network))
    # A copy into an offloaded tensor does nothing.
    if any(tensor.is_meta and not name.startswith(unread) for name, tensor in base.items()):
        raise CheckpointError(
            f"the base model of {folder} does not fit on the GPUs, and an adapter cannot be applied to the offloaded "
            "part: use more GPUs, or save the trained model after merge_and_unload()"
        )
    for name, tensor in changes.overwritten.items():
        base[name].copy_(tensor)
    for name, tensor in changes.copied.items():
        module, _, attribute = name.rpartition(".")
        copy = nn.Parameter(tensor.to(base[name], copy=True), requires_grad=False)
        setattr(network.get_submodule(module), attribute, copy)

    # peft checks the keys and places the tensors only when it reads them from a folder.
    with TemporaryDirectory() as renamed:
        tensors = {key: tensor.contiguous().clone() for key, tensor in changes.added.items()}  # none may share memory
        save_file(tensors, Path(renamed, ADAPTER_WEIGHTS[0]))
        try:
            adapted = PeftModel.from_pretrained(
                network, renamed, config=changes.config, strict_adapter_check="error", torch_device="cpu"
            )
        except torch.OutOfMemoryError:
            raise
        except (KeyError, ValueError, RuntimeError) as error:
            raise _mismatch(folder, " ".join(str(error).split())[:400]) from None
    return adapted.get_base_model()
