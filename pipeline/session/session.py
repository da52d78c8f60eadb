"""A loaded model that streams a set of images to any number of consumers, one layer at a time.

It is given images and a prompt, and knows nothing of jobs or of what the consumers do, so one pass serves them all.
"""

import gc
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ...errors import UsageError
from ...models import loading
from ...models.loading import ModelSpec
from ...models.memory.batching import NO_ROOM
from ...models.memory.footprints import language_load, vision_load
from ...models.prompts import Prompt
from ...models.self_check import self_check, vision_self_check
from ...models.vlm import Vlm
from ..console import progress_bar, say
from .workspace import Workspace

Consumer = Callable[[int, Tensor], None]
"""Is given each layer's number and its states, (images, positions, width), which the next layer overwrites."""

_loaded: dict[ModelSpec, Vlm] = {}  # at most one, kept for a sweep's next job


class Session:
    def __init__(self, spec: ModelSpec, workspace: Workspace, *, batch_size: int | None, batch_bytes: float) -> None:
        """On a CPU, a `batch_size` that would take more than `batch_bytes` is lowered."""
        self.model, self.device, self.workspace = _checked_model(spec), spec.device, workspace
        self.model.batcher.batch_size, self.model.batcher.cpu_bytes = batch_size, batch_bytes
        self.model.batcher.smallest.clear()

    def stream(
        self,
        title: str,
        images: Sequence[Image.Image],
        prompt: Prompt,
        consumers: Mapping[str, Sequence[Consumer]],
        *,
        keep_inputs: bool = False,
    ) -> list[Tensor]:
        """One pass, with consumers by component. With `keep_inputs`, it returns the images' projector inputs."""
        adapter = self.model.adapter
        # On the progress bar a block counts by its arithmetic, so that the time left holds.
        blocks = {"vision": adapter.vision_blocks, "language": adapter.language_model.layers}
        lengths = {"vision": adapter.patch_grid.size, "language": prompt.length}
        cost = {stack: lengths[stack] * sum(p.numel() for p in blocks[stack][0].parameters()) for stack in blocks}
        total = cost["vision"] * adapter.vision_depth("vision" in consumers)
        total += cost["language"] * len(blocks["language"]) * any(name != "vision" for name in consumers)
        with progress_bar(title, total * len(images)) as advance:
            extraction = self.model.extract(
                images, allocate=self.workspace.allocate, advance=lambda stack, count: advance(cost[stack] * count)
            )
            for found in extraction.layers(prompt, list(consumers), keep_projector_inputs=keep_inputs):
                for consume in consumers[found.component]:
                    consume(found.layer, found.states)
                del found  # or the last vision layer would outlive its use
        return extraction.streams if keep_inputs else []

    def facts(self, prompt: Prompt) -> dict[str, Any]:
        """What changes rounding, and so is recorded."""
        adapter, batcher = self.model.adapter, self.model.batcher
        loads = vision_load(adapter), language_load(adapter, prompt.length)
        sizes = dict(batcher.smallest) if batcher.gpus else {load.kind: batcher.size(load) for load in loads}
        return {"device": self.device, "batch_sizes": sizes}


def is_loaded(spec: ModelSpec) -> bool:
    return spec in _loaded


def _checked_model(spec: ModelSpec) -> Vlm:
    if spec not in _loaded:
        _loaded.clear()
        gc.collect()
        torch.cuda.empty_cache()  # or `device_map` would count the last model's memory as taken
        weights = "" if spec.random_seed is None else ", random weights"
        part = ", vision encoder only" if spec.vision_only else ""
        say(f"Loading {spec.checkpoint.name} ({spec.dtype} on {spec.device}{weights}{part})")
        model = loading.load(spec)
        try:
            if spec.vision_only:
                vision_self_check(model)
            elif spec.random_seed is None:
                self_check(model)
        except torch.OutOfMemoryError:
            raise UsageError(NO_ROOM) from None
        _loaded[spec] = model
    return _loaded[spec]
