"""Diagrams as plain, immutable data."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from .style import EDGE_STYLES, SHAPES

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True)
class Node:
    """A `shape` filled with `color`, on which the letter `name` is written.

    `x` and `y` give its centre, from 0 to 1, with `y` growing downwards.
    """

    name: str
    color: str
    shape: str
    x: float
    y: float

    def __post_init__(self) -> None:
        if self.shape not in SHAPES:
            raise ValueError(f"cannot draw a node of shape {self.shape!r}")


@dataclass(frozen=True)
class Edge:
    """An arrow with a `color` and a `style`. `source` and `target` are indexes into the diagram's nodes."""

    source: int
    target: int
    color: str
    style: str

    def __post_init__(self) -> None:
        if self.style not in EDGE_STYLES:
            raise ValueError(f"cannot draw an edge of style {self.style!r}")

    def joins(self, first: int, second: int) -> bool:
        """Whether this edge runs between the two nodes, either way."""
        return {self.source, self.target} == {first, second}


@dataclass(frozen=True)
class Diagram:
    """A directed graph of `nodes` and `edges`, without self-loops, and with at most one edge between two nodes."""

    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...] = ()

    def __post_init__(self) -> None:
        # Two arrows between one pair would be drawn on top of each other and hide part of the label.
        pairs = list(self.pairs)
        distinct = {frozenset(pair) for pair in pairs if pair[0] != pair[1]}
        if len(distinct) < len(pairs) or not all(0 <= end < len(self.nodes) for p in pairs for end in p):
            raise ValueError(f"edges must join distinct pairs of the {len(self.nodes)} nodes, got {pairs}")

    @property
    def pairs(self) -> tuple[tuple[int, int], ...]:
        """Each edge's (source, target)."""
        return tuple((edge.source, edge.target) for edge in self.edges)

    def edge_between(self, first: int, second: int) -> Edge | None:
        """The edge that runs between the two nodes, either way, or None."""
        return next((edge for edge in self.edges if edge.joins(first, second)), None)

    def to_networkx(self) -> "nx.DiGraph[int]":
        """The diagram as a graph on the nodes' indexes, with the fields of nodes and edges as attributes."""
        import networkx as nx  # slow to load, and most diagrams never need it

        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_nodes_from((index, vars(node)) for index, node in enumerate(self.nodes))
        graph.add_edges_from((edge.source, edge.target, vars(edge)) for edge in self.edges)
        return graph

    def find(self, name: str) -> int | None:
        """The index of the first node that reads `name`, or None."""
        return next((index for index, node in enumerate(self.nodes) if node.name == name), None)

    def with_nodes(self, field: str, values: list[str]) -> "Diagram":
        """A copy in which the nodes' `field` (name, color or shape) takes `values`, one per node."""
        changes = zip(self.nodes, values, strict=True)
        return replace(self, nodes=tuple(_changed(node, field, value) for node, value in changes))

    def with_edges(self, field: str, values: list[str]) -> "Diagram":
        """A copy in which the edges' `field` (color or style) takes `values`, one per edge."""
        changes = zip(self.edges, values, strict=True)
        return replace(self, edges=tuple(_changed(edge, field, value) for edge, value in changes))


Part = TypeVar("Part", Node, Edge)


def _changed(part: Part, field: str, value: Any) -> Part:
    return replace(part, **{field: value})
