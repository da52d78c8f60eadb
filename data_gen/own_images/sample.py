"""A user's image as a sample."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..dataset import Sample
from ..images import fitted_frame, letterbox
from ..regions import REGIONS
from .files import PictureFile

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1, with y downwards."""


@dataclass(frozen=True, kw_only=True)
class PictureSample(Sample):
    """One row of a manifest, letterboxed to `size` × `size` pixels.

    Attributes:
        path: The image's path as typed in the manifest, or within the folder that was given.
        row: The row's number as a spreadsheet shows it, or 0 in a folder with no metadata file.
        file: The original on disk.
        pixel_box: The target, in pixels of the upright original.
        picture: A hash that it shares with its re-encoded and resized copies.
        unit: A number that it shares with all that a chain of groups and copies links it to.
    """

    label: str
    path: str
    row: int
    size: int
    file: PictureFile
    picture: str
    unit: int
    pixel_box: Box | None = None
    layout: None = None
    diagram: None = None

    @property
    def image(self) -> Image.Image:
        return letterbox(self.file.read(), (self.size, self.size))

    @property
    def digest(self) -> str:
        """A hash of the original's decoded pixels."""
        return self.file.digest

    @property
    def original_size(self) -> tuple[int, int]:
        """The width and height of the upright original."""
        return self.file.size

    @property
    def box(self) -> Box | None:
        """The target as fractions of `image`, if the manifest gives one."""
        if self.pixel_box is None:
            return None
        left, top, width, height = fitted_frame(self.original_size, (self.size, self.size))
        x0, x1 = ((left + x * width / self.original_size[0]) / self.size for x in self.pixel_box[::2])
        y0, y1 = ((top + y * height / self.original_size[1]) / self.size for y in self.pixel_box[1::2])
        return x0, y0, x1, y1

    def regions(self, rows: int, cols: int) -> NDArray[np.uint8]:
        """`target_node` for the patches that the box overlaps, and `background` for the rest."""
        if rows < 1 or cols < 1:
            raise ValueError(f"a grid needs at least one row and one column, got {rows} × {cols}")
        regions = np.full((rows, cols), REGIONS.index("background"), dtype=np.uint8)
        if box := self.box:
            regions[_overlapped(*box[1::2], rows), _overlapped(*box[::2], cols)] = REGIONS.index("target_node")
        return regions


def _overlapped(start: float, stop: float, patches: int) -> slice:
    # Rounding keeps a box that ends on a patch's border out of the next patch.
    first = min(math.floor(round(start * patches, 9)), patches - 1)
    return slice(first, max(math.ceil(round(stop * patches, 9)), first + 1))
