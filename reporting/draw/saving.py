"""Turning a plot into the bytes of a file. The same results always give the same bytes."""

import base64
import gc
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from PIL import Image

from ..exhibits import Plot

PRINT_DPI, SUMMARY_DPI, SCREEN_DPI = 300, 220, 180
_FLAT = 0.25  # bytes of PNG per pixel
_STYLE: dict[Any, Any] = {
    "pdf.fonttype": 42,  # TrueType: publishers refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "diagram-probe",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],  # Verdana is as wide, and is on the machines that lack DejaVu
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "hatch.linewidth": 0.5,
    "text.parse_math": False,
    "image.composite_image": False,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Matplotlib's defaults whatever the user's matplotlibrc says, and no text is taken for maths."""
    with matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # once for each letter of a label
        yield


@contextmanager
def _collecting_afterwards() -> Iterator[None]:
    """A figure is a mass of cycles. Collected while it lives, they grow old, and set off passes over the whole heap."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def summary_png(figure: Figure) -> bytes:
    """A figure as a PNG for a screen."""
    with house_style():
        return _save(figure, "png", SUMMARY_DPI)


@_collecting_afterwards()
def print_files(plot: Plot) -> dict[str, bytes]:
    """A plot by suffix, as PDF and PNG. Its title and caption are in their metadata."""
    with house_style():
        figure = plot.draw()
        pdf = _save(figure, "pdf", PRINT_DPI, Title=plot.title, Subject=plot.caption, CreationDate=None)
        return {"pdf": pdf, "png": _save(figure, "png", PRINT_DPI, Title=plot.title, Description=plot.caption)}


@_collecting_afterwards()
def screen_svg(plot: Plot) -> tuple[str, tuple[float, float]]:
    """A plot as SVG, and its size in inches."""
    with house_style():
        figure = plot.draw()
        svg = _save(figure, "svg", SCREEN_DPI, Date=None, Creator=None, Format=None, Type=None).decode()
    width, height = figure.get_size_inches()
    svg = re.sub(r'(?<=<image xlink:href="data:)image/png;base64,([^"]+)', _smaller_picture, svg[svg.index("<svg") :])
    # XML forbids control characters, and the spaces after a line break are indentation.
    return re.sub(r"[\x00-\x1f] *", " ", svg), (width, height)


def _smaller_picture(found: re.Match[str]) -> str:
    """Flat cells stay exact as PNG. Diagrams and photographs take a third of the room as WebP."""
    image = Image.open(io.BytesIO(png := base64.b64decode(found[1])))
    if len(png) < _FLAT * image.width * image.height:
        return found[0]
    image.save(file := io.BytesIO(), "WEBP", quality=80, method=1)
    return f"image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"


def _save(figure: Figure, kind: str, dpi: int, **metadata: str | None) -> bytes:
    figure.savefig(file := io.BytesIO(), format=kind, dpi=dpi, metadata=metadata)
    return file.getvalue()
