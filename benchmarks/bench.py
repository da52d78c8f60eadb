"""The sizes of a run, and what its rows share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

import diagram_probe as dp
from diagram_probe.data_gen import Dataset
from diagram_probe.data_gen.dataset import Pictures
from diagram_probe.models.vlm import Vlm
from diagram_probe.pipeline.job import Job
from diagram_probe.pipeline.launching.composing import compose
from diagram_probe.pipeline.plan import prepare
from diagram_probe.probing.annotations import classes_of

from .peer_model import PeerModel


def _option(default: Any, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each is a command-line option."""

    checkpoint: str = _option("HuggingFaceTB/SmolVLM-256M-Instruct", "a SmolVLM hub id or folder")
    dtype: str = _option("", "bfloat16 or float32; chosen from the machine if empty")
    peer_batch: int = _option(4, "images in each of the peer's batches")
    images: int = _option(32, "states, answers: images")
    aspect: str = _option("edge_style", "end_to_end: the aspect")
    layout: str = _option(
        "random", "end_to_end: the layout; in a fixed one, so few diagrams may leave nothing to patch"
    )
    per_class: int = _option(10, "end_to_end: data.per_class")
    layouts: int = _option(2, "end_to_end: data.layouts")
    probe_per_class: int = _option(25, "image_probe, text_probes: training diagrams of each colour")
    layer: int = _option(9, "image_probe: the vision layer")
    l2: float = _option(1e-4, "image_probe: the fixed penalty")
    keep_states: str = _option("", "image_probe, text_probes: a folder that keeps their states between runs")
    drawn_per_class: int = _option(25, "drawing: diagrams of each class in each split")
    pairs: int = _option(2, "patching: pairs of twins")


def plan_job(overrides: Sequence[str]) -> Job:
    return prepare(compose(overrides)).job


@dataclass(frozen=True)
class Bench:
    """Everything is on the CPU, and is made when a row first needs it."""

    settings: Settings

    @cached_property
    def overrides(self) -> list[str]:
        return [f"model.checkpoint={self.settings.checkpoint}", f"dtype={self.settings.dtype or 'null'}", "device=cpu"]

    @cached_property
    def job(self) -> Job:
        """Node colour, the aspect of every row that takes no other."""
        return plan_job([*self.overrides, "aspect=node_color", f"data.per_class={self.settings.probe_per_class}"])

    @property
    def dtype(self) -> str:
        return str(self.job.config.dtype)

    def limit(self, *, float32: float, bfloat16: float) -> float:
        """A tolerance. Every kernel rounds bfloat16 differently, so only float32 can show that results are equal."""
        return float32 if self.dtype == "float32" else bfloat16

    @cached_property
    def model(self) -> Vlm:
        return dp.load_model(self.settings.checkpoint, dtype=self.dtype, device="cpu")

    def load_peer(self) -> PeerModel:
        return PeerModel(self.settings.checkpoint, self.dtype, self.settings.peer_batch)

    @cached_property
    def test_set(self) -> Dataset:
        count = self.settings.images
        size = self.model.image_size[0]
        return dp.make_dataset("node_color", split="test", per_class=count, layouts=1, size=size)[:count]

    @cached_property
    def training_states(self) -> dict[str, Tensor]:
        """`vision` is one layer, `lm_text` is all of them, and `y` is the classes."""
        settings = self.settings
        if not settings.keep_states:
            return self._extract()
        name = f"{Path(settings.checkpoint).name}-{self.dtype}-{settings.probe_per_class}-{settings.layer}"
        path = Path(settings.keep_states, f"{name}.safetensors")
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            save_file(self._extract(), path)
        return {name: mapped.clone() for name, mapped in load_file(path).items()}

    def _extract(self) -> dict[str, Tensor]:
        model, job = self.model, self.job
        data = job.source.train_set(model.image_size[0])
        prompt = model.prompt(job.aspect.question, job.message())
        states, text = {"y": torch.from_numpy(classes_of(job.aspect, data))}, []
        for found in model.extract(Pictures(data)).layers(prompt, ["vision", "lm_text"]):
            if found.component == "lm_text":
                text.append(found.states.clone())
            elif found.layer == self.settings.layer:
                states["vision"] = found.states.clone()
        return states | {"lm_text": torch.stack(text)}
