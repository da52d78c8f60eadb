"""Splitting images into batches that fit."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import torch

from ..errors import UsageError

# On a CPU, small batches stay in cache. A GPU needs large ones to be busy.
CPU_BATCH_TOKENS = 2048
GPU_BATCH_TOKENS = 16384
NO_ROOM = "the GPU has no room for even one image: spread the model with model.device_map=auto, or use a smaller one"

Output = TypeVar("Output")


class Batcher:
    """Runs work in batches, and halves them for good when the GPU runs out of memory."""

    def __init__(self, device: torch.device, batch_size: int | None = None) -> None:
        self.batch_size = batch_size
        self.max_tokens = CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS
        self._ceiling: int | None = None

    def size(self, tokens_per_image: int) -> int:
        size = self.batch_size or self.max_tokens // tokens_per_image
        if self._ceiling is not None:
            size = min(size, self._ceiling // tokens_per_image)
        return max(size, 1)

    def map(
        self, work: Callable[[slice], Output], images: int, tokens_per_image: int
    ) -> Iterator[tuple[slice, Output]]:
        """`work` may be called again on the same rows, so it must leave its inputs unchanged."""
        start = 0
        while start < images:
            rows = slice(start, min(start + self.size(tokens_per_image), images))
            try:
                with torch.no_grad():
                    output = work(rows)
            except torch.OutOfMemoryError:
                if rows.stop - start == 1:
                    raise UsageError(NO_ROOM) from None
                self._ceiling = (rows.stop - start) // 2 * tokens_per_image
                continue
            yield rows, output
            start = rows.stop
