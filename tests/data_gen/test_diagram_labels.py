import json
from collections import Counter
from dataclasses import asdict

import pytest
from diagram_helpers import ASPECTS, LAYOUTS, absent, aspect, evaluation, graph, labelled, names, oracle, training


def test_the_groups_hold_the_papers_aspects_and_five_layouts():
    assert len(ASPECTS) == 11
    assert [aspect(name).name for name in ASPECTS] == ASPECTS
    assert LAYOUTS == ["a_bottom_right", "a_left", "circle", "fixed", "random"]


@pytest.mark.parametrize("name", ASPECTS)
def test_the_oracle_agrees_with_every_training_label(name):
    data, labels = training(name, 30), list(aspect(name).labels) * 30
    assert [sample.label for sample in data] == labels + [None] * len(labels)
    assert [oracle(name, sample.diagram) for sample in data] == [sample.label for sample in data]
    assert {sample.layout for sample in data} == {None}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ASPECTS)
def test_the_oracle_agrees_with_every_test_label(name, layout):
    data = evaluation(name, 10, layout=layout, subset=2)
    assert [sample.label for sample in data] == list(aspect(name).labels) * 10
    assert [oracle(name, sample.diagram) for sample in data] == [sample.label for sample in data]
    assert {sample.layout for sample in data} == {None if layout == "random" else 2}


@pytest.mark.parametrize("name", ASPECTS)
def test_diagrams_follow_the_specification(name):
    counts = {"in_degree": {6}, "out_degree": {6}, "multi_hop_path": {6}, "edge_count": set(range(6))}
    counts["edge_existence"] = set(range(1, 10))
    assert {len(sample.diagram.edges) for sample in training(name, 30)} == counts.get(name, {5})
    for sample in [*training(name, 30), *evaluation(name, 10)]:
        nodes, edges = sample.diagram.nodes, sample.diagram.edges
        assert len(nodes) == len({node.color for node in nodes}) == len({node.shape for node in nodes}) == 5
        assert len({edge.color for edge in edges}) == min(len(edges), 8)
        assert len(graph(sample.diagram).to_undirected().edges) == len(edges)
        repeated = {letter for letter, count in Counter(names(sample)).items() if count > 1}
        assert repeated <= ({"A"} if name == "node_count" else set())


@pytest.mark.parametrize("name", ASPECTS)
def test_diagrams_hold_plain_python_values(name):
    for sample in training(name, 30)[::7]:
        data = asdict(sample.diagram)
        parts = [*data["nodes"], *data["edges"]]
        assert {type(value) for part in parts for value in part.values()} <= {str, int, float}
        assert json.loads(json.dumps(data))["nodes"] == list(data["nodes"])


@pytest.mark.parametrize("name", ["edge_color", "edge_style", "edge_direction"])
def test_half_of_an_edges_absent_set_keeps_both_letters(name):
    data = absent(training(name, 30))
    kinds = Counter("".join(sorted({"A", "B"} & set(names(sample)))) for sample in data)
    assert set(kinds) == {"A", "B", "AB"}
    assert kinds["AB"] == len(data) / 2


@pytest.mark.parametrize("name", [name for name in ASPECTS if name != "edge_count"])
def test_no_letter_occurs_in_absent_diagrams_alone(name):
    def letters(samples):
        return {letter for sample in samples for letter in names(sample)}

    data = training(name, 30)
    assert letters(absent(data)) <= letters(labelled(data))
    assert letters(evaluation(name, 10)) <= letters(labelled(data))
