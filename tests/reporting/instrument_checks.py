"""Reading values back from drawn figures, and checking their text."""

from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import FillBetweenPolyCollection, LineCollection, QuadMesh
from matplotlib.transforms import Bbox

from diagram_probe.reporting.chapters.contents import instrument_chapters
from diagram_probe.reporting.results.groups import split_groups


def chapters(results):
    return instrument_chapters(results, split_groups(results))


def exhibits(results, prefix):
    return [e for chapter in chapters(results) for e in chapter.exhibits if e.name.startswith(prefix)]


def exhibit(results, prefix):
    [found] = exhibits(results, prefix)
    return found


def panels(figure, title):
    return [axes for axes in figure.axes if axes.get_title() == title]


def labelled(axes, label):
    [found] = [artist for artist in (*axes.lines, *axes.collections) if artist.get_label() == label]
    return found


def interval_of(axes, label):
    """The low and high ends at each of a series' points, from the bars or the band in its colour."""
    line, children = labelled(axes, label), axes.get_children()
    shape = children[children.index(line) - 1]
    if isinstance(shape, FillBetweenPolyCollection):
        x, y = shape.get_paths()[0].vertices.T
        return np.array([[y[x == at].min(), y[x == at].max()] for at in line.get_xdata()]).T
    assert isinstance(shape, LineCollection)
    ends = np.array(shape.get_segments())
    return ends[:, :, int(ends[0, 0, 0] == ends[0, 1, 0])].T


def row_levels(axes, label):
    """A dot plot's reference levels, from the top row down."""
    return [segment[0, 0] for segment in sorted(labelled(axes, label).get_segments(), key=lambda s: s[0, 1])]


def map_values(axes):
    return np.ma.hstack([mesh.get_array() for mesh in axes.collections if isinstance(mesh, QuadMesh)]).filled(np.nan)


def tick_names(axis):
    names = [label.get_text() for label in axis.get_ticklabels()]
    return [names[tick] for tick in np.argsort(axis.get_ticklocs())]


def table_row(table, **cells):
    [row] = [row for row in table.cells.to_dict("records") if cells.items() <= row.items()]
    return row


class _Recorder(RendererAgg):
    def __init__(self, figure):
        super().__init__(*figure.bbox.size.astype(int), figure.dpi)
        self.drawn = []

    def draw_text(self, gc, x, y, s, prop, angle, ismath=False, mtext=None):
        assert not ismath, f"drawn as mathtext: {s}"
        width, height, descent = self.get_text_width_height_descent(s, prop, False)
        y = self.height - y
        upright = (x, y - descent, width, height)
        self.drawn.append((s, Bbox.from_bounds(*((x + descent - height, y, height, width) if angle else upright))))


def legible_text(figure):
    """Every drawn line of text, after checking that none is mathtext, leaves the figure or covers another."""
    figure.draw(renderer := _Recorder(figure))
    drawn = [(text, box) for text, box in renderer.drawn if text.strip()]
    for text, box in drawn:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), f"outside the figure: {text}"
    ends = np.array([box.extents for _, box in drawn])
    for first, second in combinations(range(len(drawn)), 2):
        a, b = ends[first], ends[second]
        apart = a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
        assert apart, f"{drawn[first][0]!r} covers {drawn[second][0]!r}"
    return [text for text, _ in drawn]
