"""Letters as outlines. Cairo's own text depends on the machine's fonts; outlines do not."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cairo
from fontTools.pens.cairoPen import CairoPen
from fontTools.ttLib import TTFont

from ..style import LETTER_HEIGHT


def trace_letter(context: "cairo.Context[cairo.ImageSurface]", letter: str, x: float, y: float) -> None:
    """Add the outline of `letter`, centred on (x, y), to the context's path."""
    path, middle = _outline(letter)
    cap_height = _font()["glyf"]["H"].yMax
    context.save()
    context.translate(x, y)
    context.scale(LETTER_HEIGHT / cap_height, -LETTER_HEIGHT / cap_height)  # a font's y grows upwards
    context.translate(-middle, -cap_height / 2)
    context.append_path(path)
    context.restore()


@cache
def _outline(letter: str) -> tuple[cairo.Path, float]:
    """A letter's path in font units, and the x of its middle."""
    glyph = _font().getBestCmap().get(ord(letter)) if len(letter) == 1 else None
    if glyph is None:
        raise ValueError(f"a node's name must be one character of DejaVu Sans, got {letter!r}")
    context = cairo.Context(cairo.ImageSurface(cairo.FORMAT_A8, 1, 1))
    glyphs = _font().getGlyphSet()
    glyphs[glyph].draw(CairoPen(glyphs, context))
    left, _, right, _ = context.path_extents()
    return context.copy_path(), (left + right) / 2


@cache
def _font() -> Any:
    # matplotlib ships the font; finding its folder avoids its slow import.
    spec = find_spec("matplotlib")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("drawing needs the DejaVu font that comes with matplotlib")
    return TTFont(Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans-Bold.ttf")
