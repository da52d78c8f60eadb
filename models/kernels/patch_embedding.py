"""Qwen's patch embedding as a matrix product."""

from contextlib import AbstractContextManager
from typing import Any

from torch import Tensor
from torch.nn.functional import conv3d, linear
from torch.overrides import TorchFunctionMode


def patches_as_rows() -> AbstractContextManager[object]:
    """A convolution whose kernel covers its whole input is a linear layer. Some of cuDNN's are far slower than that.

    The function is replaced and the module is not, so that its tensors keep the names that adapters use.
    """
    return _ConvAsLinear()


class _ConvAsLinear(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is conv3d and not kwargs and _covers_its_input(*args):
            patches, weight, bias, *_ = args
            return linear(patches.flatten(1), weight.flatten(1), bias)[..., None, None, None]
        return func(*args, **kwargs or {})


def _covers_its_input(patches: Tensor, weight: Tensor, *options: Any) -> bool:
    """`options` are the bias, stride, padding, dilation and groups, as `nn.Conv3d` passes them."""
    return patches.shape[1:] == weight.shape[1:] and options[2:] == ((0, 0, 0), (1, 1, 1), 1)
