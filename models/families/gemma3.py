"""Gemma 3."""

from collections.abc import Sequence
from math import isqrt
from typing import Any

from torch import Tensor
from transformers.modeling_outputs import BaseModelOutputWithPooling

from ..adapter import Adapter, ImageTokens, Patches


class Gemma3(Adapter):
    vision_blocks_path = "model.vision_tower.encoder.layers"

    def merge_size(self) -> int:
        patches_per_side = int(self.vision_config.image_size // self.vision_config.patch_size)
        return patches_per_side // isqrt(self.network.config.mm_tokens_per_image)

    def projector_input(self, states: Patches) -> Patches:
        normed: Tensor = self.network.model.vision_tower.post_layernorm(states)
        return normed

    def project(self, stream: int, patches: Patches) -> ImageTokens:
        tokens: Tensor = self.network.model.multi_modal_projector(patches)
        return tokens

    def encoder_output(self, streams: Sequence[ImageTokens]) -> Any:
        return BaseModelOutputWithPooling(pooler_output=streams[0])
