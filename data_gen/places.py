"""Named places of a diagram, as flat boolean masks over a grid of patches in raster order."""

from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from .dataset import DrawnSample, Sample
from .diagram import Diagram, Node
from .drawing.arrowheads import head_size
from .drawing.shapes import outline_distance
from .regions import REGIONS, PatchGrid
from .style import DASH, GAP, NODE_REACH

Mask = NDArray[np.bool_]

_NEAREST_OUTLINE = outline_distance("square", 1 + 0j)  # no shape lets an arrow's tip come closer to its centre


def probe_places(sample: DrawnSample, rows: int, cols: int) -> dict[str, list[Mask]]:
    """For each place that the question points at, the masks whose mean states a probe reads side by side.

    One target gives "node"; two give "edge middle", "edge ends" and "both nodes", in the targets' order; more give
    "all targets". The masks depend on positions alone, never on the label or on which edges exist. A mask is empty
    only if it needs a letter that the diagram lacks, as a ⊥ diagram may.
    """
    targets = _Targets(sample, rows, cols)
    nodes = [targets.none if node is None else targets.grid.centred_in_disc(node).ravel() for node in targets.nodes]
    if len(nodes) == 2:
        return {"edge middle": [targets.middle()], "edge ends": targets.ends(), "both nodes": nodes}
    return {"node" if len(nodes) == 1 else "all targets": nodes} if nodes else {}


def target_region(sample: Sample, rows: int, cols: int) -> Mask:
    """Every patch that touches the target."""
    return np.isin(sample.regions(rows, cols).ravel(), [REGIONS.index("target_node"), REGIONS.index("target_edge")])


def node_masks(diagram: Diagram, rows: int, cols: int) -> Mask:
    """(nodes, patches): the patches centred on each node, or else the nearest one."""
    grid = PatchGrid(rows, cols)
    return np.array([grid.centred_in_disc(node) for node in diagram.nodes], dtype=bool).reshape(-1, rows * cols)


def links(diagram: Diagram) -> NDArray[np.int8]:
    """(nodes, nodes): 0 if unjoined, 1 if the row's node points at the column's, and 2 for the other way."""
    table = np.zeros((len(diagram.nodes), len(diagram.nodes)), dtype=np.int8)
    for source, target in diagram.pairs:
        table[source, target], table[target, source] = 1, 2
    return table


def image_regions(sample: Sample, rows: int, cols: int, *, twin: Sample | None = None) -> dict[str, Mask]:
    """The regions to patch or to hide, under the same names for all samples of an aspect.

    With a target edge: "node A", "node B", "edge", "arrowhead", "other nodes", "other edges" and "background".
    With target nodes alone: one for each, "other nodes", "edges" and "background". With neither: "nodes", "edges"
    and "background". A user's image has "target" and "background".

    They divide the grid as `sample.regions` does. "arrowhead" lies over both ends of the edge, and so overlaps it
    and its nodes. A part that a coarse grid leaves no patch of its own shares the nearest ones.

    Args:
        twin: Its edges count as drawn too, so that an edge that has moved is not in the background.
    """
    found = sample.regions(rows, cols).ravel()
    own = {name: found == index for index, name in enumerate(REGIONS)}
    if not isinstance(sample, DrawnSample):
        return {"target": ~own["background"], "background": own["background"]}

    targets, diagram = _Targets(sample, rows, cols), sample.diagram
    regions = {}
    for letter, node in zip(sample.target_nodes, targets.nodes, strict=True):
        disc = targets.none if node is None else targets.grid.touching_disc(node).ravel()
        regions[f"node {letter}"] = disc & own["target_node"]
    if sample.target_edge:
        regions["edge"] = _or_else(own["target_edge"], targets.middle())
        regions["arrowhead"] = np.logical_or(*targets.ends())

    others = tuple(node for node in diagram.nodes if node.name not in sample.target_nodes)
    centres = np.logical_or.reduce(node_masks(Diagram(others), rows, cols))
    regions["other nodes" if sample.target_nodes else "nodes"] = _or_else(own["other_nodes"], centres)

    edges = own["other_edges"]
    if twin is not None:
        edges = edges | (twin.regions(rows, cols).ravel() == REGIONS.index("other_edges"))
    regions["other edges" if sample.target_edge else "edges"] = _or_else(edges, targets.other_middles())
    return regions | {"background": own["background"] & ~edges}


class _Targets:
    """A sample's target nodes on a grid, and stretches of the corridor between two of them."""

    def __init__(self, sample: DrawnSample, rows: int, cols: int) -> None:
        self.grid = PatchGrid(rows, cols)
        self._sample = sample
        self._indexes = [index for index in map(sample.diagram.find, sample.target_nodes) if index is not None]
        by_letter = {sample.diagram.nodes[index].name: sample.diagram.nodes[index] for index in self._indexes}
        self.nodes: list[Node | None] = [by_letter.get(letter) for letter in sample.target_nodes]

    @property
    def none(self) -> Mask:
        return np.zeros(self.grid.x.size * self.grid.y.size, dtype=bool)

    def middle(self) -> Mask:
        return self._middle(*self._indexes) if len(self._indexes) == 2 else self.none

    def other_middles(self) -> Mask:
        target = set(self._indexes) if self._sample.target_edge else set()
        middles = [self._middle(*pair) for pair in self._sample.diagram.pairs if set(pair) != target]
        return reduce(np.logical_or, middles, self.none)

    def ends(self) -> list[Mask]:
        """Wherever an arrowhead could be at each target, whatever that node's shape."""
        if len(self._indexes) != 2:
            return [self.none, self.none]
        first, second = self._indexes
        length, _ = head_size(self._sample.diagram, first, second, self._sample.stimulus)
        reach = _NEAREST_OUTLINE, NODE_REACH + length
        return [self._stretch(first, second, *reach), self._stretch(second, first, *reach)]

    def _middle(self, first: int, second: int) -> Mask:
        """Long enough for a dash and a gap."""
        length = abs(self._centre(second) - self._centre(first))
        return self._stretch(first, second, (length - DASH - GAP) / 2, (length + DASH + GAP) / 2)

    def _stretch(self, first: int, second: int, near: float, far: float) -> Mask:
        """The corridor from the node `first` towards `second`, between two distances from the former's centre."""
        origin, span = self._centre(first), self._centre(second) - self._centre(first)
        points = (origin + span / abs(span) * distance for distance in (near, far))
        start, stop = (replace(self._sample.diagram.nodes[first], x=point.real, y=point.imag) for point in points)
        _, width = head_size(self._sample.diagram, first, second, self._sample.stimulus)
        return self.grid.touching_corridor(start, stop, width).ravel()

    def _centre(self, index: int) -> complex:
        node = self._sample.diagram.nodes[index]
        return complex(node.x, node.y)


def _or_else(mask: Mask, fallback: Mask) -> Mask:
    return mask if mask.any() else fallback
