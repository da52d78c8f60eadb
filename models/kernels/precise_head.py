"""Unrounded logits for the likeliest tokens."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

PRECISE_TOKENS = 32


def precise_head(dtype: torch.dtype, vocabulary: int) -> AbstractContextManager[object]:
    """bfloat16 rounds a logit to steps of up to 1/4. Choices would often tie, and the first token id would win."""
    return nullcontext() if dtype == torch.float32 else _TopInFloat32(vocabulary)


class _TopInFloat32(TorchFunctionMode):
    """The head is still called: its `weight` is not the whole of it under PEFT, and is absent when offloaded."""

    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self._vocabulary = vocabulary

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (self._linear if func is linear else func)(*args, **kwargs or {})

    def _linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        output = linear(input, weight, bias)
        if len(weight) != self._vocabulary:
            return output
        output = output.float()
        top = output.topk(min(PRECISE_TOKENS, len(weight)), sorted=False).indices
        exact = (weight[top].float() @ input.float()[..., None])[..., 0]
        return output.scatter_(-1, top, exact if bias is None else exact + bias[top])
