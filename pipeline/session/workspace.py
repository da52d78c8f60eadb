"""Where the states of a layer are held."""

import mmap
import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from math import prod
from pathlib import Path

import torch

from ...errors import UsageError
from ...models.memory.gpu import allocate_on_gpu
from .limits import GB


class Workspace:
    """Gives out tensors on the GPU if they fit, else in memory up to `budget` bytes, else on disk."""

    def __init__(self, budget: float, scratch: Path, device: str) -> None:
        self._free, self._scratch, self._device = budget, scratch, torch.device(device)

    def allocate(self, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        if (tensor := allocate_on_gpu(shape, dtype, self._device)) is not None:
            return tensor
        size = prod(shape) * dtype.itemsize
        if size > self._free:
            return torch.frombuffer(self._map_file(size), dtype=dtype).view(*shape)
        tensor = torch.empty(shape, dtype=dtype)
        self._free -= size
        weakref.finalize(tensor.untyped_storage(), self._release, size)
        return tensor

    def _release(self, size: int) -> None:
        self._free += size

    def _map_file(self, size: int) -> mmap.mmap:
        # The file has no name, so the system frees it even if the job is killed.
        with tempfile.TemporaryFile(dir=self._scratch) as file:
            try:
                # Claim the blocks now: a full disk under a memory map kills the process without a word.
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, size)
                else:
                    file.truncate(size)
            except OSError as error:
                raise UsageError(
                    f"a {size / GB:.1f} GB layer fits neither in memory_gb nor in {self._scratch} "
                    f"({shutil.disk_usage(self._scratch).free / GB:.1f} GB free): "
                    "raise memory_gb, lower data.per_class, or move results_dir"
                ) from error
            return mmap.mmap(file.fileno(), size)
