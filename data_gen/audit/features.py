"""Cheap features of a picture that could stand in for its label. The audit measures how well they do."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...errors import UsageError
from ..aspects.aspect import FEATURES as DIAGRAM_FEATURES
from ..dataset import DrawnSample, Sample

Features = NDArray[np.float64]  # (samples, columns). A row of NaN: the sample lacks a node that the feature needs

_SIDE = 64  # of the picture in which ink is measured, in pixels
_COLOR_STEPS = 4  # for each channel


def feature_tables(samples: Sequence[Sample], *, leave_out: Collection[str] = ()) -> dict[str, Features]:
    """Every feature that `samples` have, by name. Columns mean the same only within one call."""
    for name in leave_out:
        if name not in FEATURES:
            raise UsageError(f"the audit has no feature {name!r} (its features: {', '.join(FEATURES)})")
    drawn = [sample for sample in samples if isinstance(sample, DrawnSample)]
    if len(drawn) == len(samples):
        diagrams = _Diagrams(drawn)
        return {name: make(diagrams).astype(float) for name, make in _OF_DIAGRAMS.items() if name not in leave_out}
    rows = [_of_picture(sample) for sample in samples]
    return {name: np.array([row[name] for row in rows], dtype=float) for name in rows[0] if name not in leave_out}


class _Diagrams:
    """All the diagrams as arrays, padded to the largest, with the target nodes first."""

    def __init__(self, samples: Sequence[DrawnSample]) -> None:
        self.samples = samples
        self.targets = len(samples[0].target_nodes)
        self.sizes = np.array([len(sample.diagram.nodes) for sample in samples])
        self.arrows = np.zeros((len(samples), self.sizes.max(), self.sizes.max()))
        self.has_targets = np.zeros(len(samples), dtype=bool)
        for number, sample in enumerate(samples):
            found = [index for index in map(sample.diagram.find, sample.target_nodes) if index is not None]
            self.has_targets[number] = len(found) == self.targets
            order = found + [index for index in range(len(sample.diagram.nodes)) if index not in found]
            for edge in sample.diagram.edges:
                self.arrows[number, order.index(edge.source), order.index(edge.target)] = 1

    @cached_property
    def degrees(self) -> Features:
        """(samples, nodes, 2): in and out, and -1 for padding."""
        exists = np.arange(self.arrows.shape[1]) < self.sizes[:, None]
        return np.where(exists[..., None], np.stack([self.arrows.sum(axis=1), self.arrows.sum(axis=2)], axis=2), -1)

    def histogram(self, parts: str, field: str) -> Features:
        counts = [Counter(getattr(part, field) for part in getattr(s.diagram, parts)) for s in self.samples]
        values = sorted({value for count in counts for value in count})
        return np.array([[count.get(value, 0) for value in values] for count in counts], dtype=float)

    def around_targets(self, table: Features) -> Features:
        return np.where(self.has_targets[:, None], table, np.nan)


def _degrees(diagrams: _Diagrams, *, directed: bool) -> Features:
    degrees = diagrams.degrees if directed else diagrams.degrees.sum(axis=2, keepdims=True)
    own, others = np.split(degrees, [diagrams.targets], axis=1)
    return diagrams.around_targets(np.hstack([own.reshape(len(own), -1), _unordered(others)]))


def _unordered(degrees: Features) -> Features:
    """Each kind of degree sorted by itself, and then the nodes sorted whole, which keeps in and out paired."""
    order = np.lexsort(np.moveaxis(degrees, 2, 0), axis=1)
    paired = np.take_along_axis(degrees, order[..., None], axis=1)[..., :-1]  # the last kind comes out sorted
    return np.concatenate([np.sort(degrees, axis=1), paired], axis=2).reshape(len(degrees), -1)


def _other_edges(diagrams: _Diagrams) -> Features:
    kept = ~np.eye(diagrams.arrows.shape[1], dtype=bool)
    kept[: diagrams.targets, : diagrams.targets] = False
    return diagrams.around_targets(diagrams.arrows[:, kept])


def _graph_shape(diagrams: _Diagrams) -> Features:
    """Counts of walks, cycles and connections, none of which changes when the nodes are renumbered."""
    arrows = diagrams.arrows
    lines, nodes = arrows + arrows.mT, arrows.shape[1]
    columns = [(arrows @ arrows * arrows).sum(axis=(1, 2))]  # triangles that are no cycle
    for graph in (arrows, lines):
        walks = [np.linalg.matrix_power(graph, length) for length in range(2, nodes + 1)]
        columns += [walks[0].sum(axis=(1, 2)), *(np.trace(walk, axis1=1, axis2=2) for walk in walks[1:])]
        reaches = (graph + sum(walks) > 0) & ~np.eye(nodes, dtype=bool)
        columns += [reaches.sum(axis=(1, 2)), (reaches & reaches.mT).sum(axis=(1, 2))]
    columns += [*(diagrams.degrees == 0).sum(axis=1).T]  # sources and sinks
    return np.stack(columns, axis=1)


def _ink(images: Iterable[Image.Image]) -> Features:
    """The share of pixels that are not white, and the mean darkness of each channel."""
    rows = []
    for image in images:
        darkness = np.arange(256)[::-1] @ np.reshape(image.histogram(), (3, 256)).T / 255
        rows.append([sum(image.convert("L").histogram()[:-1]), *darkness])
    return np.array(rows, dtype=np.float64) / (_SIDE * _SIDE)


_OF_DIAGRAMS: dict[str, Callable[[_Diagrams], Features]] = {
    "node_colors": lambda diagrams: diagrams.histogram("nodes", "color"),
    "node_shapes": lambda diagrams: diagrams.histogram("nodes", "shape"),
    "edge_colors": lambda diagrams: diagrams.histogram("edges", "color"),
    "edge_styles": lambda diagrams: diagrams.histogram("edges", "style"),
    "node_count": lambda diagrams: diagrams.sizes[:, None],
    "letters": lambda diagrams: diagrams.histogram("nodes", "name"),
    "edge_count": lambda diagrams: diagrams.arrows.sum(axis=(1, 2))[:, None],
    "degrees": lambda diagrams: _degrees(diagrams, directed=True),
    "total_degrees": lambda diagrams: _degrees(diagrams, directed=False),
    "sorted_degrees": lambda diagrams: _unordered(diagrams.degrees),
    "other_edges": _other_edges,
    "graph_shape": _graph_shape,
    "ink": lambda diagrams: _ink(replace(sample, size=_SIDE).image for sample in diagrams.samples),
}

FEATURES = (*DIAGRAM_FEATURES, "colors", "image_shape", "box")  # users' images have ink and the last three


def _of_picture(sample: Sample) -> dict[str, Sequence[float]]:
    small = sample.image.resize((_SIDE, _SIDE), Image.Resampling.BOX)
    steps = np.asarray(small).reshape(-1, 3) // (256 // _COLOR_STEPS)
    colors = np.bincount(steps @ _COLOR_STEPS ** np.arange(3), minlength=_COLOR_STEPS**3)
    row: dict[str, Sequence[float]] = {"ink": _ink([small])[0], "colors": (colors / len(steps)).tolist()}
    if hasattr(sample, "original_size"):
        width, height = sample.original_size
        row["image_shape"] = np.log([width, height, width / height]).tolist()
    if hasattr(sample, "box"):
        left, top, right, bottom = sample.box or (-1, -1, -1, -1)
        row["box"] = [left, top, right, bottom, right - left, bottom - top]
    return row
