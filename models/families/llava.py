"""LLaVA-1.5: a CLIP encoder, of which the projector reads one inner layer."""

from typing import Any

import torch
from torch import Tensor

from ...errors import UsageError
from ..adapter import Adapter, ImageTokens, Patches


class Llava(Adapter):
    vision_blocks_path = "model.vision_tower.encoder.layers"

    def __init__(self, network: Any, image_size: int | tuple[int, int] | None = None) -> None:
        config = network.config
        found = (config.vision_config.model_type, config.vision_feature_select_strategy)
        if found != ("clip_vision_model", "default") or not isinstance(config.vision_feature_layer, int):
            raise UsageError(
                "only LLaVA-1.5's design is supported (a CLIP encoder, one feature layer, no CLS token), but this "
                f"checkpoint has {found} and feature layer {config.vision_feature_layer}; "
                "docs/models.md shows how to add a family"
            )
        super().__init__(network, image_size)

    def merge_size(self) -> int:
        return 1

    def raster_order(self) -> Tensor:
        return torch.arange(self.patch_grid.size + 1).roll(-1)  # CLS comes first

    def stream_layers(self) -> tuple[int, ...]:
        return (self.network.config.vision_feature_layer % (len(self.vision_blocks) + 1),)

    def project(self, stream: int, patches: Patches) -> ImageTokens:
        tokens: Tensor = self.network.model.multi_modal_projector(patches)
        return tokens
