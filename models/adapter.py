"""What the shared code must be told about a model family."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPooling

from ..errors import UsageError

Patches = Float[Tensor, "images patches vision_width"]
ImageTokens = Float[Tensor, "images tokens lm_width"]


@dataclass(frozen=True)
class Grid:
    rows: int
    cols: int

    @property
    def size(self) -> int:
        return self.rows * self.cols


class Adapter(ABC):
    """One family's internals. A *stream* is a vision layer that the language model reads.

    `network` is the stock transformers model. It may be on the meta device, where only shapes exist.
    """

    vision_blocks_path: ClassVar[str]
    language_path: ClassVar[str] = "model.language_model"
    resizable: ClassVar[bool] = False
    """Whether the encoder takes sizes other than its default."""

    def __init__(self, network: Any, image_size: int | tuple[int, int] | None = None) -> None:
        self.network = network
        self.vision_config = network.config.vision_config
        default = self.default_image_size()
        size = default if image_size is None else image_size
        self.image_size = width, height = (size, size) if isinstance(size, int) else size
        if not self.resizable and self.image_size != (default, default):
            raise UsageError(f"this model takes only {default} px images, got model.image_size={image_size}")
        patch = self.vision_config.patch_size
        token = patch * self.merge_size()
        if self.resizable and (min(width, height) < 2 * token or width % token or height % token):
            raise UsageError(f"model.image_size must be a multiple of {token}, at least {2 * token}, got {image_size}")
        self.patch_grid = Grid(height // patch, width // patch)
        self.token_grid = Grid(height // token, width // token)

    def default_image_size(self) -> int:
        return int(self.vision_config.image_size)

    @abstractmethod
    def merge_size(self) -> int:
        """Patches along each side of one image token."""

    def configure(self, processor: Any) -> None:
        """Make the processor pass an image of `image_size` through whole."""
        processor.image_processor.do_resize = False

    def depth(self, component: str) -> int:
        """The number of a component's last layer."""
        return len(self.vision_blocks if component == "vision" else self.language_model.layers)

    @cached_property
    def vision_blocks(self) -> Sequence[nn.Module]:
        return list(self.network.get_submodule(self.vision_blocks_path))

    @cached_property
    def language_model(self) -> Any:
        return self.network.get_submodule(self.language_path)

    def raster_order(self) -> Int[Tensor, " sequence"] | None:
        """Indexes into one image's encoder sequence: patches in raster order, then any other tokens.

        None if the sequence is already so.
        """
        return None

    def fast_attention_arguments(self, stock: dict[str, Any]) -> dict[str, Any]:
        """Changes to a vision block's keyword arguments, for when it runs with `attention.fast_attention`."""
        return {}

    def stream_layers(self) -> tuple[int, ...]:
        """The vision layer of each stream. The first stream becomes the image tokens."""
        return (len(self.vision_blocks),)

    def vision_depth(self, probed: bool) -> int:
        """The blocks that must run: all if the encoder is probed, else up to the last stream."""
        return len(self.vision_blocks) if probed else max(self.stream_layers())

    def projector_input(self, states: Patches) -> Patches:
        """What the projector receives, given a stream layer's states."""
        return states

    @abstractmethod
    def project(self, stream: int, patches: Patches) -> ImageTokens:
        """Run a stream's projector. Input and output are in raster order."""

    def encoder_output(self, streams: Sequence[ImageTokens]) -> Any:
        """Projected streams in the form that the stock `get_image_features` returns."""
        return BaseModelOutputWithPooling(pooler_output=list(streams[0]))  # type: ignore[arg-type]

    def injected_stream(self, block: int) -> int | None:
        """The stream that is added to the image tokens after this language block, if any."""
        return None

    def position_ids(self, inputs: dict[str, Tensor]) -> Int[Tensor, "*axes 1 sequence"]:
        ids = inputs["input_ids"]
        return torch.arange(ids.shape[1], device=ids.device)[None]
