"""Aspects of nodes A and B together."""

from functools import cached_property
from itertools import combinations

from .aspect import Aspect
from .diagram import Diagram
from .graphs import OTHER_PAIRS, A, B, DegreeMatcher, Graph, all_graphs, random_graph
from .scene import Scene, distinct_values, shuffled
from .style import COLORS, EDGE_STYLES


class _EdgeProperty(Aspect):
    """A question that presumes an edge between A and B, so that it has no answer without one."""

    target_nodes = ("A", "B")
    target_edge = True

    def sample_absent(self, label: str, scene: Scene) -> Diagram:
        if scene.index % 2 == 0:
            return super().sample_absent(label, scene)
        # Moving the letters, not the edge, leaves everything else just as in a labelled diagram.
        diagram = self.sample(label, scene)
        pairs = combinations(range(len(diagram.nodes)), 2)
        unjoined = [pair for pair in pairs if not any(edge.joins(*pair) for edge in diagram.edges)]
        moved = dict(zip(shuffled(scene.rng, unjoined)[0], shuffled(scene.rng, "AB"), strict=True))
        others = iter(node.name for node in diagram.nodes if node.name not in self.target_nodes)
        return diagram.with_nodes("name", [moved.get(i) or next(others) for i in range(len(diagram.nodes))])


class EdgeColor(_EdgeProperty):
    """The colour of AB, which no other edge shares."""

    drawable = tuple(COLORS)

    def sample(self, label: str, scene: Scene) -> Diagram:
        diagram, ab = _with_edge_ab(scene)
        colors = distinct_values(scene.rng, label, at=ab, count=5, labels=self.labels, among=COLORS)
        return diagram.with_edges("color", colors)


class EdgeStyle(_EdgeProperty):
    """Whether AB is solid or dashed. One to four of the five edges are dashed, whatever the label."""

    drawable = EDGE_STYLES

    def sample(self, label: str, scene: Scene) -> Diagram:
        dashed = int(scene.shared_rng.integers(1, 5))
        diagram, ab = _with_edge_ab(scene)
        styles = ["dashed"] * dashed + ["solid"] * (5 - dashed)
        styles.remove(label)
        styles = shuffled(scene.rng, styles)
        styles.insert(ab, label)
        return diagram.with_edges("style", styles)


class EdgeDirection(_EdgeProperty):
    """Whether AB runs from A to B (forward) or from B to A.

    Matching the degrees makes the other edges give the label away, and leaving the other edges free makes
    the degrees do so. Training does the first and testing the second, so neither shortcut carries over.
    """

    drawable = ("forward", "backward")
    link_labels = (None, "forward", "backward")

    @cached_property
    def _matcher(self) -> DegreeMatcher:
        return DegreeMatcher(all_graphs(5), _direction)

    def sample(self, label: str, scene: Scene) -> Diagram:
        if scene.training:
            return scene.connect(self._matcher.draw(label, scene.rng, degrees_rng=scene.shared_rng))
        ab = (A, B) if label == "forward" else (B, A)
        return scene.connect([ab, *random_graph(scene.rng, 4, among=OTHER_PAIRS)])


class EdgeExistence(Aspect):
    """Whether an edge joins A and B, either way. Training and testing differ as for `EdgeDirection`."""

    target_nodes = ("A", "B")
    target_edge = True
    drawable = ("exist", "not exist")
    link_labels = ("not exist", "exist", "exist")

    @cached_property
    def _matcher(self) -> DegreeMatcher:
        return DegreeMatcher(all_graphs(5), lambda graph: "exist" if _direction(graph) else "not exist")

    def sample(self, label: str, scene: Scene) -> Diagram:
        if scene.training:
            return scene.connect(self._matcher.draw(label, scene.rng, degrees_rng=scene.shared_rng))
        # With five edges in all, as in training, the number of other edges would be the label.
        others = random_graph(scene.rng, int(scene.rng.integers(4, 6)), among=OTHER_PAIRS)
        ab = random_graph(scene.rng, 1, among=((A, B),)) if label == "exist" else ()
        return scene.connect(others + ab)


class MultiHopPath(Aspect):
    """Whether arrows lead from A to B, which are never joined directly. Degrees match across classes."""

    target_nodes = ("A", "B")
    drawable = ("exist", "not exist")
    defined_by = ("other_edges",)

    @cached_property
    def _matcher(self) -> DegreeMatcher:
        return DegreeMatcher(all_graphs(6), _path)

    def sample(self, label: str, scene: Scene) -> Diagram:
        return scene.connect(self._matcher.draw(label, scene.rng, degrees_rng=scene.shared_rng))


def _with_edge_ab(scene: Scene) -> tuple[Diagram, int]:
    """A diagram with five edges of which one joins A and B, and that edge's index."""
    graph = random_graph(scene.rng, 1, among=((A, B),)) + random_graph(scene.rng, 4, among=OTHER_PAIRS)
    diagram = scene.connect(graph)
    return diagram, next(index for index, edge in enumerate(diagram.edges) if edge.joins(A, B))


def _direction(graph: Graph) -> str | None:
    return "forward" if (A, B) in graph else "backward" if (B, A) in graph else None


def _path(graph: Graph) -> str | None:
    if _direction(graph):
        return None
    reached = {A}
    while new := {target for source, target in graph if source in reached} - reached:
        reached |= new
    return "exist" if B in reached else "not exist"
