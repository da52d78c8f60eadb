"""An aspect that draws its own diagrams, and its own ⊥."""

from diagram_probe.data_gen import Aspect, Diagram, Scene


class TrueNodeCount(Aspect):
    """How many nodes there are, from three to `diagram.nodes`. A ⊥ diagram is an empty page."""

    # Whatever lists the nodes also counts them. So does the ink, since all shapes have one area.
    defined_by = (
        *("node_count", "letters", "node_colors", "node_shapes", "ink"),
        *("degrees", "total_degrees", "sorted_degrees", "other_edges", "graph_shape"),
    )

    def default_labels(self) -> list[str]:
        return [str(count) for count in range(3, self.stimulus.nodes + 1)]

    def label_of(self, diagram: Diagram) -> str | None:
        return str(len(diagram.nodes)) if diagram.nodes else None

    def sample(self, label: str, scene: Scene) -> Diagram:
        scene = scene.keep(int(label))
        return scene.connect(scene.random_graph(self.stimulus.edges or 2))  # as many edges whatever the label

    def sample_absent(self, label: str, scene: Scene) -> Diagram:
        return Diagram(nodes=())
