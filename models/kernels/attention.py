"""Faster attention for vision encoders, and for a reply's next token."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

TILED, STEP = "diagram_probe_tiled", "diagram_probe_step"
TILE_SCORES = 2**19  # one tile's scores stay in the processor's cache
MIN_LENGTH = 512


def tiled_attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    scaling: float,
    segments: int = 1,
    **options: Any,
) -> tuple[Tensor, None]:
    """On a CPU, plain matrix products over small tiles, which use bfloat16 instructions as the stock kernel does not.

    With `segments`, the one sequence is that many equally long ones end to end, and the result has a row for each.
    """
    if segments > 1:
        query, key, value = (part[0].unflatten(1, (segments, -1)).transpose(0, 1) for part in (query, key, value))
    images, heads, length, width = query.shape
    suits = query.device.type == "cpu" and query.dtype == torch.bfloat16 and length >= MIN_LENGTH
    if attention_mask is not None or not suits:
        return sdpa_attention_forward(module, query, key, value, attention_mask, scaling=scaling, **options)
    output = query.new_empty(images, length, heads, width)
    step = max(TILE_SCORES // length, 256)
    for image in range(images):
        for head in range(heads):
            queries = query[image, head] * scaling
            keys, values = key[image, head].contiguous().T, value[image, head].contiguous()
            for start in range(0, length, step):
                rows = slice(start, start + step)
                output[image, rows, head] = (queries[rows] @ keys).softmax(-1) @ values
    return output, None


def step_attention(
    module: torch.nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """In float32 on a CPU, where the bfloat16 kernel takes five times as long over a single query."""
    dtype = torch.float32 if query.device.type == "cpu" else query.dtype
    output, _ = sdpa_attention_forward(
        module, query.to(dtype), key.to(dtype), value.to(dtype), attention_mask, **options
    )
    return output.to(query.dtype), None


AttentionInterface.register(TILED, tiled_attention)
AttentionInterface.register(STEP, step_attention)
AttentionMaskInterface.register(STEP, sdpa_mask)


@contextmanager
def fast_attention(config: Any, kernel: str = TILED) -> Iterator[None]:
    stock = config._attn_implementation
    config._attn_implementation = kernel
    try:
        yield
    finally:
        config._attn_implementation = stock
