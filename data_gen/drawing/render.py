"""Drawing a diagram with cairo."""

import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import cairo
from PIL import Image

from .. import style
from ..diagram import Diagram, Edge, Node
from ..stimulus import DEFAULT_STIMULUS, Stimulus
from ..style import RGB
from .arrowheads import head_size
from .glyphs import trace_letter
from .shapes import corners, outline_distance

Context: TypeAlias = "cairo.Context[cairo.ImageSurface]"

_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)
_BYTE_ORDER = "BGRX" if sys.byteorder == "little" else "XRGB"


def render(diagram: Diagram, size: int, stimulus: Stimulus = DEFAULT_STIMULUS) -> Image.Image:
    """The diagram on white, as an RGB image of `size` × `size` pixels."""
    surface = cairo.ImageSurface(cairo.FORMAT_RGB24, size, size)
    context = cairo.Context(surface)
    _set_color(context, _WHITE)
    context.paint()
    context.scale(size, size)

    arrows = [_arrow(diagram, edge, stimulus) for edge in diagram.edges]
    for arrow in arrows:
        _draw_shaft(context, arrow, stimulus.line_width)
    for arrow in arrows:  # after all the shafts, so that none runs over a head
        _draw_head(context, arrow)
    for node in diagram.nodes:
        _draw_node(context, node, stimulus.colors[node.color])

    surface.flush()
    return Image.frombytes("RGB", (size, size), surface.get_data(), "raw", _BYTE_ORDER, surface.get_stride())


@dataclass(frozen=True, kw_only=True)
class _Arrow:
    tail: complex  # where it leaves its source's outline
    tip: complex  # where it meets its target's
    along: complex  # its unit direction
    head_length: float
    head_width: float
    color: RGB
    dashed: bool


def _arrow(diagram: Diagram, edge: Edge, stimulus: Stimulus) -> _Arrow:
    source, target = diagram.nodes[edge.source], diagram.nodes[edge.target]
    start, end = complex(source.x, source.y), complex(target.x, target.y)
    along = (end - start) / abs(end - start)
    head_length, head_width = head_size(diagram, edge.source, edge.target, stimulus)
    return _Arrow(
        tail=start + along * outline_distance(source.shape, along),
        tip=end - along * outline_distance(target.shape, -along),
        along=along,
        head_length=head_length,
        head_width=head_width,
        color=stimulus.colors[edge.color],
        dashed=edge.style == "dashed",
    )


def _draw_shaft(context: Context, arrow: _Arrow, width: float) -> None:
    # Both ends are tucked under what is drawn later, so that no white seam shows.
    tail_tuck, head_tuck = width / 2, style.LINE_WIDTH / 2
    _trace(context, [arrow.tail - arrow.along * tail_tuck, arrow.tip - arrow.along * (arrow.head_length - head_tuck)])
    _set_color(context, arrow.color)
    context.set_line_width(width)
    context.set_dash([style.DASH, style.GAP] if arrow.dashed else [])
    context.stroke()
    context.set_dash([])


def _draw_head(context: Context, arrow: _Arrow) -> None:
    base, across = arrow.tip - arrow.along * arrow.head_length, 1j * arrow.along * arrow.head_width / 2
    _trace(context, [arrow.tip, base + across, base - across])
    _set_color(context, arrow.color)
    context.fill()


def _draw_node(context: Context, node: Node, fill: RGB) -> None:
    if points := corners(node.shape):
        _trace(context, (complex(node.x, node.y) + point for point in points))
    else:
        context.arc(node.x, node.y, style.NODE_RADIUS, 0, 2 * math.pi)
    context.close_path()
    _set_color(context, fill)
    context.fill_preserve()
    _set_color(context, _BLACK)
    context.set_line_width(style.OUTLINE_WIDTH)
    context.stroke()

    trace_letter(context, node.name, node.x, node.y)
    _set_color(context, _letter_color(fill))
    context.fill()


def _letter_color(fill: RGB) -> RGB:
    """Black or white, whichever has the higher contrast ratio against `fill`."""
    red, green, blue = ((channel / 255) ** 2.2 for channel in fill)
    luminance = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    return _BLACK if (luminance + 0.05) / 0.05 > 1.05 / (luminance + 0.05) else _WHITE


def _trace(context: Context, points: Iterable[complex]) -> None:
    for point in points:
        context.line_to(point.real, point.imag)  # on an empty path this only moves


def _set_color(context: Context, color: RGB) -> None:
    context.set_source_rgb(color[0] / 255, color[1] / 255, color[2] / 255)
