"""Turning a plot into the bytes of a file. The same results always give the same bytes."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from .exhibits import Plot

PRINT_DPI, SCREEN_DPI = 300, 180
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


def print_files(plot: Plot) -> dict[str, bytes]:
    """A plot by suffix, as PDF and PNG. Its title and caption are in their metadata."""
    with house_style():
        figure = plot.draw()
        pdf = _save(figure, "pdf", PRINT_DPI, Title=plot.title, Subject=plot.caption, CreationDate=None)
        return {"pdf": pdf, "png": _save(figure, "png", PRINT_DPI, Title=plot.title, Description=plot.caption)}


def screen_svg(plot: Plot) -> tuple[str, tuple[float, float]]:
    """A plot as SVG, and its size in inches."""
    with house_style():
        figure = plot.draw()
        svg = _save(figure, "svg", SCREEN_DPI, Date=None, Creator=None, Format=None, Type=None).decode()
    width, height = figure.get_size_inches()
    # XML forbids control characters, and the rest of the white space is indentation.
    return re.sub(r"[\x00-\x1f] *", " ", svg), (width, height)


def _save(figure: Figure, kind: str, dpi: int, **metadata: str | None) -> bytes:
    figure.savefig(file := io.BytesIO(), format=kind, dpi=dpi, metadata=metadata)
    return file.getvalue()
