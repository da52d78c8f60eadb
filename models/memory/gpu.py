"""What room a GPU has, and tensors that are put there if they fit."""

from collections.abc import Sequence
from contextlib import suppress
from math import prod

import torch
from torch import Tensor

GPU_HEADROOM = 6 * 10**9  # bytes that held states leave for batches and the probe solver


def free_memory(gpu: torch.device) -> int:
    """In bytes: what the driver has, and what torch has cached but does not use."""
    return torch.cuda.mem_get_info(gpu)[0] + torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)


def allocate_on_gpu(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor | None:
    """None if the device is no GPU, or if the tensor would not leave the headroom."""
    if device.type == "cuda" and prod(shape) * dtype.itemsize + GPU_HEADROOM <= free_memory(device):
        with suppress(torch.OutOfMemoryError):  # the cached memory may be in pieces, or another process was quicker
            return torch.empty(shape, dtype=dtype, device=device)
    return None
