"""Headings and colour bars on a sheet."""

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.transforms import ScaledTranslation

from .panels import SMALL
from .sheet import LINE, TICK, Sheet, line_count, wrap


def heading(sheet: Sheet, text: str, left: float, width: float) -> float:
    """Write a bold title at the sheet's top, and return the inches that it takes."""
    figure, wrapped = sheet.figure, wrap(text, 0.87 * width, SMALL)  # bold is wider
    # From the top left corner, since the figure's height is set last.
    place = figure.transFigure + ScaledTranslation(left, -sheet.top, figure.dpi_scale_trans)
    figure.text(0, 1, wrapped, transform=place, va="top", size=SMALL, weight="bold", parse_math=False)
    return (LINE + 0.01) * line_count([wrapped]) + 0.02


def colour_bar(sheet: Sheet, scale: ScalarMappable, label: str, *, left: float, width: float) -> Axes:
    """A level bar from 0 to 100 at the sheet's top. With its labels it needs `AXIS_ROOM`."""
    axes = sheet.place(left, sheet.top, width, 0.09)
    sheet.figure.colorbar(scale, cax=axes, orientation="horizontal", ticks=range(0, 101, 25))
    axes.set_xlabel(label, size=TICK, labelpad=1)
    axes.tick_params(labelsize=TICK, length=2, pad=1)
    return axes
