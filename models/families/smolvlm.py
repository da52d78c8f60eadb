"""SmolVLM, which transformers runs as Idefics3."""

from typing import Any

from torch import Tensor

from ...errors import UsageError
from ..adapter import Adapter, ImageTokens, Patches


class SmolVlm(Adapter):
    vision_blocks_path = "model.vision_model.encoder.layers"
    language_path = "model.text_model"
    resizable = True

    def merge_size(self) -> int:
        return int(self.network.config.scale_factor)

    def configure(self, processor: Any) -> None:
        width, height = self.image_size
        if width != height:
            raise UsageError(f"SmolVLM takes only square images, got {width}×{height}")
        super().configure(processor)
        processor.image_processor.do_image_splitting = False
        processor.image_processor.max_image_size = {"longest_edge": width}
        processor.image_seq_len = self.token_grid.size

    def projector_input(self, states: Patches) -> Patches:
        normed: Tensor = self.network.model.vision_model.post_layernorm(states)
        return normed

    def project(self, stream: int, patches: Patches) -> ImageTokens:
        tokens: Tensor = self.network.model.connector(patches.contiguous())
        return tokens
