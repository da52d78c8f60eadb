"""Aspects of node A alone."""

from functools import cached_property
from typing import ClassVar

from .aspect import Aspect
from .diagram import Diagram
from .graphs import A, Graph, all_graphs, random_graph
from .scene import Scene, distinct_values
from .style import COLORS, NODE_COUNT, SHAPES


class _NodeLook(Aspect):
    target_nodes = ("A",)
    field: ClassVar[str]
    drawable: ClassVar[tuple[str, ...]]

    def sample(self, label: str, scene: Scene) -> Diagram:
        values = distinct_values(scene.rng, label, at=A, count=NODE_COUNT, labels=self.labels, among=self.drawable)
        return scene.connect(random_graph(scene.rng, 5)).with_nodes(self.field, values)


class NodeColor(_NodeLook):
    """The colour of A, which no other node shares."""

    field = "color"
    drawable = tuple(COLORS)


class NodeShape(_NodeLook):
    """The shape of A, in a diagram that has each shape once."""

    field = "shape"
    drawable = tuple(SHAPES)


class _Degree(Aspect):
    target_nodes = ("A",)
    drawable = tuple(str(degree) for degree in range(NODE_COUNT))
    defined_by = ("degrees", "other_edges")
    end: ClassVar[int]  # which end of a (source, target) pair counts

    @cached_property
    def _graphs(self) -> dict[str, list[Graph]]:
        by_degree: dict[str, list[Graph]] = {}
        for graph in all_graphs(6):
            by_degree.setdefault(str(sum(pair[self.end] == A for pair in graph)), []).append(graph)
        return by_degree

    def sample(self, label: str, scene: Scene) -> Diagram:
        graphs = self._graphs[label]
        return scene.connect(graphs[scene.rng.integers(len(graphs))])


class InDegree(_Degree):
    """How many of six edges point at A."""

    end = 1


class OutDegree(_Degree):
    """How many of six edges leave A."""

    end = 0
