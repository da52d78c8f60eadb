"""Which part of a diagram each patch of an image grid shows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .diagram import Diagram, Node
from .drawing.arrowheads import head_size
from .stimulus import DEFAULT_STIMULUS, Stimulus
from .style import NODE_REACH

REGIONS = ("target_node", "other_nodes", "target_edge", "other_edges", "background")
"""The parts of a diagram, in the order that `Sample.regions` numbers them."""
_TARGET_NODE, _OTHER_NODES, _TARGET_EDGE, _OTHER_EDGES, _BACKGROUND = range(len(REGIONS))


def region_map(
    diagram: Diagram,
    rows: int,
    cols: int,
    *,
    target_nodes: Sequence[str],
    target_edge: bool,
    stimulus: Stimulus = DEFAULT_STIMULUS,
) -> NDArray[np.uint8]:
    """Each patch's index into `REGIONS`, as a (rows, cols) array.

    Every node counts as the same disc and every edge as a corridor, and the targets are painted
    last. So the target regions depend on the targets' positions alone, and cannot leak a label.
    """
    grid = PatchGrid(rows, cols)
    regions = np.full((rows, cols), _BACKGROUND, dtype=np.uint8)
    targets = {index: node for index, node in enumerate(diagram.nodes) if node.name in target_nodes}

    def corridor(first: int, second: int) -> NDArray[np.bool_]:
        _, width = head_size(diagram, first, second, stimulus)
        return grid.touching_corridor(diagram.nodes[first], diagram.nodes[second], width)

    for pair in diagram.pairs:
        regions[corridor(*pair)] = _OTHER_EDGES
    for node in diagram.nodes:
        if node.name not in target_nodes:
            regions[grid.touching_disc(node)] = _OTHER_NODES
    for node in targets.values():
        regions[grid.touching_disc(node)] = _TARGET_NODE
    if target_edge and len(targets) == 2:
        regions[corridor(*targets)] = _TARGET_EDGE
        # On a coarse grid either could swallow the other, so a shared patch goes by its centre.
        for node in targets.values():
            regions[grid.centred_in_disc(node)] = _TARGET_NODE
    return regions


class PatchGrid:
    def __init__(self, rows: int, cols: int) -> None:
        if rows < 1 or cols < 1:
            raise ValueError(f"a grid needs at least one row and one column, got {rows} × {cols}")
        self.half_width, self.half_height = 0.5 / cols, 0.5 / rows
        self.x = (np.arange(cols)[None, :] + 0.5) / cols
        self.y = (np.arange(rows)[:, None] + 0.5) / rows

    def centred_in_disc(self, node: Node, radius: float = NODE_REACH) -> NDArray[np.bool_]:
        distance: NDArray[np.float64] = np.hypot(self.x - node.x, self.y - node.y)
        return distance <= max(radius, float(distance.min()))  # never empty, however coarse the grid

    def touching_disc(self, node: Node) -> NDArray[np.bool_]:
        dx = np.maximum(np.abs(self.x - node.x) - self.half_width, 0)
        dy = np.maximum(np.abs(self.y - node.y) - self.half_height, 0)
        distance: NDArray[np.float64] = np.hypot(dx, dy)
        return distance <= NODE_REACH

    def touching_corridor(self, first: Node, second: Node, width: float) -> NDArray[np.bool_]:
        """The patches that meet a rectangle from centre to centre."""
        span = complex(second.x - first.x, second.y - first.y)
        along = span / abs(span)
        dx, dy = self.x - (first.x + second.x) / 2, self.y - (first.y + second.y) / 2
        half_sides = (span / 2, 1j * along * width / 2, self.half_width, 1j * self.half_height)
        touching = np.ones((self.y.size, self.x.size), dtype=np.bool_)
        # Two rectangles overlap unless one of their four axes separates them.
        for axis in (1 + 0j, 1j, along, 1j * along):
            reach = sum(abs((side * axis.conjugate()).real) for side in half_sides)
            touching &= np.abs(dx * axis.real + dy * axis.imag) <= reach
        return touching
