"""The memory and disk that a job will need, worked out from the model's shapes before any weight is loaded."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import UsageError
from ...probing.recipes import LocatedRecipe
from ..job import Job
from ..session.limits import GB, memory_limit
from ..store.keys import code_digest
from .measurement import Measurement, Weights, in_order
from .series import Series, States

if TYPE_CHECKING:
    from ...models.loading import ModelSpec

LIBRARY_BYTES = 1.5 * GB  # Python, torch, and one batch's activations
BATCH_BYTES = 0.3 * GB  # that batch's share
GPU_WORKING_BYTES = 1.5 * GB
IMAGE_BYTES = 10_000  # an image's diagram, answers and rows in the tables
TEXT_TOKENS = 80  # a generous prompt
QUESTION_TOKENS = 20


@dataclass(frozen=True)
class Demand:
    """Estimates, in bytes."""

    weights: float
    fixed: float
    """Host memory that cannot be spilled."""
    states: float
    """The most hidden states held at once."""
    results: float
    limit: float

    @property
    def budget(self) -> float:
        """Host memory left for states."""
        return self.limit - self.fixed

    @property
    def spare(self) -> float:
        """What even the states leave over, and so a larger batch may take."""
        return max(self.budget - self.states, 0)

    @property
    def memory(self) -> float:
        return self.fixed + min(self.states, max(self.budget, 0))

    @property
    def disk(self) -> float:
        return self.results + (self.states if self.states > self.budget else 0)


def by_weights(job: Job, wanted: Sequence[Measurement]) -> dict[Weights, list[Measurement]]:
    """These and all that they read, by the model that makes them."""
    found: dict[Weights, list[Measurement]] = {}
    for measurement in in_order(job, wanted):
        weights = measurement.weights
        found.setdefault(replace(weights, dtype=weights.dtype or job.config.dtype), []).append(measurement)
    return found


def whole_spec(job: Job, weights: Weights, device: str) -> ModelSpec:
    return replace(job.model_spec(device, weights.dtype), random_seed=job.config.seed if weights.random else None)


def least_spec(whole: ModelSpec, wanted: Sequence[Measurement]) -> ModelSpec:
    """As much of the model as these measurements run."""
    from ...models.loading import for_vision

    return for_vision(whole) if all(map(_reads_only_vision, wanted)) else whole


def _reads_only_vision(measurement: Measurement) -> bool:
    """A user's own kind of series, or own `stream`, is handed the model and may run any part of it."""
    if type(measurement) is not Series or measurement.component != "vision":
        return False
    states = type(measurement.states)
    return states.stream is States.stream or code_digest(states) is None


def check_images(job: Job, limit: float | None = None) -> None:
    """Refuse more images than there is memory to describe, before any is drawn."""
    source, limit = job.source, limit or memory_limit(job.config.memory_gb)
    if (images := source.train_images + source.test_images * len(source.subsets)) * IMAGE_BYTES > limit:
        raise UsageError(
            f"{images:,} images need {images * IMAGE_BYTES / GB:.1f} GB of memory and the job may use {limit / GB:.1f} "
            "GB: lower data.per_class or data.layouts, or raise memory_gb"
        )


