"""Qwen3-VL, whose language model also reads inner vision layers ("deepstack")."""

from collections.abc import Sequence
from typing import Any

from torch import nn
from transformers.models.qwen3_vl.modeling_qwen3_vl import BaseModelOutputWithDeepstackFeatures

from ..adapter import ImageTokens
from .qwen import QwenVl


class Qwen3Vl(QwenVl):
    def stream_layers(self) -> tuple[int, ...]:
        # The output of block i is layer i + 1.
        deepstack = (block + 1 for block in self.vision_config.deepstack_visual_indexes)
        return (len(self.vision_blocks), *deepstack)

    def merger(self, stream: int) -> nn.Module:
        visual = self.network.model.visual
        merger: nn.Module = visual.deepstack_merger_list[stream - 1] if stream else visual.merger
        return merger

    def encoder_output(self, streams: Sequence[ImageTokens]) -> Any:
        main, *deepstack = (list(stream) for stream in streams)
        return BaseModelOutputWithDeepstackFeatures(pooler_output=main, deepstack_features=deepstack)  # type: ignore[arg-type]

    def injected_stream(self, block: int) -> int | None:
        return block + 1 if block < len(self.vision_config.deepstack_visual_indexes) else None
