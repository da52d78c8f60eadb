"""Choosing a device and a number format."""

import ctypes
import platform

from ..errors import UsageError

DTYPES = ("bfloat16", "float32")  # float16 overflows in these models' residual streams


def choose_device(requested: str | None) -> str:
    import torch  # a finished job with a given dtype never needs it

    if requested is None:
        return "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = requested.partition(":")
    if requested != "cpu" and (kind != "cuda" or not (index or "0").isdigit()):
        raise UsageError(f"device must be cpu, cuda or cuda:N, got {requested!r}")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise UsageError(f"device={requested}, but this machine has {torch.cuda.device_count()} CUDA devices")
    return requested


def choose_dtype(requested: str | None, device: str | None) -> str:
    """bfloat16 where the hardware computes it; emulated, it is slower than float32."""
    if requested is not None:
        if requested not in DTYPES:
            raise UsageError(f"dtype must be one of {', '.join(DTYPES)}, got {requested!r}")
        return requested
    import torch

    if choose_device(device) == "cpu":
        native = torch.cpu._is_avx512_bf16_supported()
    else:
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    return "bfloat16" if native else "float32"


def keep_freed_memory() -> None:
    """Stop glibc from returning each block's temporaries to the kernel: refaulting them costs a sixth of a pass."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 256 << 20)
