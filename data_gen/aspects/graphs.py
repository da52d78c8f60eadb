"""Graphs as pairs of node indexes: drawing one at random, and tables of them all."""

from functools import cache, lru_cache
from itertools import combinations, permutations

import numpy as np
from numpy.typing import NDArray

Graph = tuple[tuple[int, int], ...]  # (source, target) pairs

A, B = 0, 1  # the nodes that read the two target letters


@cache
def node_pairs(nodes: int) -> Graph:
    """Every pair of nodes. The first is (A, B)."""
    return tuple(combinations(range(nodes), 2))


def random_graph(rng: np.random.Generator, edges: int, *, among: Graph) -> Graph:
    """Join `edges` of the node pairs `among`, chosen uniformly, each in a random direction."""
    chosen = (among[index] for index in rng.choice(len(among), edges, replace=False))
    return tuple((u, v) if rng.random() < 0.5 else (v, u) for u, v in chosen)


class GraphTable:
    """Graphs on the same nodes, one integer each, since six nodes have up to three million with one edge count."""

    def __init__(self, nodes: int, codes: NDArray[np.int64]) -> None:
        self.nodes = nodes
        self.codes = codes

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: int) -> Graph:
        code = int(self.codes[index])
        arrows = (arrow for pair in node_pairs(self.nodes) for arrow in (pair, pair[::-1]))
        return tuple(arrow for arrow in arrows if code & _bit(self.nodes, *arrow))

    def select(self, which: NDArray[np.bool_] | NDArray[np.intp]) -> "GraphTable":
        """The graphs at a mask or at indexes."""
        return GraphTable(self.nodes, self.codes[which])

    def has(self, source: int, target: int) -> NDArray[np.bool_]:
        """For each graph, whether it has this arrow."""
        return (self.codes & _bit(self.nodes, source, target)).astype(np.bool_)

    def joins(self, first: int, second: int) -> NDArray[np.bool_]:
        """For each graph, whether an arrow runs between the two nodes, either way."""
        return self.has(first, second) | self.has(second, first)

    def degree(self, node: int, *, end: int) -> NDArray[np.uint8]:
        """For each graph, how many arrows have `node` as their source (`end` 0) or target (`end` 1)."""
        arrows = ((other, node) if end else (node, other) for other in range(self.nodes))
        degrees: NDArray[np.uint8] = np.bitwise_count(self.codes & sum(_bit(self.nodes, *arrow) for arrow in arrows))
        return degrees

    def degrees(self) -> NDArray[np.int64]:
        """For each graph, one number that spells out every node's in- and out-degree."""
        key = np.zeros_like(self.codes)
        for node in range(self.nodes):
            key = key << 6 | self.degree(node, end=0) << 3 | self.degree(node, end=1)
        return key

    def reaches(self, source: int, target: int) -> NDArray[np.bool_]:
        """For each graph, whether arrows lead from `source` to `target`."""
        successors = [(self.codes >> node * self.nodes).astype(np.uint8) for node in range(self.nodes)]
        reached = np.full(len(self), 1 << source, dtype=np.uint8)  # a bit for each node; higher bits mean nothing
        for _ in range(self.nodes - 1):
            for node in range(self.nodes):
                reached |= successors[node] * (reached >> node & 1)
        return (reached >> target & 1).astype(np.bool_)

    def shapes(self) -> NDArray[np.intp]:
        """For each graph, a small number that it shares with just those that differ in how their nodes are numbered."""
        orders = np.array(list(permutations(range(self.nodes))))
        # What each bit is worth under each renumbering. Floats multiply faster, and are exact at this size.
        worth = 2.0 ** (orders[:, :, None] * self.nodes + orders[:, None, :]).reshape(len(orders), -1).T
        chunks = np.array_split(self.codes, len(self) // 256 + 1)
        lowest = [((chunk[:, None] >> np.arange(len(worth)) & 1) @ worth).min(axis=1) for chunk in chunks]
        return np.unique(np.concatenate(lowest), return_inverse=True)[1]


@lru_cache(maxsize=2)
def all_graphs(nodes: int, edges: int) -> GraphTable:
    """All graphs with exactly `edges` edges: on five nodes, 8,064 with five and 13,440 with six."""
    both_ways = np.array([[_bit(nodes, u, v), _bit(nodes, v, u)] for u, v in node_pairs(nodes)], dtype=np.int64)
    chosen = np.array(list(combinations(range(len(both_ways)), edges)))
    codes = np.zeros((len(chosen), 1), dtype=np.int64)
    for pair in chosen.T:
        codes = (codes[:, :, None] | both_ways[pair][:, None, :]).reshape(len(chosen), -1)
    return GraphTable(nodes, codes.ravel())


def _bit(nodes: int, source: int, target: int) -> int:
    return 1 << source * nodes + target
