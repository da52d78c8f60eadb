"""One checked job: a model, its images and its question. Stages add results to it."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..data_gen import Question
from ..models.checkpoint import Checkpoint
from ..probing.answers.scores import rotated
from ..reporting.results.tables import NO_MODEL
from .config.schema import Config
from .sources import Source
from .store.artefacts import Store
from .store.keys import METHOD_VERSION, code_digest

if TYPE_CHECKING:
    from ..models.loading import ModelSpec

IMAGE_SIZE_WITHOUT_MODEL = 512


@dataclass(frozen=True)
class Job:
    config: Config
    """Its `dtype` is settled."""
    source: Source
    checkpoint: Checkpoint | None
    """None if no stage needs a model."""

    @property
    def aspect(self) -> Question:
        return self.source.question

    @property
    def model_name(self) -> str:
        return self.config.model.name if self.checkpoint else NO_MODEL

    @cached_property
    def store(self) -> Store:
        return Store(self.config.results_dir)

    def message(self, rotation: int = 0, rename: Callable[[str], str] = str) -> str:
        """The question with its choices, which are turned by `rotation` places."""
        choices = ", ".join(rotated(list(self.aspect.choices.values()), rotation))
        return self.config.prompt.template.format(question=rename(self.aspect.question), choices=rename(choices))

    def model_spec(self, device: str, dtype: str | None = None) -> "ModelSpec":
        from ..models.loading import ModelSpec

        model, dtype = self.config.model, dtype or self.config.dtype
        assert dtype is not None and self.checkpoint is not None
        return ModelSpec(self.checkpoint, dtype, device, model.image_size, model.device_map, model.trust_remote_code)

    @cached_property
    def image_size(self) -> int:
        """The side at which the images are drawn. No weights are loaded to find it."""
        if self.checkpoint is None:
            return self.config.model.image_size or IMAGE_SIZE_WITHOUT_MODEL
        from ..models.loading import outline  # transformers takes seconds to import

        return outline(self.model_spec("cpu")).image_size[0]

    @cached_property
    def model_description(self) -> dict[str, Any]:
        """All that decides the model's numbers. Its name, its path and the device do not."""
        if self.checkpoint is None:
            return {}
        model, family = self.config.model, self.checkpoint.family
        return {
            "method": METHOD_VERSION,
            "weights": self.checkpoint.identity,
            "family": [family, model.family and code_digest(pkgutil.resolve_name(family))],
            "image_size": model.image_size,
            "dtype": self.config.dtype,
            "trust_remote_code": model.trust_remote_code,
        }

    @cached_property
    def prompt_description(self) -> dict[str, Any]:
        aspect = self.aspect
        texts = {"question": aspect.question, "choices": aspect.choices, "wordings": aspect.wordings}
        return vars(self.config.prompt) | texts
