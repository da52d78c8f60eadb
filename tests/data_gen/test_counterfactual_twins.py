from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from diagram_helpers import ASPECTS, aspect, build, evaluation, graph

from diagram_probe.data_gen import Aspect, Question, Stimulus, evaluation_set
from diagram_probe.data_gen.regions import PatchGrid
from diagram_probe.data_gen.twins import twin_of, why_no_twins
from diagram_probe.errors import UsageError

ODD = Stimulus(targets=("X", "Y"), nodes=6, palette=("red", "blue", "teal", "navy", "gold", "gray", "lime"))

# What may differ between twins.
EDITS = {
    "node_color": {"node color"},
    "node_shape": {"node shape"},
    "node_count": {"node name"},
    "edge_color": {"edge color"},
    "edge_style": {"edge style"},
    "edge_direction": {"flip"},
    "edge_existence": {"move", "remove"},  # a complete graph has nowhere to move an edge to
    "in_degree": {"flip", "move"},
    "out_degree": {"flip", "move"},
    "multi_hop_path": {"flip", "move"},
    "edge_count": {"add", "remove"},
}


def truth(name, sample):
    g = graph(sample.diagram)
    first, second = ([n for n in g if g.nodes[n]["name"] == letter] for letter in sample.stimulus.targets)
    if name.endswith("count"):
        return str(len(first) if name == "node_count" else g.size())
    (a,) = first
    if name.endswith("degree"):
        return str(getattr(g, name)(a))
    if name.startswith("node"):
        return g.nodes[a][name.removeprefix("node_")]
    (b,) = second
    joined = g.to_undirected().get_edge_data(a, b)
    if name == "multi_hop_path":
        assert not joined
        return "exist" if nx.has_path(g, a, b) else "not exist"
    if name == "edge_existence":
        return "exist" if joined else "not exist"
    if name == "edge_direction":
        return {(True, False): "forward", (False, True): "backward"}[g.has_edge(a, b), g.has_edge(b, a)]
    return joined[name.removeprefix("edge_")]


def difference(old, new):
    """The one edit between two diagrams, and the nodes and edges that it touches."""
    if len(old.edges) != len(new.edges):
        (edge,) = set(old.edges) ^ set(new.edges)
        assert old.nodes == new.nodes
        assert [e for e in old.edges if e != edge] == [e for e in new.edges if e != edge]
        return "add" if edge in new.edges else "remove", [], [edge]
    ((was, now),) = [(x, y) for x, y in zip(old.nodes + old.edges, new.nodes + new.edges, strict=True) if x != y]
    fields = [field for field, value in vars(was).items() if value != getattr(now, field)]
    if set(fields) <= {"source", "target"}:
        return "flip" if now.joins(was.source, was.target) else "move", [], [was, now]
    (field,) = fields
    return (f"node {field}", [was], []) if was in old.nodes else (f"edge {field}", [], [was])


def samples_of(made, per_class=2):
    layout = build("layout", "random", stimulus=made.stimulus)
    return evaluation_set(made, layout, 0, per_class=per_class, seed=0, size=128)


@pytest.mark.parametrize("stimulus", [Stimulus(), Stimulus(nodes=4), ODD], ids=["usual", "four", "odd"])
@pytest.mark.parametrize("name", ASPECTS)
def test_a_twin_differs_in_one_fact_and_only_there_in_pixels(name, stimulus):
    if stimulus.nodes != 5 and name == "multi_hop_path":
        stimulus = replace(stimulus, nodes=5)  # four nodes are too few, and six are slow to match
    made, rng, grid = build("aspect", name, stimulus=stimulus), np.random.default_rng(0), PatchGrid(128, 128)
    for sample in samples_of(made):
        twin = twin_of(made, sample, rng)
        assert twin.label == truth(name, twin) != sample.label
        assert twin.label in made.labels
        assert replace(twin, diagram=sample.diagram, label=sample.label) == sample
        edit, nodes, edges = difference(sample.diagram, twin.diagram)
        assert edit in EDITS[name]

        everywhere = sample.diagram.nodes
        if edit == "node shape":  # arrows end on the outline, and their dashes start from it
            edges = [e for e in sample.diagram.edges if nodes[0] in (everywhere[e.source], everywhere[e.target])]
        allowed = [grid.touching_disc(node) for node in nodes]
        allowed += [grid.touching_corridor(everywhere[e.source], everywhere[e.target], stimulus.head[1]) for e in edges]
        changed = (np.asarray(sample.image) != np.asarray(twin.image)).any(axis=2)
        assert changed.any()
        assert not (changed & ~np.any(allowed, axis=0)).any()


@pytest.mark.parametrize(("name", "parts"), [("node_color", "nodes"), ("edge_color", "edges")])
def test_a_new_colour_is_one_not_yet_in_use_if_the_labels_allow(name, parts):
    rng = np.random.default_rng(0)
    for sample in evaluation(name, 2):
        assert twin_of(aspect(name), sample, rng).label not in {part.color for part in getattr(sample.diagram, parts)}
    two = build("aspect", name, labels=["red", "blue"])
    assert [twin_of(two, sample, rng).label for sample in samples_of(two, 1)] == ["blue", "red"]


def test_the_generator_alone_decides_between_equal_edits():
    made, sample = aspect("edge_existence"), evaluation("edge_existence", 1)[0]
    twins = [twin_of(made, sample, np.random.default_rng(seed)) for seed in (0, 0, 1, 2, 3)]
    assert twins[0] == twins[1]
    assert len({twin.diagram for twin in twins}) > 2


class Dashes(Aspect):
    """A user's aspect: how many edges are dashed."""

    def label_of(self, diagram):
        return str(sum(edge.style == "dashed" for edge in diagram.edges)) if diagram.edges else None


def test_a_users_aspect_gets_twins_where_one_edit_is_enough():
    rng = np.random.default_rng(0)
    near, far = (Dashes(name="dashes", question="?", labels=labels) for labels in (["2", "3"], ["1", "4"]))
    for sample in samples_of(near):
        assert difference(sample.diagram, twin_of(near, sample, rng).diagram)[0] == "edge style"
    assert [twin_of(far, sample, rng) for sample in samples_of(far, 1)] == [None, None]


def test_an_aspect_that_cannot_read_labels_says_why_it_has_no_twins():
    class Blind(Aspect):
        def sample(self, label, scene):
            return scene.connect(scene.random_graph(2))

    blind = Blind(name="blind", question="?", labels=["a", "b"])
    assert why_no_twins(aspect("node_color")) is None
    assert "not diagrams" in why_no_twins(Question(name="photos", question="?", labels=["a", "b"]))
    with pytest.raises(UsageError, match="no `label_of`"):
        twin_of(blind, samples_of(blind)[0], np.random.default_rng(0))
