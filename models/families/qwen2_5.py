"""Qwen2.5-VL, whose encoder keeps its merge blocks in attention-window order."""

from torch import Tensor
from transformers.vision_utils import get_vision_window_index

from .qwen import QwenVl


class Qwen25Vl(QwenVl):
    def raster_order(self) -> Tensor:
        config = self.vision_config
        windows, _ = get_vision_window_index(self.grid_thw(), self.merge_size(), config.window_size, config.patch_size)
        return self.block_order.view(self.token_grid.size, -1)[windows].flatten().argsort()
