"""Samples and sequences of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .diagram import Diagram
from .display import captioned, output, paragraph
from .regions import region_map
from .stimulus import DEFAULT_STIMULUS, Stimulus

SHEET_SAMPLES = 6


class Sample(ABC):
    """One image and its answer.

    Attributes:
        label: The answer; None is ⊥.
        layout: The number of the fixed test layout; None if there is none.
        diagram: What was drawn; None for a user's image.
    """

    label: str | None
    layout: int | None
    diagram: Diagram | None

    @property
    @abstractmethod
    def image(self) -> Image.Image:
        """The picture in RGB. It is made on each access, so a dataset holds no pixels."""

    @abstractmethod
    def regions(self, rows: int, cols: int) -> NDArray[np.uint8]:
        """For each patch of a `rows` × `cols` grid over the image, its index into `REGIONS`."""

    def _repr_html_(self) -> str:
        return output(_figure(self, width=280))


def _figure(sample: Sample, *, width: int) -> str:
    return captioned(sample.image, "⊥ (no answer)" if sample.label is None else sample.label, width=width)


@dataclass(frozen=True, kw_only=True)
class DrawnSample(Sample):
    """A diagram, drawn `size` pixels wide.

    Attributes:
        target_nodes: The letters that the question names.
        target_edge: Whether the question is about the place between them.
        stimulus: The palette and the sizes to draw it with.
    """

    diagram: Diagram
    label: str | None
    layout: int | None
    size: int
    target_nodes: tuple[str, ...] = ()
    target_edge: bool = False
    stimulus: Stimulus = DEFAULT_STIMULUS

    @property
    def image(self) -> Image.Image:
        from .drawing.render import render  # cairo and fontTools load only when something is drawn

        return render(self.diagram, self.size, self.stimulus)

    def regions(self, rows: int, cols: int) -> NDArray[np.uint8]:
        return region_map(
            self.diagram,
            rows,
            cols,
            target_nodes=self.target_nodes,
            target_edge=self.target_edge,
            stimulus=self.stimulus,
        )


class Dataset(Sequence[Sample]):
    """An immutable sequence of samples. A slice is a dataset too."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        self._samples = tuple(samples)

    def __len__(self) -> int:
        return len(self._samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self._samples)

    @overload
    def __getitem__(self, index: int) -> Sample: ...

    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...

    def __getitem__(self, index: int | slice) -> "Sample | Dataset":
        return Dataset(self._samples[index]) if isinstance(index, slice) else self._samples[index]

    def __repr__(self) -> str:
        return f"<Dataset of {len(self)} samples>"

    def _repr_html_(self) -> str:
        shown = self[:SHEET_SAMPLES]
        lead = f"Dataset of {len(self):,} sample{'s' * (len(self) != 1)}"
        lead += f". The first {len(shown)}:" if len(shown) < len(self) else ""
        return output(paragraph(lead), *(_figure(sample, width=136) for sample in shown))


class Pictures(Sequence[Image.Image]):
    """A dataset's images, made when they are asked for, and then given to `edit`."""

    def __init__(self, data: Dataset, edit: Callable[[Image.Image], Image.Image] = lambda image: image) -> None:
        self._data, self._edit = data, edit

    def __len__(self) -> int:
        return len(self._data)

    @overload
    def __getitem__(self, index: int) -> Image.Image: ...

    @overload
    def __getitem__(self, index: slice) -> "Pictures": ...

    def __getitem__(self, index: int | slice) -> "Image.Image | Pictures":
        if isinstance(index, slice):
            return Pictures(self._data[index], self._edit)
        return self._edit(self._data[index].image)
