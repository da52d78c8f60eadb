"""Reading a palette's entries as named colours."""

import math
import re
from collections.abc import Sequence
from itertools import combinations

from PIL import ImageColor

from ..errors import UsageError
from .style import COLORS, RGB

# In RGB units. Below this, two fills, or an edge and the white page, pass for the same colour.
_MIN_DIFFERENCE = 32


def read_palette(entries: Sequence[str]) -> dict[str, RGB]:
    """Each entry's name and colour. An entry is a built-in name, a CSS name or `name:#rrggbb`."""
    colors = [_read(entry) for entry in entries]
    for name, rgb in colors:
        if math.dist(rgb, (255, 255, 255)) < _MIN_DIFFERENCE:
            raise UsageError(f"render.palette: an edge in {name!r} would not show on the white page")
    for (name, rgb), (other, other_rgb) in combinations(colors, 2):
        if name.casefold() == other.casefold():
            raise UsageError(f"render.palette names {other!r} twice")
        if math.dist(rgb, other_rgb) < _MIN_DIFFERENCE:
            raise UsageError(f"render.palette: {name!r} and {other!r} are too alike to tell apart")
    return dict(colors)


def _read(entry: object) -> tuple[str, RGB]:
    if isinstance(entry, str):
        if entry in COLORS:
            return entry, COLORS[entry]
        own = re.fullmatch(r"(\w[\w -]*?) *: *(#[0-9a-fA-F]{6})", entry)
        if own or entry in ImageColor.colormap:
            name, code = own.groups() if own else (entry, entry)
            red, green, blue, *_ = ImageColor.getrgb(code)
            return name, (red, green, blue)
    raise UsageError(f"render.palette takes lower-case CSS colour names and name:#rrggbb, got {entry!r}")
