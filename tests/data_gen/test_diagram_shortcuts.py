"""What a classifier scores on the test set from features that should not answer the question."""

from collections import Counter
from functools import cache
from itertools import permutations

import networkx as nx
import numpy as np
import pytest
from diagram_helpers import build, evaluation, graph, labelled, names, training
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from diagram_probe.data_gen import style, train_set


def adjacency(diagram):
    matrix = np.zeros((5, 5))
    for edge in diagram.edges:
        matrix[edge.source, edge.target] = 1
    return matrix


def degrees(diagram):
    matrix = adjacency(diagram)
    return [*matrix.sum(axis=0), *matrix.sum(axis=1)]


def other_edges(diagram):
    matrix = adjacency(diagram)
    return [matrix[pair] for pair in permutations(range(5), 2) if set(pair) != {0, 1}]


def histograms(diagram):
    counts = Counter(("node", value) for node in diagram.nodes for value in (node.color, node.shape))
    counts += Counter(("edge", value) for edge in diagram.edges for value in (edge.color, edge.style))
    values = [*style.COLORS, *style.SHAPES, *style.EDGE_STYLES]
    return [counts[part, value] for part in ("node", "edge") for value in values]


def degree_of_a(diagram):
    matrix = adjacency(diagram)
    return [matrix[0].sum() + matrix[:, 0].sum()]


def positions(diagram):
    return [value for node in diagram.nodes for value in (node.x, node.y)]


def scores(features, train, test):
    train, test = (([features(s.diagram) for s in data], [s.label for s in data]) for data in (train, test))
    models = LogisticRegression(max_iter=500), DecisionTreeClassifier(random_state=0)
    return np.array([model.fit(*train).score(*test) for model in models])


@pytest.mark.parametrize("name", ["edge_existence", "edge_direction"])
def test_training_teaches_no_leak_that_testing_lacks(name):
    train, test = labelled(training(name, 400)), evaluation(name, 1500)
    for fresh in (train[400:], test):
        assert scores(other_edges, train[:400], fresh) == pytest.approx(0.5, abs=0.055)
        assert scores(degrees, train[:400], fresh).max() > 0.75  # which scoring has to control


def test_the_number_of_edges_says_little_of_existence_within_a_test_set():
    test = evaluation("edge_existence", 1500)
    assert scores(lambda diagram: [len(diagram.edges)], test[:1000], test[1000:]).max() < 0.59


def test_the_classes_of_paths_have_exactly_the_same_degrees_in_training():
    data = labelled(training("multi_hop_path", 100))
    first, second = (Counter(tuple(degrees(sample.diagram)) for sample in data[k::2]) for k in range(2))
    assert first == second
    assert len(first) > 30


@cache
def lowest_code(pairs):
    return min(sum(1 << 5 * order[u] + order[v] for u, v in pairs) for order in permutations(range(5)))


def shape(diagram):
    return [lowest_code(frozenset(diagram.pairs)) >> bit & 1 for bit in range(25)]


def path_back(diagram):
    return [nx.has_path(graph(diagram), 1, 0)]


@pytest.mark.parametrize(("features", "score"), [(degrees, 0.5), (shape, 0.5), (path_back, 1)])
def test_only_a_path_between_the_two_targets_tells_the_classes_of_paths_apart(features, score):
    train, test = labelled(training("multi_hop_path", 400)), evaluation("multi_hop_path", 1000)
    assert scores(features, train, test) == pytest.approx(score, abs=0.035)


def test_paths_keep_their_variety():
    assert len({frozenset(sample.diagram.pairs) for sample in evaluation("multi_hop_path", 1000)}) > 130


@pytest.mark.parametrize(
    ("name", "features", "floor"),
    [
        ("node_color", histograms, 0.2),
        ("node_shape", histograms, 0.2),
        ("edge_color", histograms, 0.2),
        ("edge_style", histograms, 0.5),
        ("node_count", histograms, 0.2),
        ("in_degree", degree_of_a, 0.5),
        ("out_degree", degree_of_a, 0.5),
    ],
)
def test_shortcuts_score_their_stated_floor(name, features, floor):
    result = scores(features, labelled(training(name, 60)), evaluation(name, 250))
    assert result.max() == pytest.approx(floor, abs=0.04)


def test_positions_say_nothing_about_the_label():
    data = labelled(training("edge_existence", 400))
    assert scores(positions, data[:400], data[400:]) == pytest.approx(0.5, abs=0.06)


def test_both_styles_have_the_same_numbers_of_dashed_edges():
    data = labelled(training("edge_style", 60))
    dashed = [sum(edge.style == "dashed" for edge in sample.diagram.edges) for sample in data]
    assert Counter(dashed[::2]) == Counter(dashed[1::2])
    assert set(dashed) == {1, 2, 3, 4}


def test_every_node_is_equally_likely_to_read_a():
    data = evaluation("node_count", 250)
    for count in range(1, 6):
        reads_a = np.array([names(sample) for sample in data if sample.label == str(count)]) == "A"
        assert reads_a.mean(axis=0) == pytest.approx(count / 5, abs=0.1)


@pytest.mark.parametrize("name", ["edge_existence", "edge_direction"])
def test_absent_diagrams_look_like_the_rest(name):
    def features(diagram):
        present = {node.name for node in diagram.nodes}
        return [*histograms(diagram), *degrees(diagram), *(letter in present for letter in "CDEFGHKLNSTU")]

    x, y = zip(*((features(s.diagram), s.label is None) for s in training(name, 400)), strict=True)
    # The count of other letters is the missing letter itself, so no model here may add them all up.
    model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(x[::3], y[::3])
    assert model.score(x[1::3], y[1::3]) < 0.6


def test_with_few_labels_every_diagram_shows_them_all():
    two = build("aspect", "node_color", labels=["red", "blue"])
    for sample in train_set(two, per_class=10, seed=0, size=64):
        assert {"red", "blue"} <= {node.color for node in sample.diagram.nodes}
