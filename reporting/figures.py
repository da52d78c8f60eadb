"""The summary figure."""

from matplotlib.figure import Figure

from .chapters import all_chapters
from .exhibits import Plot
from .groups import split_groups
from .rendering import house_style
from .results import Results
from .sheet import Sheet


def summary_figure(results: Results) -> Figure:
    """Return the report's first figure: the main picture or, if nothing was probed, that of the answers or audit."""
    exhibits = (exhibit for chapter in all_chapters(results, split_groups(results)) for exhibit in chapter.exhibits)
    plot = next((exhibit for exhibit in exhibits if isinstance(exhibit, Plot)), None)
    with house_style():
        return plot.draw() if plot else Sheet().finish(["No results to draw."])
