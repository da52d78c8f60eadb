"""Diagrams as plain, immutable data."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

from .style import COLORS, EDGE_STYLES, SHAPES


@dataclass(frozen=True)
class Node:
    """A lettered shape. `x` and `y` give its centre, from 0 to 1, with `y` growing downwards."""

    name: str
    color: str
    shape: str
    x: float
    y: float

    def __post_init__(self) -> None:
        if self.color not in COLORS or self.shape not in SHAPES:
            raise ValueError(f"cannot draw a node of colour {self.color!r} and shape {self.shape!r}")


@dataclass(frozen=True)
class Edge:
    """An arrow. `source` and `target` are indexes into the diagram's nodes."""

    source: int
    target: int
    color: str
    style: str

    def __post_init__(self) -> None:
        if self.color not in COLORS or self.style not in EDGE_STYLES:
            raise ValueError(f"cannot draw an edge of colour {self.color!r} and style {self.style!r}")

    def joins(self, first: int, second: int) -> bool:
        """Whether this edge runs between the two nodes, either way."""
        return {self.source, self.target} == {first, second}


@dataclass(frozen=True)
class Diagram:
    """A directed graph without self-loops, and with at most one edge between two nodes."""

    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...] = ()

    def __post_init__(self) -> None:
        # Two arrows between one pair would be drawn on top of each other and hide part of the label.
        pairs = [(edge.source, edge.target) for edge in self.edges]
        distinct = {frozenset(pair) for pair in pairs if pair[0] != pair[1]}
        if len(distinct) < len(pairs) or not all(0 <= end < len(self.nodes) for p in pairs for end in p):
            raise ValueError(f"edges must join distinct pairs of the {len(self.nodes)} nodes, got {pairs}")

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
