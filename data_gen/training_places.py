"""What a located probe is told about a training image: where its target is, and which patches to learn from."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .dataset import DrawnSample, Sample
from .diagram import Node
from .places import Mask, image_regions, target_region
from .regions import REGIONS, PatchGrid
from .style import LETTER_HEIGHT, NODE_REACH

# How much likelier than a blank patch one is to be drawn. In the first layers, only a letter's own patches show it.
PART_INTEREST, LETTER_INTEREST = 8, 40


def target_places(sample: Sample, rows: int, cols: int) -> list[Mask]:
    """The target's edge if it is one, its nodes, and their letters. For a user's image, its box."""
    if not isinstance(sample, DrawnSample):
        return [target_region(sample, rows, cols)]
    targets = [node for node in sample.diagram.nodes if node.name in sample.target_nodes]
    places = [_within(radius, targets, rows, cols) for radius in (NODE_REACH, LETTER_HEIGHT / 2)]
    return [image_regions(sample, rows, cols)["edge"], *places] if sample.target_edge else places


def interest(sample: Sample, rows: int, cols: int) -> NDArray[np.int64]:
    """For each patch. In a diagram it is the same whichever nodes are named, so it gives no target away."""
    if not isinstance(sample, DrawnSample):
        return 1 + PART_INTEREST * target_region(sample, rows, cols)
    nodes = list(sample.diagram.nodes)
    parts = _within(NODE_REACH, nodes, rows, cols)
    if sample.target_edge:
        parts |= replace(sample, target_nodes=()).regions(rows, cols).ravel() == REGIONS.index("other_edges")
    return np.asarray(1 + PART_INTEREST * parts + LETTER_INTEREST * _within(LETTER_HEIGHT / 2, nodes, rows, cols))


def sides(sample: Sample, rows: int, cols: int) -> NDArray[np.intp]:
    """For each patch, which of the target nodes is nearest."""
    grid = PatchGrid(rows, cols)
    targets = (
        [node for node in sample.diagram.nodes if node.name in sample.target_nodes]
        if isinstance(sample, DrawnSample)
        else []
    )
    distances = [
        np.hypot(grid.x - node.x, grid.y - node.y).ravel() for node in sorted(targets, key=lambda node: node.name)
    ]
    return np.asarray(np.argmin(distances or np.zeros((1, rows * cols)), axis=0))


def _within(radius: float, nodes: list[Node], rows: int, cols: int) -> Mask:
    grid, found = PatchGrid(rows, cols), np.zeros((rows, cols), bool)
    for node in nodes:
        found |= grid.centred_in_disc(node, radius)
    return found.ravel()
