"""Sampling two classes of graph so that a property of theirs cannot tell them apart."""

import numpy as np
from numpy.typing import NDArray

from .graphs import Graph, GraphTable


class Matcher:
    """Groups graphs by `keys`, keeps the groups that hold both classes, and draws each class equally from them.

    `classes` is False or True for each graph.

    Attributes:
        graphs: The graphs that can be drawn.
    """

    def __init__(self, graphs: GraphTable, classes: NDArray[np.bool_], keys: NDArray[np.int64]) -> None:
        _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
        cells = 2 * first.argsort().argsort()[groups] + classes  # groups in their order of appearance
        sizes = np.bincount(cells, minlength=2 * len(first)).reshape(-1, 2)
        matched = sizes.min(axis=1) > 0
        kept = np.flatnonzero(matched[cells // 2])
        self.graphs = graphs.select(kept[cells[kept].argsort(kind="stable")])
        self._sizes = sizes[matched].ravel()
        self._starts = self._sizes.cumsum() - self._sizes
        # Weighting a group by its rarer class keeps any one graph from being drawn too often.
        self._cumulative = sizes[matched].min(axis=1).cumsum()

    def __bool__(self) -> bool:
        """Whether any group holds both classes."""
        return len(self.graphs) > 0

    def draw(self, which: bool, rng: np.random.Generator, *, group_rng: np.random.Generator) -> Graph:
        """A graph of class `which`. Its group depends on `group_rng` alone."""
        ticket = group_rng.integers(self._cumulative[-1])
        cell = 2 * int(np.searchsorted(self._cumulative, ticket, side="right")) + which
        return self.graphs[self._starts[cell] + rng.integers(self._sizes[cell])]
