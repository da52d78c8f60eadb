"""What the Qwen-VL families share: patches ordered in merge blocks, and three-axis positions."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from transformers.vision_utils import get_vision_position_ids

from ...transfer import send
from ..adapter import Adapter, ImageTokens, Patches

PATCHES_PER_SIDE = 16  # the size that the paper's patched ratios imply


class QwenVl(Adapter):
    vision_blocks_path = "model.visual.blocks"
    resizable = True

    def default_image_size(self) -> int:
        return int(PATCHES_PER_SIDE * self.vision_config.patch_size)

    def merge_size(self) -> int:
        return int(self.vision_config.spatial_merge_size)

    def grid_thw(self) -> Tensor:
        return torch.tensor([[1, self.patch_grid.rows, self.patch_grid.cols]])

    @cached_property
    def block_order(self) -> Tensor:
        """The raster index of each patch, in the order that the processor and the mergers use."""
        rows, cols = get_vision_position_ids(self.grid_thw(), self.merge_size()).unbind(1)
        return rows * self.patch_grid.cols + cols

    def raster_order(self) -> Tensor:
        return self.block_order.argsort()

    @cached_property
    def has_equal_segments(self) -> bool:
        """Whether the runs of patches that attend to each other, in any one block, are equally long."""
        return True

    def fast_attention_arguments(self, stock: dict[str, Any]) -> dict[str, Any]:
        # The stock blocks wait for a GPU to tell them the segments' lengths, then launch a kernel for each segment.
        bounds = stock["cu_seqlens"]
        if bounds.is_cpu or not self.has_equal_segments:
            return {}
        return {"cu_seqlens": torch.tensor([0, len(stock["position_embeddings"][0])]), "segments": len(bounds) - 1}

    def merger(self, stream: int) -> nn.Module:
        merger: nn.Module = self.network.model.visual.merger
        return merger

    def project(self, stream: int, patches: Patches) -> ImageTokens:
        tokens: Tensor = self.merger(stream)(patches[:, send(self.block_order, patches.device)].flatten(0, 1))
        return tokens.view(len(patches), self.token_grid.size, -1)

    def position_ids(self, inputs: dict[str, Tensor]) -> Tensor:
        # Always given explicitly: the offsets that the model stores go stale with a reused cache.
        positions: Tensor = self.network.model.get_rope_index(**inputs)[0]
        return positions
