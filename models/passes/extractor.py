"""Hidden states of a whole set of images, one layer at a time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from jaxtyping import Float
from PIL import Image
from torch import Tensor

from ...data_gen import letterbox
from ...errors import UsageError
from ...transfer import send
from ..adapter import Adapter
from ..kernels.attention import fast_attention
from ..kernels.fused_mlp import fused_mlp
from ..kernels.patch_embedding import patches_as_rows
from ..memory.batching import Batcher
from ..memory.footprints import Load, language_load, vision_load
from ..prompts import Prompt
from .blocks import BlockStack
from .language import LanguageStack

Allocate = Callable[[Sequence[int], torch.dtype], Tensor]


@dataclass(frozen=True)
class LayerStates:
    component: str
    layer: int
    states: Float[Tensor, "images positions width"]
    """Image positions are in raster order. The next layer overwrites this tensor."""


def _allocate_in_memory(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    return torch.empty(shape, dtype=dtype)


def _reordered(states: Tensor, order: Tensor | None) -> Tensor:
    return states if order is None else states[:, send(order, states.device)]


class Extraction:
    """One pass of some images through the model, advancing all of them block by block.

    Only the current layer is held, in a tensor from `allocate`. `advance` is told the name of the stack
    ("vision" or "language") and the number of images each time a batch clears a block.
    """

    def __init__(
        self,
        adapter: Adapter,
        processor: Any,
        batcher: Batcher,
        images: Sequence[Image.Image],
        *,
        allocate: Allocate = _allocate_in_memory,
        advance: Callable[[str, int], None] = lambda stack, images: None,
        stock_kernels: bool = False,
    ) -> None:
        self._adapter, self._processor, self._batcher = adapter, processor, batcher
        self._images, self._allocate, self._advance = images, allocate, advance
        self._device = adapter.network.device
        self._stock_kernels, self._vision_load = stock_kernels, vision_load(adapter)
        self._projector_inputs: dict[int, Tensor] = {}

    @property
    def streams(self) -> list[Tensor]:
        """Each stream's projector input, once `layers` has run with `keep_projector_inputs`."""
        return [patches for _, patches in sorted(self._projector_inputs.items())]

    def layers(
        self, prompt: Prompt, components: Collection[str], *, keep_projector_inputs: bool = False
    ) -> Iterator[LayerStates]:
        """Every layer of the components, vision first. Nothing past the last one needed is run."""
        adapter = self._adapter
        streams = adapter.stream_layers()
        language = [name for name in ("lm_image", "lm_text") if name in components]
        tokens: dict[int, Tensor] = {}
        depth = adapter.vision_depth("vision" in components)
        for layer, patches in enumerate(self._vision_layers(depth)):
            if "vision" in components:
                yield LayerStates("vision", layer, patches)
            for stream in (index for index, source in enumerate(streams) if source == layer):
                if keep_projector_inputs:
                    self._projector_inputs[stream] = self._projector_input(patches)
                if language:
                    tokens[stream] = self._project(stream, patches)
        del patches  # frees the vision layer before the language layer is allocated
        if not language:
            return
        for layer, hidden in enumerate(self._language_layers(prompt, [tokens[s] for s in sorted(tokens)])):
            for name in language:
                positions = prompt.image_span if name == "lm_image" else send(prompt.text_positions, hidden.device)
                yield LayerStates(name, layer, hidden[:, positions])

    def _vision_layers(self, depth: int) -> Iterator[Tensor]:
        adapter, patches = self._adapter, self._adapter.patch_grid.size
        to_raster = adapter.raster_order()
        to_native = None if to_raster is None else to_raster.argsort()

        def enter(rows: slice) -> None:
            images = [[letterbox(self._images[i], adapter.image_size)] for i in range(rows.start, rows.stop)]
            inputs = self._processor.image_processor(images, return_tensors="pt")
            inputs = inputs.to(device=self._device, dtype=adapter.network.dtype)
            names = ("pixel_values", "image_grid_thw")
            with nullcontext() if self._stock_kernels else patches_as_rows():
                adapter.network.get_image_features(**{name: inputs[name] for name in names if name in inputs})

        def step(block: int, rows: slice) -> Tensor:
            native = _reordered(hidden[rows].to(self._device), to_native)
            if self._stock_kernels:
                return _reordered(stack.run(block, native), to_raster)
            changes = adapter.fast_attention_arguments(stack.call(block, len(native))[1])
            with fast_attention(adapter.vision_config), fused_mlp(adapter.vision_blocks[block]):
                return _reordered(stack.run(block, native, **changes), to_raster)

        stack = BlockStack(adapter.vision_blocks, enter)
        hidden = self._fill("vision layer 0", lambda rows: _reordered(stack.embed(rows), to_raster), self._vision_load)
        yield hidden[:, :patches]
        for block in range(depth):
            self._fill(f"vision layer {block + 1}", partial(step, block), self._vision_load, hidden, "vision")
            yield hidden[:, :patches]

    def _projector_input(self, patches: Tensor) -> Tensor:
        def work(rows: slice) -> Tensor:
            return self._adapter.projector_input(patches[rows].to(self._device))

        return self._fill("the projector's input", work, self._vision_load)

    def _project(self, stream: int, patches: Tensor) -> Tensor:
        def work(rows: slice) -> Tensor:
            return self._adapter.project(stream, self._adapter.projector_input(patches[rows].to(self._device)))

        return self._fill("the projector's output", work, self._vision_load)

    def _language_layers(self, prompt: Prompt, tokens: list[Tensor]) -> Iterator[Tensor]:
        def step(block: int, rows: slice) -> Tensor:
            return stack.run(block, hidden[rows].to(self._device), rows)

        stack, load = LanguageStack(self._adapter, prompt, tokens), language_load(self._adapter, prompt.length)
        hidden = self._fill("language layer 0", stack.embed, load)
        yield hidden
        for block in range(stack.depth):
            self._fill(f"language layer {block + 1}", partial(step, block), load, hidden, "language")
            yield hidden

    def _fill(
        self,
        name: str,
        work: Callable[[slice], Tensor],
        load: Load,
        target: Tensor | None = None,
        stack: str | None = None,
    ) -> Tensor:
        """Write `work`'s result for every image into `target`, or into a new tensor."""
        extremes: list[Tensor] = []
        for rows, output in self._batcher.map(work, len(self._images), load):
            if target is None:
                target = self._allocate((len(self._images), *output.shape[1:]), output.dtype)
            target[rows] = output
            extremes = [torch.stack([*output.aminmax(), *extremes]).abs().max()]  # NaN propagates
            if stack is not None:
                self._advance(stack, len(output))
        if target is None:
            raise UsageError("there are no images")
        if not extremes[0].isfinite():
            raise FloatingPointError(f"non-finite activations at {name}: check the weights, or try dtype=float32")
        return target
