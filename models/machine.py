"""Choosing a device and a number format."""

import ctypes
import os
import platform
import subprocess
import warnings
from contextlib import suppress

from ..errors import UsageError

DTYPES = ("bfloat16", "float32")  # float16 overflows in these models' residual streams
HIDDEN = ("", "-1", "NoDevFiles")  # the values of CUDA_VISIBLE_DEVICES that hide every GPU. The last is SLURM's.
CURE = (
    "install the build of torch that suits the GPU and its driver (https://pytorch.org/get-started/locally/), "
    "update the driver, or set device=cpu"
)


def choose_device(requested: str | None, *, needs_gpu: bool = False) -> str:
    """The CPU is chosen only if it is asked for, or if there is no GPU and none is needed.

    `needs_gpu` is for a job that has asked a cluster for one.
    """
    import torch  # a finished job with a given dtype never needs it

    if requested == "cpu":
        return requested
    kind, _, index = (requested or "cuda").partition(":")
    if kind != "cuda" or not (index or "0").isdigit():
        raise UsageError(f"device must be cpu, cuda or cuda:N, got {requested!r}")
    if not _cuda_works():
        if gpu := _installed_gpu():
            raise UsageError(f"this machine has a GPU ({gpu}), but {_torch_build()} cannot use it: {CURE}")
        if needs_gpu:
            raise UsageError(
                f"the job asked for a GPU, but {_torch_build()} finds none on {platform.node()}: check the request "
                "and that the node's NVIDIA driver is loaded, or set device=cpu"
            )
        if requested is None:
            return "cpu"
    if int(index or 0) >= torch.cuda.device_count():
        raise UsageError(f"device={requested}, but this machine has {torch.cuda.device_count()} CUDA devices")
    return requested or "cuda"


def _cuda_works() -> bool:
    import torch

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "CUDA initialization")  # the refusal says it in one line
        return torch.cuda.is_available()


def _torch_build() -> str:
    import torch

    return f"torch {torch.__version__} ({f'built for CUDA {cuda}' if (cuda := torch.version.cuda) else 'CPU only'})"


def _installed_gpu() -> str | None:
    """A GPU that this process is meant to see, by NVIDIA's own tool, which works with any driver and any torch."""
    import torch

    if os.environ.get("CUDA_VISIBLE_DEVICES") in HIDDEN:
        return None
    with suppress(OSError, subprocess.TimeoutExpired):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        done = subprocess.run(query, capture_output=True, text=True, timeout=10)
        first = done.stdout.strip().partition("\n")[0]
        if first and done.returncode == 0:
            return first.replace(", ", ", driver ")
        if "version mismatch" in first:
            return "its driver was updated, and the machine must be restarted"
    return "of an unknown model" if torch.cuda.device_count() else None


def check_gpu_runs(device: str) -> None:
    """CUDA counts as available even if torch has no kernels for the GPU, as its default build has none for a V100."""
    import torch

    if device != "cpu":
        try:
            torch.ones(1, device=device).add(1).item()
        except RuntimeError as error:
            reason = str(error).partition("\n")[0]
            cure = CURE if "no kernel image" in reason else "free the GPU, choose another, or set device=cpu"
            raise UsageError(f"{_torch_build()} cannot compute on {device} ({reason}): {cure}") from None


def choose_dtype(requested: str | None, device: str | None) -> str:
    """bfloat16 where the hardware computes it; emulated, it is slower than float32."""
    if requested is not None:
        if requested not in DTYPES:
            raise UsageError(f"dtype must be one of {', '.join(DTYPES)}, got {requested!r}")
        return requested
    import torch

    # An unusable GPU is no reason to refuse yet: the job may be finished, or on its way to another machine.
    if (device is None and not _cuda_works()) or choose_device(device) == "cpu":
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
