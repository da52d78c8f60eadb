"""Raw pixels in the shape of a layer's states, as a baseline for probes."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from jaxtyping import Float
from PIL import Image
from torch import Tensor

from ..adapter import Grid
from .extractor import Allocate

MAX_CELL_SIDE = 16  # about one vision patch. An image token's larger cell is averaged down to it.


def pixel_states(
    images: Sequence[Image.Image], grid: Grid, allocate: Allocate, advance: Callable[[int], None]
) -> Float[Tensor, "images cells values"]:
    """Each cell's RGB values, in raster order. bfloat16 holds 0 to 255 exactly."""
    side = min(images[0].width // grid.cols, MAX_CELL_SIDE)
    states = allocate((len(images), grid.size, side * side * 3), torch.bfloat16)
    for index, image in enumerate(images):
        pixels = np.array(image.resize((grid.cols * side, grid.rows * side), Image.Resampling.BOX))
        cells = pixels.reshape(grid.rows, side, grid.cols, side * 3).swapaxes(1, 2)
        states[index] = torch.from_numpy(cells.reshape(grid.size, -1))
        advance(1)
    return states
