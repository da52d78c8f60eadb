"""How much memory a job may use."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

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
