"""Every graph with a given number of edges, and exact sampling from them without rejection."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations, product

import numpy as np

from .style import NODE_COUNT

Graph = tuple[tuple[int, int], ...]  # (source, target) pairs

A, B = 0, 1
PAIRS = tuple(combinations(range(NODE_COUNT), 2))
OTHER_PAIRS = tuple(pair for pair in PAIRS if pair != (A, B))


def random_graph(rng: np.random.Generator, edges: int, *, among: Graph = PAIRS) -> Graph:
    """Join `edges` of the node pairs `among`, chosen uniformly, each in a random direction."""
    chosen = (among[index] for index in rng.choice(len(among), edges, replace=False))
    return tuple((u, v) if rng.random() < 0.5 else (v, u) for u, v in chosen)


@cache
def all_graphs(edges: int) -> tuple[Graph, ...]:
    """All graphs with exactly `edges` edges: 8,064 with five and 13,440 with six."""
    both_ways = [(pair, pair[::-1]) for pair in PAIRS]
    return tuple(graph for pairs in combinations(both_ways, edges) for graph in product(*pairs))


class DegreeMatcher:
    """Samples graphs of several classes so that no node's in- or out-degree tells the classes apart.

    `classify` gives a graph's label, or None to leave the graph out.
    """

    def __init__(self, graphs: Sequence[Graph], classify: Callable[[Graph], str | None]) -> None:
        groups: dict[tuple[tuple[int, ...], ...], dict[str, list[Graph]]] = defaultdict(dict)
        for graph in graphs:
            if (label := classify(graph)) is not None:
                # The sorted sources and the sorted targets spell out every out- and in-degree.
                degrees = tuple(tuple(sorted(ends)) for ends in zip(*graph, strict=True))
                groups[degrees].setdefault(label, []).append(graph)
        labels = {label for group in groups.values() for label in group}
        self._groups = [group for group in groups.values() if len(group) == len(labels)]
        # Weighting a group by its rarest class keeps any one graph from being drawn too often.
        self._cumulative = np.cumsum([min(map(len, group.values())) for group in self._groups])

    def draw(self, label: str, rng: np.random.Generator, *, degrees_rng: np.random.Generator) -> Graph:
        """A graph of class `label`. Its degrees depend on `degrees_rng` alone."""
        ticket = degrees_rng.integers(self._cumulative[-1])
        graphs = self._groups[int(np.searchsorted(self._cumulative, ticket, side="right"))][label]
        return graphs[rng.integers(len(graphs))]
