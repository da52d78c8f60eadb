"""The matplotlib panels that figures are made of. Each draws on the axes that it is given."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke

from ...data_gen.style import NODE_REACH
from ..results.best_patch import nodes_at
from ..results.examples import Example, outline
from ..results.maps import LayerMap
from ..results.scores import Floats
from ..text import HEAT_SCALE, MARK_COLOR, NO_DATA_COLOR

SMALL = 8
GREY = "#555b63"
_HEAT = ListedColormap(HEAT_SCALE).with_extremes(bad=NO_DATA_COLOR)


def heat_scale() -> ScalarMappable:
    """The fixed 0–100% colour scale, for a colour bar."""
    return ScalarMappable(Normalize(0, 100), _HEAT)


def layer_ticks(layers: list[int]) -> list[int]:
    """At most seven round layer numbers, to label an axis."""
    step = next((step for step in (1, 2, 5, 10) if layers[-1] - layers[0] < 7 * step), 20)
    return [layer for layer in layers if layer % step == 0] or layers[:1]


def draw_patch_map(axes: Axes, grid: Floats, scene: Example | None, marks: list[tuple[int, int]]) -> None:
    """Draw a (row, col) grid of accuracies under the diagram's contours, and frame the marked cells."""
    square = (0, 1, 1, 0)
    axes.imshow(100 * grid, cmap=_HEAT, vmin=0, vmax=100, extent=square, interpolation="nearest")
    if scene:
        axes.imshow(np.asarray(outline(scene.picture()).convert("RGBA")), extent=square)
    rows, cols = grid.shape
    for row, col in marks:
        frame = Rectangle((col / cols, row / rows), 1 / cols, 1 / rows, fill=False, edgecolor=MARK_COLOR)
        frame.set(linewidth=1.2, path_effects=[withStroke(linewidth=2.2, foreground="white")], zorder=3)
        axes.add_patch(frame)
    # A frame hides the letter under it.
    for place in {p for cell in marks for p in nodes_at(cell, grid.shape, scene.places)} if scene else ():
        axes.text(
            place.x,
            place.y + (NODE_REACH + 0.03) * (-1 if place.y > NODE_REACH + 0.06 else 1),
            place.name or "",
            ha="center",
            va="center",
            color=MARK_COLOR,
            fontsize=SMALL + 1,
            weight="bold",
            parse_math=False,
            path_effects=[withStroke(linewidth=2, foreground="white")],
        )
    axes.set(xticks=[], yticks=[])


def draw_layer_map(axes: Axes, found: LayerMap) -> None:
    """Draw accuracy by token or region (down) and layer (across)."""
    axes.imshow(100 * found.accuracy, cmap=_HEAT, vmin=0, vmax=100, aspect="auto", interpolation="nearest")
    ticks = layer_ticks(found.layers)
    axes.set_xticks([found.layers.index(tick) for tick in ticks], map(str, ticks))
    axes.set_yticks(range(len(found.names)), [name.strip() for name in found.names], parse_math=False)
    axes.set_xlabel("Layer", fontsize=SMALL, labelpad=2)
    axes.tick_params(labelsize=SMALL - 1, length=2, pad=1)


def draw_absent(axes: Axes, text: str) -> None:
    """Say why there is nothing to draw."""
    axes.set_axis_off()
    axes.text(0.5, 0.5, text, ha="center", va="center", color=GREY, fontsize=SMALL, transform=axes.transAxes)
