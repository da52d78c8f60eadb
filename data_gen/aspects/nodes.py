"""Aspects of node A alone."""

from functools import cached_property
from typing import ClassVar

from ..diagram import Diagram
from .aspect import Aspect
from .graphs import A, GraphTable, all_graphs
from .scene import Scene


class _NodeLook(Aspect):
    target_nodes: tuple[str, ...] = ("A",)
    field: ClassVar[str]

    def label_of(self, diagram: Diagram) -> str | None:
        targets = self.find_targets(diagram)
        return str(getattr(diagram.nodes[targets[0]], self.field)) if targets else None

    def sample(self, label: str, scene: Scene) -> Diagram:
        among = self.drawable or ()
        values = scene.values_around(label, at=A, count=len(scene.nodes), labels=self.labels, among=among)
        return scene.connect(scene.random_graph(self.edges)).with_nodes(self.field, values)


class NodeColor(_NodeLook):
    """The colour of A, which no other node shares."""

    field = "color"

    @property
    def drawable(self) -> tuple[str, ...]:
        return tuple(self.colors)


class NodeShape(_NodeLook):
    """The shape of A, in a diagram that has each shape once."""

    field = "shape"

    @property
    def drawable(self) -> tuple[str, ...]:
        return self.stimulus.shapes


class _Degree(Aspect):
    target_nodes: tuple[str, ...] = ("A",)
    extra_edges = 1
    defined_by = ("degrees", "other_edges")
    end: ClassVar[int]  # which end of a (source, target) pair counts

    @property
    def drawable(self) -> tuple[str, ...]:
        return tuple(str(degree) for degree in range(min(self.stimulus.nodes - 1, self.edges) + 1))

    @cached_property
    def _graphs(self) -> dict[str, GraphTable]:
        graphs = all_graphs(self.stimulus.nodes, self.edges)
        degrees = graphs.degree(A, end=self.end)
        return {label: graphs.select(degrees == int(label)) for label in self.drawable}

    def label_of(self, diagram: Diagram) -> str | None:
        targets = self.find_targets(diagram)
        return str(sum(pair[self.end] == targets[0] for pair in diagram.pairs)) if targets else None

    def sample(self, label: str, scene: Scene) -> Diagram:
        graphs = self._graphs[label]
        return scene.connect(graphs[int(scene.rng.integers(len(graphs)))])


class InDegree(_Degree):
    """How many edges point at A."""

    end = 1


class OutDegree(_Degree):
    """How many edges leave A."""

    end = 0
