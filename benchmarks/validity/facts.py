"""All that is true of some diagrams, as arrays from which states can be planted."""

from collections.abc import Sequence
from functools import cached_property
from string import ascii_uppercase

import numpy as np

from diagram_probe.data_gen import Dataset, Question
from diagram_probe.data_gen.audit.features import FEATURES, feature_tables
from diagram_probe.data_gen.style import COLORS, EDGE_STYLES, NODE_REACH, SHAPES

SIDE = 8
"""Of the grid of patches."""
EDGE_REACH = 0.06

_CENTRES = ((np.arange(SIDE) + 0.5)[None] + 1j * (np.arange(SIDE) + 0.5)[:, None]).ravel() / SIDE


def _one_hot(values: Sequence[Sequence[str]], kinds: Sequence[str]) -> np.ndarray:
    return np.asarray(np.array(values)[..., None] == np.array(kinds), np.float32)


class Facts:
    """Node 0 is A and node 1 is B. A fact is (images, ...), (images, nodes, ...) or (images, from, to, ...)."""

    def __init__(self, aspect: Question, data: Dataset) -> None:
        self._data, diagrams = data, [sample.diagram for sample in data if sample.diagram]
        self.label = _one_hot([[str(sample.label)] for sample in data], aspect.labels)[:, 0]
        self.places = np.array([[complex(node.x, node.y) for node in diagram.nodes] for diagram in diagrams])
        self.letters, self.colors, self.shapes = (
            _one_hot([[getattr(node, field) for node in diagram.nodes] for diagram in diagrams], list(kinds))
            for field, kinds in (("name", ascii_uppercase), ("color", COLORS), ("shape", SHAPES))
        )
        count = self.places.shape[1]
        self.edge_colors = np.zeros((len(data), count, count, len(COLORS)), np.float32)
        self.edge_styles = np.zeros((len(data), count, count, len(EDGE_STYLES)), np.float32)
        for image, diagram in enumerate(diagrams):
            for edge in diagram.edges:
                self.edge_colors[image, edge.source, edge.target, list(COLORS).index(edge.color)] = 1
                self.edge_styles[image, edge.source, edge.target, EDGE_STYLES.index(edge.style)] = 1
        self.arrows = self.edge_styles.sum(3)

    def __len__(self) -> int:
        return len(self.label)

    def shortcut(self, name: str) -> np.ndarray:
        """One of the audit's features."""
        return feature_tables(self._data, leave_out=set(FEATURES) - {name})[name]

    def touches(self, *nodes: int) -> np.ndarray:
        """For each edge, whether all these nodes are among its ends."""
        ends = np.eye(self.arrows.shape[1], dtype=np.float32)[list(nodes)]
        return np.asarray((self.arrows * (ends[:, :, None] + ends[:, None]).prod(0))[..., None])

    @cached_property
    def _node_cover(self) -> np.ndarray:
        return np.asarray(np.abs(_CENTRES[:, None] - self.places[:, None]) < NODE_REACH, np.float32)

    @cached_property
    def _edge_cover(self) -> np.ndarray:
        image, source, target = np.nonzero(self.arrows)
        start, span = (
            self.places[image, source, None],
            (self.places[image, target] - self.places[image, source])[:, None],
        )
        along = np.clip(((_CENTRES - start) / span).real, 0, 1)
        cover = np.zeros((*self.arrows.shape, SIDE**2), np.float32)
        cover[image, source, target] = np.abs(_CENTRES - start - along * span) < EDGE_REACH
        return np.asarray(cover.reshape(len(self), -1, SIDE**2).mT * (1 - self._node_cover.max(2, keepdims=True)))

    def at_nodes(self, *facts: np.ndarray) -> np.ndarray:
        """Each node's facts on the patches that show it."""
        return np.asarray(self._node_cover @ np.concatenate(facts, 2, dtype=np.float32))

    def at_edges(self, *facts: np.ndarray) -> np.ndarray:
        """Each edge's facts on the patches that show it, outside the nodes."""
        joined = np.concatenate(facts, 3, dtype=np.float32)
        return np.asarray(self._edge_cover @ joined.reshape(len(self), -1, joined.shape[3]))

    def everywhere(self, fact: np.ndarray) -> np.ndarray:
        return np.broadcast_to(fact[:, None], (len(self), SIDE**2, fact.shape[1]))

    def in_background(self, fact: np.ndarray) -> np.ndarray:
        return np.asarray(self.everywhere(fact) * (1 - self._node_cover.max(2, keepdims=True)))
