"""Splitting images into batches that fit."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import torch

from ...errors import UsageError
from .footprints import Load
from .gpu import free_memory

# On a CPU, small batches stay in cache. A GPU needs large ones to be busy, up to a point.
CPU_BATCH_TOKENS = 2048
CPU_ANSWER_TOKENS = 4096  # each new token reads all the weights, however few the rows
MAX_GPU_BATCH_TOKENS = 32768
FREE_SHARE = 0.5  # the rest is for fragmentation, kernels' workspaces and errors of the estimate
NO_ROOM = "the GPU has no room for even one image: spread the model with model.device_map=auto, or use a smaller one"

Output = TypeVar("Output")


def _power_of_two(size: int) -> int:
    """Rounded down, because the size changes rounding and so should not follow every change of free memory."""
    return 1 << max(size, 1).bit_length() - 1


class Batcher:
    """Runs work in batches that fit the fullest of `gpus`, and halves them for good if it still runs out of memory.

    Attributes:
        batch_size: If set, it replaces the size that would be chosen.
        cpu_bytes: If set, the host memory that a batch may take on a CPU. A `batch_size` that needs more is lowered.
        smallest: For each kind of work, the smallest size that its batches have been given.
    """

    def __init__(
        self,
        gpus: Collection[torch.device],
        batch_size: int | None = None,
        kernels: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """Every batch runs inside `kernels()`."""
        self.gpus, self.batch_size, self._kernels = gpus, batch_size, kernels
        self.cpu_bytes: float | None = None
        self.smallest: dict[str, int] = {}
        self._ceiling: int | None = None

    def size(self, load: Load) -> int:
        cpu_tokens = CPU_ANSWER_TOKENS if load.kind == "answers" else CPU_BATCH_TOKENS
        size = self.batch_size or (self._fitting(load) if self.gpus else cpu_tokens // load.tokens)
        if self.batch_size and not self.gpus and self.cpu_bytes is not None:
            fitting = FREE_SHARE * self.cpu_bytes / load.bytes
            size = size if size <= fitting else _power_of_two(int(fitting))
        if self._ceiling is not None:
            size = min(size, self._ceiling // load.tokens)
        return max(size, 1)

    def _fitting(self, load: Load) -> int:
        room = int(FREE_SHARE * min(map(free_memory, self.gpus)))
        return _power_of_two(min(room // load.bytes, MAX_GPU_BATCH_TOKENS // load.tokens))

    def map(self, work: Callable[[slice], Output], images: int, load: Load) -> Iterator[tuple[slice, Output]]:
        """`work` may be called again on the same rows, so it must leave its inputs unchanged."""
        start = 0
        while start < images:
            size = self.size(load)  # anew for each batch, since the caller may have taken memory for its results
            rows = slice(start, min(start + size, images))
            try:
                with torch.no_grad(), self._kernels():
                    output = work(rows)
            except torch.OutOfMemoryError:
                if rows.stop - start == 1:
                    raise UsageError(NO_ROOM) from None
                self._ceiling = (rows.stop - start) // 2 * load.tokens
                continue
            self.smallest[load.kind] = min(size, self.smallest.get(load.kind, size))
            yield rows, output
            start = rows.stop
