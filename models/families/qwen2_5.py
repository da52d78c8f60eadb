"""Qwen2.5-VL, whose encoder keeps its merge blocks in attention-window order."""

from functools import cached_property

from torch import Tensor
from transformers.vision_utils import get_vision_window_index

from .qwen import QwenVl


class Qwen25Vl(QwenVl):
    def _windows(self) -> tuple[Tensor, Tensor]:
        """The order of the merge blocks, and the windows' bounds."""
        config = self.vision_config
        return get_vision_window_index(self.grid_thw(), self.merge_size(), config.window_size, config.patch_size)

    def raster_order(self) -> Tensor:
        return self.block_order.view(self.token_grid.size, -1)[self._windows()[0]].flatten().argsort()

    @cached_property
    def has_equal_segments(self) -> bool:
        return len(self._windows()[1].diff().unique()) == 1
