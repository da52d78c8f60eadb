"""One test set in a loaded model. All that is measured on it shares a single pass through the vision encoder."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...data_gen import Dataset
from ...data_gen.dataset import Pictures
from ...probing.annotations import classes_of
from ..job import Job

if TYPE_CHECKING:
    from torch import Tensor

    from ...models.prompts import Prompt
    from ..session.session import Session


class TestSet:
    """What a measurement is given.

    Attributes:
        subset: The test set's number.
        data: Its samples.
        classes: Their labels, as indexes into `job.aspect.labels`.
        choices: Each label's wordings, as the model's methods take them.
        wanted: The rows whose projector inputs some measurement will ask for.
    """

    __test__ = False  # or pytest would collect it wherever it is imported

    def __init__(self, job: Job, session: Session, subset: int) -> None:
        self.job, self.session, self.model, self.subset = job, session, session.model, subset
        self.data = job.source.evaluation_set(subset, job.image_size)
        self.classes = classes_of(job.aspect, self.data)
        self.choices = list(job.aspect.wordings.values())
        self.title = f"Test set {subset + 1} of {len(job.source.subsets)}"
        self.wanted = np.arange(len(self.data))
        self._held: tuple[np.ndarray, list[Tensor]] | None = None

    @cached_property
    def prompts(self) -> list[Prompt]:
        """One for each rotation of the choices."""
        job, whole = self.job, self.job.config.prompt.probe_choices
        return [self.model.prompt(job.aspect.question, job.message(turn), whole) for turn in range(len(self.choices))]

    def encode(self, data: Dataset, what: str = "images") -> list[Tensor]:
        """The projector inputs of any samples, from a pass of their own."""
        title = f"{self.title}: reading {len(data)} {what}"
        return self.session.stream(title, Pictures(data), self.prompts[0], {}, keep_inputs=True)

    def hold(self, rows: np.ndarray, streams: list[Tensor]) -> None:
        self._held = rows, streams

    def load_inputs(self) -> tuple[np.ndarray, list[Tensor]]:
        """The rows that are held and their projector inputs. They are encoded now if no earlier pass left them."""
        if self._held is None:
            self._held = self.wanted, self.encode(Dataset(self.data[row] for row in self.wanted.tolist()))
        return self._held

    def inputs(self, rows: np.ndarray) -> list[Tensor]:
        """These images' projector inputs: for each stream, (images, patches, width)."""
        from ...transfer import send

        held, streams = self.load_inputs()
        if not np.isin(rows, held).all():
            raise IndexError("a measurement may ask only for the inputs of its own `rows`")
        return [patches[send(held.searchsorted(rows), patches.device)] for patches in streams]