def estimate(job: Job, wanted: Sequence[Measurement], spec: ModelSpec, *, on_gpu: bool, limit: float) -> Demand:
    from ...models.loading import outline
    from ...models.saved.quantisation import weight_bytes
    from ...models.vision_only import vision_weight_bytes
    from ...probing.located import PENALTIES, ROWS, ROWS_PER_IMAGE, SHUFFLES

    shapes = outline(spec)
    network, patches, tokens = shapes.network, shapes.patch_grid.size, shapes.token_grid.size
    vision_width, width = shapes.vision_config.hidden_size, network.config.text_config.hidden_size
    streams, series = len(shapes.stream_layers()), [own for own in wanted if isinstance(own, Series)]
    others = [own for own in wanted if not isinstance(own, Series)]
    components = [own.component for own in series]
    language = any(name != "vision" for name in components)
    vision_layer = patches * vision_width
    language_layer = (tokens + TEXT_TOKENS) * width * language
    per_image = max(vision_layer, language_layer) + streams * tokens * width * language
    train = max((own.train_images(job.source) for own in series), default=0)
    test = min(max((own.most_rows(job) for own in wanted), default=0), job.source.test_images)
    copies = max((min(own.most_rows(job), test) * (own.input_copies - 1) for own in others), default=0)
    inputs = (test + copies) * streams * vision_layer if others else 0

    probed_tokens = TEXT_TOKENS if job.config.prompt.probe_choices else QUESTION_TOKENS
    positions = {"vision": patches, "lm_image": tokens, "lm_text": probed_tokens}
    cells = sum((shapes.depth(name) + 1) * positions[name] for name in components)
    text_probes = ("lm_text" in components) * positions["lm_text"] * width
    # Located and shared.
    probes = 2 * 4 * (len(job.aspect.labels) + 2) * (shapes.depth("lm_text") + 1) * (text_probes + 2 * width)
    solver = 4 * max(5 * text_probes * min(train, width), 8 * max(vision_width, width * language) ** 2)

    if any(isinstance(own.recipe, LocatedRecipe) and own.component != "lm_text" for own in series):
        rows = min(train * ROWS_PER_IMAGE[1], train * patches, max(ROWS, train * ROWS_PER_IMAGE[0]))
        outputs = 4 * len(PENALTIES) * (len(job.aspect.labels) + 1)  # for each place and penalty
        solver += 4 * rows * (3 * max(vision_width, width * language) + 4 * outputs)
    solver += 4 * SHUFFLES * train * len(job.aspect.labels)
    if any(own.recipe.needs_control for own in series):  # a copy of the held-out tenth, and salience
        solver += train * (per_image * network.dtype.itemsize // 10 + 150 * patches)

    # One layer's logits on a test set, or its scores. Both are float32 and copied a few times.
    scoring = test * max(map(positions.__getitem__, components), default=0) * 8 * max(len(job.aspect.labels) + 1, 8)
    bookkeeping = IMAGE_BYTES * (train + test * len(job.source.subsets)) + cells * test + scoring
    if spec.vision_only:
        weights = vision_weight_bytes(shapes)
    else:
        weights = weight_bytes(network, on_gpu=on_gpu, random_weights=any(own.weights.random for own in wanted))
    return Demand(
        weights=weights,
        fixed=LIBRARY_BYTES + bookkeeping + probes + (0 if on_gpu else weights + solver * bool(components)),
        states=max(train * per_image, test * per_image + inputs) * network.dtype.itemsize,
        results=probes + len(job.source.subsets) * (cells * (test + 20) + test * 2000),
        limit=limit,
    )


def check_room(demand: Demand, spec: ModelSpec, results_dir: Path) -> None:
    """Refuse a job that cannot fit in host memory, on disk or on the GPU, naming the setting to change."""
    if demand.budget < 0:
        raise UsageError(
            f"the job needs at least {demand.fixed / GB:.1f} GB of memory and may use {demand.limit / GB:.1f} GB: "
            "raise memory_gb (under SLURM, model.resources.mem_gb), or use a GPU, a smaller model or bfloat16 "
            "(dtype, trace_dtype)"
        )
    free = shutil.disk_usage(next(path for path in (results_dir, *results_dir.parents) if path.exists())).free
    if demand.disk > free:
        raise UsageError(
            f"the job needs {demand.disk / GB:.2f} GB of disk and {results_dir} has {free / GB:.2f} GB: "
            "move results_dir, lower data.per_class, or raise memory_gb so that no layer is spilled"
        )
    if spec.device == "cpu":
        return
    import torch

    devices: Sequence[int | str] = range(torch.cuda.device_count()) if spec.device_map else [spec.device]
    total = sum(torch.cuda.mem_get_info(device)[1] for device in devices)
    if demand.weights + GPU_WORKING_BYTES > total:
        raise UsageError(
            f"{spec.checkpoint.name} has {demand.weights / GB:.1f} GB of weights and the GPU memory is "
            f"{total / GB:.1f} GB: spread it over more GPUs with model.device_map=auto, or use a smaller checkpoint "
            "or bfloat16 (dtype, trace_dtype)"
        )
