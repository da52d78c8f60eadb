"""Running a stack of transformer blocks one block at a time."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from torch import Tensor, nn

from ..kernels.forwards import forward_replaced

Call = tuple[tuple[Any, ...], dict[str, Any]]


class _Captured(Exception):
    """Ends a forward pass once every block has been reached."""


class BlockStack:
    """Replays blocks with the arguments that the stock forward pass gives them.

    `enter` starts that pass for some rows of the data. All rows share one image size and one prompt, so
    masks and rotary tables depend on the number of rows alone.
    """

    def __init__(self, blocks: Sequence[nn.Module], enter: Callable[[slice], object]) -> None:
        self.blocks = blocks
        self._enter = enter
        self._calls: dict[int, list[Call]] = {}
        self._flat = False

    def embed(self, rows: slice) -> Tensor:
        """The first block's input, as (images, sequence, width)."""
        inputs: list[Tensor] = []
        calls: list[Call] = []

        def record(hidden: Tensor, *args: Any, **kwargs: Any) -> Tensor:
            if not inputs:
                inputs.append(hidden)
            calls.append((args, kwargs))
            if len(calls) == len(self.blocks):
                raise _Captured
            return hidden

        with ExitStack() as stack, suppress(_Captured):
            for block in self.blocks:
                stack.enter_context(forward_replaced(block, record))
            self._enter(rows)
        count = rows.stop - rows.start
        self._calls[count] = calls
        hidden = inputs[0]
        self._flat = hidden.ndim == 2  # Qwen's encoders join a batch into one sequence
        return hidden.reshape(count, -1, hidden.shape[-1])

    def call(self, block: int, count: int) -> Call:
        """A block's other arguments, in a batch of `count` rows."""
        if count not in self._calls:
            self.embed(slice(0, count))
        return self._calls[count][block]

    def run(self, block: int, hidden: Tensor, **changes: Any) -> Tensor:
        args, kwargs = self.call(block, len(hidden))
        output: Tensor = self.blocks[block](hidden.flatten(0, 1) if self._flat else hidden, *args, **kwargs | changes)
        return output.view(hidden.shape)
