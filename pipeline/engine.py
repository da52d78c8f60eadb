"""The loaded model of a running job, and its passes over a set of diagrams."""

import gc
from collections.abc import Collection, Generator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, overload

import torch
from PIL import Image
from torch import Tensor

from ..data_gen import Dataset
from ..errors import UsageError
from ..models import loading
from ..models.adapter import Grid
from ..models.answers.wordings import Wordings
from ..models.loading import ModelSpec
from ..models.machine import choose_device
from ..models.memory.batching import NO_ROOM
from ..models.memory.footprints import language_load, vision_load
from ..models.passes.extractor import LayerStates
from ..models.passes.pixels import pixel_states
from ..models.prompts import Prompt
from ..models.self_check import check_question, self_check
from ..models.vlm import Vlm
from .artefacts import Artefacts
from .console import progress_bar, say
from .files import ResultsFolder
from .job import Job
from .keys import Keys
from .memory import Workspace, memory_limit
from .plan import check_room, make_plan

LEAD_IN_IMAGES = 5

_loaded: dict[ModelSpec, Vlm] = {}  # at most one, kept for a sweep's next job


def model_spec(job: Job, device: str) -> ModelSpec:
    model = job.config.model
    assert job.config.dtype is not None and job.checkpoint is not None
    return ModelSpec(
        job.checkpoint, job.config.dtype, device, model.image_size, model.device_map, model.trust_remote_code
    )


def _checked_model(spec: ModelSpec) -> Vlm:
    if spec not in _loaded:
        _loaded.clear()
        gc.collect()
        torch.cuda.empty_cache()  # or `device_map` would count the last model's memory as taken
        weights = "" if spec.random_seed is None else ", random weights"
        say(f"Loading {spec.checkpoint.name} ({spec.dtype} on {spec.device}{weights})")
        model = loading.load(spec)
        try:
            if spec.random_seed is None:
                self_check(model)
        except torch.OutOfMemoryError:
            raise UsageError(NO_ROOM) from None
        _loaded[spec] = model
    return _loaded[spec]


class Pictures(Sequence[Image.Image]):
    """A dataset's images, made when they are asked for."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    def __len__(self) -> int:
        return len(self._data)

    @overload
    def __getitem__(self, index: int) -> Image.Image: ...

    @overload
    def __getitem__(self, index: slice) -> "Pictures": ...

    def __getitem__(self, index: int | slice) -> "Image.Image | Pictures":
        return Pictures(self._data[index]) if isinstance(index, slice) else self._data[index].image


class Engine:
    random_weights = False

    def __init__(self, job: Job, parts: Sequence[str], folder: ResultsFolder) -> None:
        """Refuses a job that cannot fit, then loads the model."""
        self.job = job
        self.device = choose_device(job.config.device)
        spec = model_spec(job, self.device)
        limit = memory_limit(job.config.memory_gb)
        plan = make_plan(job, parts, loading.outline(spec), on_gpu=self.device != "cpu", limit=limit)
        check_room(plan, spec, folder.root)
        self.model = _checked_model(replace(spec, random_seed=job.config.seed) if self.random_weights else spec)
        self.model.batcher.batch_size = job.config.batch_size
        self.model.batcher.smallest.clear()
        self.image_size = self.model.image_size[0]
        self._workspace = Workspace(plan.budget, folder.scratch, self.device)
        self._artefacts, self._choices = Artefacts(folder, Keys(job)), list(job.aspect.wordings.values())
        check_question(self.model, self.prompts[0])
        Wordings(self.model.vocabulary, self.prompts[0], self._choices)  # refused now, not after the probes are fitted

    @cached_property
    def prompts(self) -> list[Prompt]:
        """One for each rotation of the choices. Probes use the first."""
        aspect, whole = self.job.aspect, self.job.config.prompt.probe_choices
        return [self.model.prompt(aspect.question, self.job.message(turn), whole) for turn in range(len(aspect.labels))]

    @cached_property
    def probed_prompt(self) -> Prompt:
        """With what the model usually says before its answer, so that the last position probed predicts the answer.

        That is stored, because on another device a near tie could fall the other way between training and testing.
        """
        prompt, artefacts = self.prompts[0], self._artefacts
        with artefacts.folder.lock(artefacts.keys.lead_in(self.random_weights)):
            if (lead_in := artefacts.lead_in(self.random_weights)) is None:
                images = Pictures(self.job.source.train_set(self.image_size)[:LEAD_IN_IMAGES])
                lead_in = self.model.usual_lead_in(images, prompt, self._choices, self.job.config.prompt.max_new_tokens)
                artefacts.save_lead_in(self.random_weights, lead_in)
        return prompt.at_answer(lead_in)

    @property
    def facts(self) -> dict[str, Any]:
        """What changes rounding, and so is recorded."""
        adapter, batcher = self.model.adapter, self.model.batcher
        loads = vision_load(adapter), language_load(adapter, self.prompts[0].length)
        sizes = dict(batcher.smallest) if batcher.gpus else {load.kind: batcher.size(load) for load in loads}
        return {"device": self.device, "batch_sizes": sizes}

    def grid(self, component: str) -> Grid:
        return self.model.grid(component)

    def depth(self, component: str) -> int:
        return self.model.adapter.depth(component)

    def layers(
        self, title: str, data: Dataset, components: Collection[str], streams: list[Tensor] | None = None
    ) -> Generator[LayerStates]:
        """A pass over the images. `streams`, if given, receives their projector inputs.

        On its progress bar a block counts by its arithmetic, so that the time left holds.
        """
        adapter, prompt = self.model.adapter, self.probed_prompt if "lm_text" in components else self.prompts[0]
        blocks = {"vision": adapter.vision_blocks, "language": adapter.language_model.layers}
        lengths = {"vision": adapter.patch_grid.size, "language": prompt.length}
        cost = {stack: lengths[stack] * sum(p.numel() for p in blocks[stack][0].parameters()) for stack in blocks}
        total = cost["vision"] * adapter.vision_depth("vision" in components)
        total += cost["language"] * len(blocks["language"]) * any(name != "vision" for name in components)
        with progress_bar(title, total * len(data)) as advance:
            extraction = self.model.extract(
                Pictures(data),
                allocate=self._workspace.allocate,
                advance=lambda stack, images: advance(cost[stack] * images),
            )
            yield from extraction.layers(prompt, components, keep_projector_inputs=streams is not None)
        if streams is not None:
            streams += extraction.streams

    def projector_inputs(self, title: str, data: Dataset) -> list[Tensor]:
        streams: list[Tensor] = []
        list(self.layers(title, data, (), streams))
        return streams


class _PixelEngine(Engine):
    """Gives each patch's raw pixels as a component's only layer."""

    def depth(self, component: str) -> int:
        return 0

    def layers(
        self, title: str, data: Dataset, components: Collection[str], streams: list[Tensor] | None = None
    ) -> Generator[LayerStates]:
        for component in sorted(components):
            with progress_bar(f"{title} (pixels)", len(data)) as advance:
                pixels = pixel_states(Pictures(data), self.grid(component), self._workspace.allocate, advance)
            yield LayerStates(component, 0, pixels)
            del pixels


class _RandomEngine(Engine):
    random_weights = True


ENGINES = {"model": Engine, "pixels": _PixelEngine, "random_weights": _RandomEngine}
