"""How much memory a job may use, and where its layers are held."""

import mmap
import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import suppress
from math import prod
from pathlib import Path

import psutil
import torch

from ..errors import UsageError
from ..models.memory.gpu import allocate_on_gpu

GB = 10**9
USABLE_SHARE = 0.9
CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def memory_limit(memory_gb: float | None) -> float:
    """In bytes: the setting, or else nine tenths of what this process may really have."""
    if memory_gb is not None:
        return memory_gb * GB
    free = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    return USABLE_SHARE * min(free, *_slurm_limits(), *_cgroup_limits(), psutil.virtual_memory().total)


def _slurm_limits() -> list[int]:
    per_node, per_cpu, cpus = (
        int(os.environ.get(f"SLURM_{name}", 0)) for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return [mebibytes << 20 for mebibytes in (per_node, per_cpu * cpus) if mebibytes]


def _cgroup_limits() -> list[int]:
    """The limits of this process's control group and of all that contain it, in either cgroup version."""
    limits = []
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for level in (group, *group.parents):
            for file in (level / "memory.max", "memory" / level / "memory.limit_in_bytes"):
                with suppress(OSError, ValueError):  # "max" means no limit
                    limits.append(int((CGROUP_ROOT / file).read_text()))
    return limits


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
