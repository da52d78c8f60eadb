"""Running the language model one block at a time."""

from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from ..adapter import Adapter, ImageTokens
from ..prompts import Prompt
from .blocks import BlockStack

States = Float[Tensor, "images positions width"]


class LanguageStack:
    """The language blocks, over one prompt and some images' projected streams."""

    def __init__(self, adapter: Adapter, prompt: Prompt, tokens: Sequence[ImageTokens]) -> None:
        def enter(rows: slice) -> None:
            features = adapter.encoder_output([stream[rows].to(adapter.network.device) for stream in tokens])
            inputs = prompt.batch(rows.stop - rows.start)
            adapter.network(**inputs, mm_encoder_outputs={"image": features}, use_cache=False)

        self._adapter, self._prompt, self._tokens = adapter, prompt, tokens
        self._stack = BlockStack(list(adapter.language_model.layers), enter)
        self.depth = len(self._stack.blocks)

    def embed(self, rows: slice) -> States:
        """Layer 0."""
        return self._stack.embed(rows)

    def run(self, block: int, hidden: States, rows: slice) -> States:
        """The next layer of these images."""
        return self._inject(block, self._stack.run(block, hidden), [[stream[rows] for stream in self._tokens]])

    def visible(self, block: int) -> Bool[Tensor, "queries keys"]:
        """What each position attends to in the stock forward pass."""
        mask: Tensor | None = self._stack.call(block, 1)[1]["attention_mask"]
        if mask is not None:
            return mask[0, 0]
        length = self._prompt.length
        return torch.ones(length, length, dtype=torch.bool, device=self._adapter.network.device).tril()

    def run_tail(
        self,
        block: int,
        tail: States,
        *,
        tokens: Sequence[Sequence[ImageTokens]],
        visible: Bool[Tensor, "#images positions keys"],
        cache: Any,
    ) -> States:
        """The next layer at the prompt's last positions alone.

        `tokens` holds each row's streams, and `cache` supplies the earlier positions' keys and values.
        """
        args, stock = self._stack.call(block, 1)
        count = tail.shape[1]
        changes = {
            "attention_mask": visible[:, None],
            "position_embeddings": tuple(table[..., -count:, :] for table in stock["position_embeddings"]),
            "position_ids": None,  # the rotary tables already hold them
            "cache": cache,
        }
        return self._inject(block, self._stack.blocks[block](tail, *args, **stock | changes), tokens)

    def _inject(self, block: int, tail: States, tokens: Sequence[Sequence[ImageTokens]]) -> States:
        """Add the stream that joins after this block, if any, to those image tokens that `tail` reaches back to."""
        span, start = self._prompt.image_span, self._prompt.length - tail.shape[1]
        if (stream := self._adapter.injected_stream(block)) is not None and start < span.stop:
            first = max(start, span.start)
            added = torch.cat([streams[stream][:, first - span.start :] for streams in tokens])
            tail[:, first - start : span.stop - start] += added.to(tail.device)
        return tail
