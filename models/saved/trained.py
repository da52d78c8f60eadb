"""Reading the tensors in an adapter's folder, and finding each one's place in the base model."""

import pickle
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from .files import CheckpointError, weight_files
from .names import NAMINGS

PEFT_PREFIX = "base_model.model."
# What peft's wrappers add to the name of one of the base model's own tensors.
WRAPPERS = re.compile(r"\.(base_layer|original_module|modules_to_save\.default)(?=\.)")


@dataclass(frozen=True)
class Trained:
    file: str
    key: str
    """Its name in the file."""
    tensor: Tensor
    module: str | None
    """Today's name of the base model's module that it belongs to, if there is one."""
    rest: str
    """What follows the module in the key, such as `lora_A.weight`."""
    replaces: str | None
    """The base model's tensor that it takes the place of. None for an adapter's own."""


def read_trained(folder: Path, network: nn.Module) -> tuple[list[Trained], Counter[int]]:
    """Also gives the number of keys that each of `NAMINGS` explains, by its index."""
    modules = [name for name, _ in network.named_modules(remove_duplicate=False) if name]
    spellings = [{naming.of(name): name for name in modules} for naming in NAMINGS]
    today = {former: name for spelling in reversed(spellings) for former, name in spelling.items()}
    own = {name for name, _ in base_tensors(network)}
    found, votes = [], Counter[int]()
    for file in weight_files(folder, is_adapter=True):
        for key, tensor in _read(folder / file).items():
            path = key.removeprefix(PEFT_PREFIX)
            plain = WRAPPERS.sub("", path)
            if (owner := _owner(plain, today)) and today[owner] + plain.removeprefix(owner) in own:
                path, replaces = plain, today[owner] + plain.removeprefix(owner)
            else:
                owner, replaces = _owner(path, today), None
            module, rest = (today[owner], path.removeprefix(f"{owner}.")) if owner else (None, path)
            found.append(Trained(file, key, tensor, module, rest, replaces))
            votes.update(index for index, spelling in enumerate(spellings) if owner in spelling)
    return found, votes


def base_tensors(network: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """Tied tensors come under each of their names."""
    yield from network.named_parameters(remove_duplicate=False)
    yield from network.named_buffers(remove_duplicate=False)


def _owner(path: str, modules: dict[str, str]) -> str:
    """The longest start of `path` that names a module, or nothing."""
    while path and path not in modules:
        path = path.rpartition(".")[0]
    return path


def _read(file: Path) -> dict[str, Tensor]:
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        tensors = torch.load(file, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(file))
    except pickle.UnpicklingError:
        raise CheckpointError(f"cannot read {file}: it is damaged, or holds objects other than tensors") from None
    except (OSError, EOFError, RuntimeError, SafetensorError, KeyError, IndexError, ValueError) as error:
        raise CheckpointError(f"cannot read {file}: {error}") from None
    if not isinstance(tensors, dict) or not all(
        isinstance(key, str) and isinstance(value, Tensor) for key, value in tensors.items()
    ):
        raise CheckpointError(f"cannot read {file}: it is not a dictionary from names to tensors")
    return tensors
