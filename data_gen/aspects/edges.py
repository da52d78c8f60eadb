"""Aspects of nodes A and B together."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from ..diagram import Diagram
from ..style import EDGE_STYLES
from .aspect import Aspect
from .graphs import A, B, all_graphs
from .matching import Matcher
from .scene import Scene, shuffled


class _PairAspect(Aspect):
    target_nodes: tuple[str, ...] = ("A", "B")

    def label_of(self, diagram: Diagram) -> str | None:
        targets = self.find_targets(diagram)
        return self._label_between(diagram, *targets) if targets else None

    @abstractmethod
    def _label_between(self, diagram: Diagram, a: int, b: int) -> str | None: ...

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.edges >= self.stimulus.max_edges:
            self._refuse(f"needs diagrams in which two nodes are not joined, which {self._size} never leave")

    @property
    def _size(self) -> str:
        return f"{self.stimulus.nodes} nodes with diagram.edges={self.edges}"


class _EdgeProperty(_PairAspect):
    """A question that presumes an edge between A and B, so that it has no answer without one."""

    target_edge = True

    def sample_absent(self, label: str, scene: Scene) -> Diagram:
        if scene.index % 2 == 0:
            return super().sample_absent(label, scene)
        # Moving the letters, not the edge, leaves everything else just as in a labelled diagram.
        diagram = self.sample(label, scene)
        unjoined = [pair for pair in scene.pairs if diagram.edge_between(*pair) is None]
        moved = dict(zip(shuffled(scene.rng, unjoined)[0], shuffled(scene.rng, self.target_nodes), strict=True))
        others = iter(node.name for node in diagram.nodes if node.name not in self.target_nodes)
        return diagram.with_nodes("name", [moved.get(i) or next(others) for i in range(len(diagram.nodes))])

    def _with_edge_ab(self, scene: Scene) -> tuple[Diagram, int]:
        """A diagram of which one edge joins A and B, and that edge's index."""
        ab = scene.random_graph(1, among=((A, B),))
        diagram = scene.connect(ab + scene.random_graph(self.edges - 1, among=scene.pairs[1:]))
        return diagram, next(index for index, edge in enumerate(diagram.edges) if edge.joins(A, B))


class EdgeColor(_EdgeProperty):
    """The colour of AB, which no other edge shares."""

    @property
    def drawable(self) -> tuple[str, ...]:
        return tuple(self.colors)

    def sample(self, label: str, scene: Scene) -> Diagram:
        diagram, ab = self._with_edge_ab(scene)
        colors = scene.values_around(label, at=ab, count=self.edges, labels=self.labels, among=self.colors)
        return diagram.with_edges("color", colors)

    def _label_between(self, diagram: Diagram, a: int, b: int) -> str | None:
        edge = diagram.edge_between(a, b)
        return edge.color if edge else None

    def _check_settings(self) -> None:
        super()._check_settings()
        if len(self.colors) < self.edges and not self.stimulus.independent:
            self._refuse(f"needs a colour for each of {self.edges} edges, but render.palette has {len(self.colors)}")


class EdgeStyle(_EdgeProperty):
    """Whether AB is solid or dashed. Some but not all of the edges are dashed, as many whatever the label."""

    drawable = EDGE_STYLES

    def sample(self, label: str, scene: Scene) -> Diagram:
        dashed = int(scene.shared_rng.integers(1, self.edges))
        diagram, ab = self._with_edge_ab(scene)
        if self.stimulus.independent:
            styles = [edge.style for at, edge in enumerate(diagram.edges) if at != ab]
        else:
            styles = ["dashed"] * dashed + ["solid"] * (self.edges - dashed)
            styles.remove(label)
            styles = shuffled(scene.rng, styles)
        styles.insert(ab, label)
        return diagram.with_edges("style", styles)

    def _label_between(self, diagram: Diagram, a: int, b: int) -> str | None:
        edge = diagram.edge_between(a, b)
        return edge.style if edge else None

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.edges < len(EDGE_STYLES):
            self._refuse(f"needs an edge of each style, got diagram.edges={self.edges}")


class EdgeDirection(_EdgeProperty):
    """Whether AB runs from A to B (forward) or from B to A. The other edges do not depend on it."""

    drawable = ("forward", "backward")
    link_labels = (None, "forward", "backward")

    def sample(self, label: str, scene: Scene) -> Diagram:
        ab = (A, B) if label == "forward" else (B, A)
        return scene.connect([ab, *scene.random_graph(self.edges - 1, among=scene.pairs[1:])])

    def _label_between(self, diagram: Diagram, a: int, b: int) -> str | None:
        edge = diagram.edge_between(a, b)
        return None if edge is None else "forward" if edge.source == a else "backward"


class EdgeExistence(_PairAspect):
    """Whether an edge joins A and B, either way. The other edges do not depend on it."""

    target_edge = True
    drawable = ("exist", "not exist")
    link_labels = ("not exist", "exist", "exist")
    _edges_vary = True

    def sample(self, label: str, scene: Scene) -> Diagram:
        # With a fixed number of edges in all, the number of other edges would be the label. With a narrow range of
        # other edges, the total would be, and so would the ink.
        spread = max(min(self.edges - 2, len(scene.pairs) - 1 - self.edges), 0)
        count = scene.rng.integers(self.edges - 1 - spread, self.edges + 1 + spread)
        others = scene.random_graph(int(count), among=scene.pairs[1:])
        ab = scene.random_graph(1, among=((A, B),)) if label == "exist" else ()
        return scene.connect(others + ab)

    def _label_between(self, diagram: Diagram, a: int, b: int) -> str | None:
        return "exist" if diagram.edge_between(a, b) else "not exist"


class MultiHopPath(_PairAspect):
    """Whether arrows lead from A to B. If an edge joins them, the question is not about several hops: ⊥.

    A graph of one class is one of the other class with its letters moved, in such a way that every letter keeps its
    degrees. So an answer that ignores the letters, or that goes by degrees, scores chance.
    """

    drawable = ("exist", "not exist")
    extra_edges = 1
    defined_by = ("other_edges",)

    @cached_property
    def _matcher(self) -> Matcher:
        graphs = all_graphs(self.stimulus.nodes, self.edges)
        graphs = graphs.select(~graphs.joins(A, B))
        if self.stimulus.independent:
            matcher = Matcher(graphs, graphs.reaches(A, B), np.zeros_like(graphs.codes))
        elif matcher := Matcher(graphs, graphs.reaches(A, B), graphs.degrees()):
            graphs = matcher.graphs  # far fewer, and finding shapes is slow
            matcher = Matcher(graphs, graphs.reaches(A, B), graphs.degrees() << 20 | graphs.shapes())
        if not matcher:
            self._refuse(f"cannot match its classes on {self._size}, so a shortcut would give the label away")
        return matcher

    def sample(self, label: str, scene: Scene) -> Diagram:
        return scene.connect(self._matcher.draw(label == "exist", scene.rng, group_rng=scene.shared_rng))

    def _label_between(self, diagram: Diagram, a: int, b: int) -> str | None:
        if diagram.edge_between(a, b):
            return None
        reached = {a}
        while new := {target for source, target in diagram.pairs if source in reached} - reached:
            reached |= new
        return "exist" if b in reached else "not exist"
