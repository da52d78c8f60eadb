"""Lines of small pictures with captions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..text import printable
from .panels import GREY
from .sheet import LINE, MARGIN, TICK, WIDTH, Sheet, line_count, wrap

ACROSS = 8
"""Pictures in a line."""
TILE = 256  # pixels: enough for print


@dataclass(frozen=True)
class Strip:
    title: str
    tiles: list[tuple[str, Image.Image]]
    """Pictures with their captions."""


def draw_strips(strips: Sequence[Strip], length: int) -> Sheet:
    """Strips of `length` pictures, as many to a line as fit."""
    sheet, columns, between = Sheet(), ACROSS // length, 0.12
    width = (WIDTH - 2 * MARGIN - between * (columns - 1)) / columns
    pitch = width / length
    for start in range(0, len(strips), columns):
        line = strips[start : start + columns]
        captions = [[wrap(caption, pitch - 0.03, TICK - 1) for caption, _ in strip.tiles] for strip in line]
        below = 0.11 * max(map(line_count, captions)) + 0.06
        titles = [wrap(strip.title, width) for strip in line]
        sheet.top += LINE * line_count(titles) + 0.03
        for number, strip in enumerate(line):
            axes = sheet.place(MARGIN + number * (width + between), sheet.top, width, pitch)
            axes.text(0.02, -0.02, titles[number], size=TICK, va="bottom", parse_math=False)
            for x, ((_, tile), caption) in enumerate(zip(strip.tiles, captions[number], strict=True)):
                axes.imshow(np.asarray(tile), extent=(x + 0.02, x + 0.98, 0.98, 0.02), aspect="auto")
                axes.plot(
                    *(np.array([[2, 98, 98, 2, 2], [2, 2, 98, 98, 2]]) / 100 + [[x], [0]]), color="#c4c8cd", lw=0.4
                )
                axes.text(x + 0.5, 1.01, caption, size=TICK - 1, color=GREY, ha="center", va="top", parse_math=False)
            axes.set(xlim=(0, length), ylim=(1, 0))
            axes.set_axis_off()
        sheet.top += pitch + below
    return sheet


def shorten(text: object, length: int = 26) -> str:
    line = printable(text)
    return line if len(line) <= length else f"{line[: length - 1]}…"
