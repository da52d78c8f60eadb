"""Whether two images show the same picture: one was re-encoded or resized, and nothing was drawn differently."""

from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageFilter

Size = tuple[int, int]

_THUMBNAIL = 32
_MAX_SIDE = 1024  # of the comparison. No model sees more
_SAME_SHAPE = 0.01  # the share by which two aspect ratios may differ, beyond rounding

# The most that a copy differs by, from 0 to 255, in brightness and in the two channels of colour, which JPEG treats
# more roughly. A slight blur evens out compression noise and keeps an arrowhead. A wide one finds a change of shade.
_DETAIL_BLUR, _DETAIL_LIMITS = 1.5, (24, 44, 44)
_SHADE_BLUR, _SHADE_LIMITS = 5.0, (12, 14, 14)
_STRICTEST = 0.34  # of those limits


def thumbnail(image: Image.Image) -> bytes:
    """A summary of an RGB image, of one length for all, in which copies are close byte for byte.

    It is empty for a tiny image, which holds too little to tell a copy from another picture.
    """
    if max(image.size) < _THUMBNAIL:
        return b""
    small = image.resize((_THUMBNAIL, _THUMBNAIL), Image.Resampling.BILINEAR).convert("YCbCr")
    brightness, *colors = small.split()
    return brightness.tobytes() + b"".join(channel.reduce(2).tobytes() for channel in colors)


def max_thumbnail_gap(size: Size) -> float:
    """The most by which a byte of the thumbnail of a copy of this size differs from its original's."""
    return 8 + 3600 / min(size)  # the fewer the pixels, the less noise averages out


def have_one_shape(first: Size, second: Size) -> bool:
    """Whether one size is the other, scaled and rounded to whole pixels."""
    (width, height), large = sorted((first, second), key=sum)
    return abs(width / height * large[1] / large[0] - 1) <= 1 / width + 1 / height + _SAME_SHAPE


def are_copies(first: Image.Image, second: Image.Image) -> bool:
    """Whether two RGB images of one shape differ nowhere by more than re-encoding or resizing explains."""
    width, height = min(first.size, second.size, key=sum)
    scale = min(1, _MAX_SIDE / max(width, height))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    one, other = (image.resize(size, Image.Resampling.LANCZOS) for image in (first, second))
    boldness = max(contrast(one), contrast(other))
    one, other = one.convert("YCbCr"), other.convert("YCbCr")
    # A faint drawing has faint edits, and two images that agree exactly along most lines have no noise to allow for.
    strictness = _STRICTEST if _share_most_lines(one, other) else max(boldness, _STRICTEST)
    halved = Image.merge("RGB", ImageChops.subtract(one, other, scale=2, offset=128).split())  # YCbCr has no blur
    for blur, limits in ((_DETAIL_BLUR, _DETAIL_LIMITS), (_SHADE_BLUR, _SHADE_LIMITS)):
        extremes = np.array(halved.filter(ImageFilter.GaussianBlur(blur)).getextrema())
        if (2 * np.abs(extremes - 128).max(axis=1) > strictness * np.array(limits)).any():
            return False
    return True


def is_made_from(copy: Image.Image, original: Image.Image, jpeg_options: dict[str, Any] | None) -> bool:
    """Whether a rough copy is exactly what its original turns into, since it can differ by more than an edit does.

    That is by nearest-neighbour scaling, and then by saving with the copy's options if it is a JPEG file.
    """
    remade = original.resize(copy.size, Image.Resampling.NEAREST)
    if jpeg_options:
        remade.save(file := BytesIO(), "JPEG", **jpeg_options)
        remade = Image.open(file)
    return remade.tobytes() == copy.tobytes()


def contrast(image: Image.Image) -> float:
    """The widest range of values in a channel of an RGB image, from 0 to 1."""
    return float(np.ptp(np.array(image.getextrema()), axis=1).max() / 255)


def _share_most_lines(first: Image.Image, second: Image.Image) -> bool:
    """Whether the images are exactly equal at most places where the first one's brightness changes."""
    one, other = np.asarray(first.getchannel(0)), np.asarray(second.getchannel(0))
    lines, equal = one[:, 1:] != one[:, :-1], one == other
    return bool(np.count_nonzero(lines & equal[:, 1:] & equal[:, :-1]) > np.count_nonzero(lines) / 2)
