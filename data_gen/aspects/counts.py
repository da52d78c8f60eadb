"""Aspects of the diagram as a whole."""

from collections.abc import Sequence

from ..diagram import Diagram
from .aspect import Aspect
from .scene import Scene, random_letters


class NodeCount(Aspect):
    """How many of the nodes read A. In a ⊥ diagram none does."""

    defined_by = ("letters",)

    @property
    def drawable(self) -> tuple[str, ...]:
        return _counts(self.stimulus.nodes)

    def label_of(self, diagram: Diagram) -> str | None:
        count = sum(node.name == self.stimulus.targets[0] for node in diagram.nodes)
        return str(count) if count else None

    def sample(self, label: str, scene: Scene) -> Diagram:
        letter = self.stimulus.targets[0]
        if scene.training:
            *names, _ = random_letters(scene.rng, self.stimulus, keep=())
        else:
            names = [scene.spare if node.name == letter else node.name for node in scene.nodes]
        for index in scene.random_order()[: int(label)]:
            names[index] = letter
        return scene.connect(scene.random_graph(self.edges)).with_nodes("name", names)

    def sample_absent(self, label: str, scene: Scene) -> Diagram:
        return self.sample("0", scene)

    def _named_letters(self) -> tuple[str, ...]:
        return self.stimulus.targets[:1]


class EdgeCount(Aspect):
    """How many edges there are. A ⊥ diagram has none."""

    defined_by = (
        *("edge_count", "edge_colors", "edge_styles", "other_edges", "graph_shape"),
        *("degrees", "total_degrees", "sorted_degrees"),
    )

    @property
    def drawable(self) -> tuple[str, ...]:
        return _counts(self.stimulus.max_edges)

    def default_labels(self) -> Sequence[str]:
        return _counts(self.stimulus.nodes)

    def label_of(self, diagram: Diagram) -> str | None:
        return str(len(diagram.edges)) if diagram.edges else None

    def sample(self, label: str, scene: Scene) -> Diagram:
        return scene.connect(scene.random_graph(int(label)))


def _counts(highest: int) -> tuple[str, ...]:
    return tuple(str(count) for count in range(1, highest + 1))
