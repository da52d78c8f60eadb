"""A faster CPU kernel for the first half of a vision block's MLP."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from transformers.activations import GELUTanh

from .forwards import forward_replaced


@contextmanager
def fused_mlp(block: nn.Module) -> Iterator[None]:
    """Apply GELU inside the matrix product, as `torch.compile` would, but with no compiler and no wait."""
    mlp = getattr(block, "mlp", None)
    linear, activation = getattr(mlp, "fc1", None), getattr(mlp, "activation_fn", None)
    if type(linear) is not nn.Linear or not isinstance(activation, GELUTanh) or not _suits(linear.weight):
        yield
        return

    def forward(hidden: Tensor) -> Tensor:
        output: Tensor = torch.ops.mkldnn._linear_pointwise(hidden, linear.weight, linear.bias, "gelu", [], "tanh")
        return output

    with forward_replaced(linear, forward), forward_replaced(activation, lambda hidden: hidden):
        yield


def _suits(weight: Tensor) -> bool:
    return weight.device.type == "cpu" and weight.dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported()
