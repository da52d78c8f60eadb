"""Faster attention for vision encoders."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

NAME = "diagram_probe_tiled"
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


AttentionInterface.register(NAME, tiled_attention)


@contextmanager
def fast_attention(vision_config: Any) -> Iterator[None]:
    stock = vision_config._attn_implementation
    vision_config._attn_implementation = NAME
    try:
        yield
    finally:
        vision_config._attn_implementation = stock
