"""CUDA devices without a GPU: tensors that say `cuda` and obey CUDA's rules of placement, but compute on the CPU.

It shows where tensors are, their bytes, and when the host would wait. It has none of CUDA's kernels, nor its allocator.
"""

import multiprocessing
import os
import sys
import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
CPU, AUTOGRAD = torch.device("cpu"), torch._C.DispatchKey.AutogradFunctionality
PACKAGE = str(Path(__file__).resolve().parents[1])
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
# Their result, or its shape, or their check for errors, is needed on the host.
WAITING = {
    *(aten._local_scalar_dense, aten.equal, aten.nonzero, aten.masked_select, aten.bincount, aten._unique2),
    *(aten.unique_consecutive, aten._linalg_eigh, aten._linalg_check_errors),
}


class GpuTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values, device):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = cls._make_wrapper_subclass(cls, values.shape, device=device, **layout)
        tensor.on_host = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise RuntimeError(f"{func} used a simulated tensor outside the simulation")

    def __repr__(self):
        return f"GpuTensor({self.on_host}, {self.device})"

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError(f"can't convert {self.device} device type tensor to numpy")
        return self.detach().cpu().numpy()

    # Autograd's engine would ask the driver for streams, so the graph is recorded among the host's tensors.
    def requires_grad_(self, requires_grad=True):
        self.on_host.requires_grad_(requires_grad)
        return self

    def backward(self):
        self.on_host.backward()

    @property
    def grad(self):
        return None if self.on_host.grad is None else GpuTensor(self.on_host.grad, self.device)

    @grad.setter
    def grad(self, gradient):
        self.on_host.grad = gradient and gradient.on_host


def _map(change, value):
    return type(value)([_map(change, item) for item in value]) if type(value) in (list, tuple) else change(value)


def _place(device):
    return torch.device("cuda", device.index or 0) if device.type == "cuda" else device


class SimulatedGpu(TorchDispatchMode):
    """`waits` counts the host's waits for a GPU, by the package's line that led to them.

    Each GPU has `capacity` bytes, of which tensors take `used[index]`. `peak` is the most that any has held.
    """

    def __init__(self):
        super().__init__()
        self.waits, self.used, self.capacity, self.peak = Counter(), Counter(), 80 * 10**9, 0

    def memory(self, device=None):
        index = device if isinstance(device, int) else torch.device(device or "cuda").index or 0
        return self.capacity - self.used[index], self.capacity

    def _hold(self, values, device):
        storage = values.untyped_storage()
        if not hasattr(storage, "on_gpu"):
            if storage.nbytes() > self.memory(device)[0]:
                raise torch.OutOfMemoryError("CUDA out of memory")
            storage.on_gpu = weakref.finalize(storage, self.used.subtract, {device.index: storage.nbytes()})
            self.used[device.index] += storage.nbytes()
            self.peak = max(self.peak, self.used[device.index])
        return GpuTensor(values, device)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, tensors = dict(kwargs or {}), []

        def unwrapped(value):
            if isinstance(value, torch.Tensor):
                tensors.append(value)
            return value.on_host if isinstance(value, GpuTensor) else value

        host_args, host_kwargs = _map(unwrapped, args), {name: _map(unwrapped, v) for name, v in kwargs.items()}
        gpus = [tensor.device for tensor in tensors if isinstance(tensor, GpuTensor)]
        device = _place(kwargs.get("device") or (gpus[0] if gpus else CPU))
        if not gpus and device.type != "cuda":
            return func(*args, **kwargs)
        if device.type == "cuda" and "device" in kwargs:
            host_kwargs["device"] = CPU
        self._check(func, args, kwargs, tensors, device)
        with torch._C._SetExcludeDispatchKeyGuard(AUTOGRAD, not (gpus and torch.is_grad_enabled())):
            result = func(*host_args, **host_kwargs)
        given = {id(getattr(tensor, "on_host", tensor)): tensor for tensor in tensors} if _writes(func) else {}

        def wrapped(value):
            if id(value) in given:
                return _reshaped(given[id(value)]) if torch.Tag.inplace_view in func.tags else given[id(value)]
            return self._hold(value, device) if isinstance(value, torch.Tensor) and device.type == "cuda" else value

        return _map(wrapped, result)

    def _check(self, func, args, kwargs, tensors, device):
        name = func.overloadpacket
        if func.namespace == "mkldnn" or kwargs.get("generator") is not None:
            raise RuntimeError(f"{func} needs the CPU, or was given a CPU generator, but runs on {device}")
        if name in (aten._to_copy, aten.copy_):
            source, target = (args[1], args[0].device) if name is aten.copy_ else (args[0], device)
            blocking = not (kwargs.get("non_blocking") or any(args[2:]))
            if target == CPU and not blocking:
                raise RuntimeError("the host may read a non-blocking copy before it arrives")
            if blocking and CPU in (source.device, target) and source.numel():
                self._wait("download" if target == CPU else "upload")
            return
        if name in INDEXING:
            indexes = [index for index in args[1] if index is not None]
            if any(index.device not in (CPU, args[0].device) for index in indexes):
                raise RuntimeError(f"indices should be either on cpu or on the same device ({args[0].device})")
            fills = name is not aten.index and args[2].numel() == 1 and args[2].device == CPU
            for index in indexes:
                if index.device == CPU or (index.dtype == torch.bool and not (fills and len(indexes) == 1)):
                    self._wait("index")
            tensors = [args[0], *args[2:3]]
        elif name in WAITING or (func is aten.repeat_interleave.Tensor and "output_size" not in kwargs):
            self._wait(name.__name__)
        # A CPU scalar may be an operand, but not the tensor that is written to or part of a list.
        exempt = not (name in (aten.cat, aten.stack) or (_writes(func) and getattr(args[0], "is_cpu", False)))
        devices = {tensor.device for tensor in tensors if not (exempt and tensor.is_cpu and tensor.ndim == 0)}
        if len(devices) > 1 and name is not aten._has_compatible_shallow_copy_type:
            raise RuntimeError(f"Expected all tensors to be on the same device, but {func} got {devices}")

    def _wait(self, kind):
        frame, through = sys._getframe(2), ""
        while frame.f_back and not _is_ours(file := frame.f_code.co_filename):
            if not through and "transformers" in file:
                through = f" in {Path(file).name}:{frame.f_lineno}"
            frame = frame.f_back
        self.waits[f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno} {kind}{through}"] += 1


