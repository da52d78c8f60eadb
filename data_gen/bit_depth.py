"""Bringing images of more than 8 bits to 8, whatever part of their range they use."""

import re
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from ..errors import UsageError

# Cameras and scanners store 8, 10, 12 or 14 bits in 16, and the file does not say which.
_WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
_OVERSHOOT = 1.5  # resampling leaves floats above white
_GREY_AND_ALPHA = "LA;16B"


def eight_bit_grey(image: Image.Image, *, inverted: bool) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns 16-bit images white and leaves floats from 0 to 1 black.

    At these depths it also ignores a TIFF's note that 0 means white (`inverted`).
    """
    values = np.array(image, dtype=np.float32)
    blank = np.isnan(values) | (values == image.info.get("transparency", np.nan))
    top = float(values.max(where=np.isfinite(values), initial=0))
    if image.mode == "F":
        white = 1.0 if top <= 2 else _white(top, overshoot=_OVERSHOOT)
    else:
        white = 1.0 if top <= 1 else _white(top)
    values[blank] = 0
    grey = _scaled(values, white)
    if inverted:
        grey = 255 - grey
    grey[blank] = 255
    return Image.fromarray(grey)


def decode(file: IO[bytes]) -> Image.Image:
    """The first frame of an image file. Pillow alone keeps only the high byte of 16-bit colour, which can be empty.

    Raises:
        UsageError: With words that read on from the file's name, if the low byte is needed and out of reach.
    """
    image = _open(file)
    layouts = {_layout(tile) for tile in image.tile}
    image.load()
    if image.mode not in ("RGB", "RGBA") or not any(re.search(";16[BLN]$", layout) for layout in layouts):
        return image
    values = np.asarray(image).astype(np.uint16) << 8
    if values[..., :3].max() > _WHITES[-2]:
        return image
    values |= _low_bytes(file)
    parts = [part for part in np.split(values, [3], axis=2) if part.size]  # alpha may have a range of its own
    image.frombytes(np.dstack([_scaled(part, _white(float(part.max()))) for part in parts]).tobytes())
    return image


def _open(file: IO[bytes]) -> ImageFile.ImageFile:
    image = Image.open(file)
    if image.format == "PPM" and image.tile[0].codec_name == "ppm" and image.tile[0].args == ("RGB", _WHITES[-1]):
        image.tile = [image.tile[0]._replace(codec_name="raw", args="RGB;16B")]  # so that it is read as a PNG is
    return image


def _white(top: float, *, overshoot: float = 1) -> float:
    return next((white for white in _WHITES if top <= overshoot * white), top)


def _scaled(values: NDArray[np.float32] | NDArray[np.uint16], white: float) -> NDArray[np.uint8]:
    return np.round(values.clip(0, white).astype(np.float32) * (255 / white)).astype(np.uint8)


def _layout(tile: ImageFile._Tile) -> str:
    """Pillow's name for how a part of the file stores a pixel."""
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def _low_bytes(file: IO[bytes]) -> NDArray[np.uint8]:
    """Told the opposite byte order, Pillow keeps the other half of each value."""
    image = _open(file)
    if image.tile[0].codec_name == "libtiff" and image.getexif().get(ExifTags.Base.PlanarConfiguration) == 2:
        raise UsageError("keeps dim 16-bit colour in compressed planes, which cannot be read: save it as PNG")
    is_grey = _layout(image.tile[0]) == _GREY_AND_ALPHA
    tiles = []
    for tile in image.tile:
        layout = _layout(tile)
        # Grey with alpha has no opposite order, but its four bytes fit the four channels.
        layout = "RGBA" if is_grey else layout[:-1] + ("L" if layout.endswith("B") else "B")
        tiles.append(tile._replace(args=(layout, *tile.args[1:]) if isinstance(tile.args, tuple) else layout))
    image.tile = tiles
    return np.asarray(image)[..., [1, 1, 1, 3]] if is_grey else np.asarray(image)
