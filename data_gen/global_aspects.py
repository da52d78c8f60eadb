"""Aspects of the diagram as a whole."""

from .aspect import Aspect
from .diagram import Diagram
from .graphs import PAIRS, A, random_graph
from .scene import Scene, random_letters, shuffled
from .style import NODE_COUNT


class NodeCount(Aspect):
    """How many of the five nodes read A. In a ⊥ diagram none does."""

    drawable = tuple(str(count) for count in range(1, NODE_COUNT + 1))

    def sample(self, label: str, scene: Scene) -> Diagram:
        if scene.training:
            names = random_letters(scene.rng, keep=())[:NODE_COUNT]
        else:
            names = [scene.spare if node.name == "A" else node.name for node in scene.nodes]
        order = shuffled(scene.rng, range(NODE_COUNT))
        if scene.pins_a:
            order.sort(key=lambda index: index != A)
        for index in order[: int(label)]:
            names[index] = "A"
        return scene.connect(random_graph(scene.rng, 5)).with_nodes("name", names)

    def sample_absent(self, label: str, scene: Scene) -> Diagram:
        return self.sample("0", scene)


class EdgeCount(Aspect):
    """How many edges there are. A ⊥ diagram has none."""

    drawable = tuple(str(count) for count in range(1, len(PAIRS) + 1))
    defined_by = (
        *("edge_count", "edge_colors", "edge_styles", "other_edges", "graph_shape"),
        *("degrees", "total_degrees", "sorted_degrees"),
    )

    def sample(self, label: str, scene: Scene) -> Diagram:
        return scene.connect(random_graph(scene.rng, int(label)))