@cache
def _is_ours(file):
    return file != __file__ and "site-packages" not in file and os.path.realpath(file).startswith(PACKAGE)


@cache
def _writes(func):
    return func._schema.is_mutable


def _reshaped(tensor):
    if tensor.shape != tensor.on_host.shape or tensor.stride() != tensor.on_host.stride():
        with torch.utils._mode_utils.no_dispatch():
            tensor.data = GpuTensor(tensor.on_host, tensor.device)
    return tensor


class _NoDriver(TorchFunctionMode):
    """Steers round the functions that ask the driver which kernel to use."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func is torch.nn.functional.scaled_dot_product_attention and args[0].is_cuda:
            func = torch.ops.simulated_gpu.attention
        elif func is torch.tensor and isinstance(args[0], list):  # it reads items with the dispatcher switched off
            args = (_map(lambda item: item.item() if isinstance(item, GpuTensor) else item, args[0]),)
        return func(*args, **kwargs or {})


@torch.library.custom_op("simulated_gpu::attention", mutates_args=())
def _attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    return torch.nn.functional.scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )


@contextmanager
def simulated_gpu(count=1):
    gpu = SimulatedGpu()
    answers = {
        "is_available": True,
        "device_count": count,
        "current_device": 0,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "get_device_name": "Simulated GPU",
        "get_device_capability": (9, 0),
        "get_device_properties": SimpleNamespace(memory_clock_rate=0, memory_bus_width=0),
        **dict.fromkeys(["memory_reserved", "memory_allocated", "max_memory_allocated"], 0),
        **dict.fromkeys(["_lazy_init", "empty_cache", "synchronize", "reset_peak_memory_stats", "set_device"]),
    }
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(patch.object(torch.cuda, name, lambda *_, answer=answer, **__: answer))
        stack.enter_context(patch.object(torch.cuda, "mem_get_info", gpu.memory))
        stack.enter_context(patch.dict(os.environ, HF_DEACTIVATE_ASYNC_LOAD="1"))  # modes hold for one thread
        stack.enter_context(patch.object(torch.__future__, "_swap_module_params_on_conversion", True))
        torch._C._ensureCUDADeviceGuardSet()
        stack.callback(torch._C._set_only_lift_cpu_tensors, torch._C._only_lift_cpu_tensors())
        torch._C._set_only_lift_cpu_tensors(True)  # or torch.tensor(..., device="cuda") would pass the mode by
        stack.enter_context(_NoDriver())
        yield stack.enter_context(gpu)


needs_simulation = pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU cannot be simulated over")


def simulate(check, *, count=1):
    """Run `check(gpu)` in a child process, because torch and transformers remember that they have seen a GPU."""

    def work():
        torch.set_num_threads(1)  # remakes the pool that the fork lost, before autograd's threads race to
        with simulated_gpu(count) as gpu:
            check(gpu)

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0, "see the child's traceback in stderr"


def on_any_gpu(check):
    """Run `check()` on the real GPU if there is one."""
    return check() if torch.cuda.is_available() else simulate(lambda gpu: check())
