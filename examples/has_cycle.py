"""An aspect that only says how to read its label. Diagrams are drawn at random until one has the label wanted."""

import networkx as nx

from diagram_probe.data_gen import Aspect, Diagram


class HasCycle(Aspect):
    """Whether arrows lead from some node back to itself."""

    defined_by = ("other_edges", "graph_shape")  # these are the label, so the audit does not count them as shortcuts

    def label_of(self, diagram: Diagram) -> str | None:
        if not diagram.edges:
            return None  # ⊥
        return "no" if nx.is_directed_acyclic_graph(diagram.to_networkx()) else "yes"
