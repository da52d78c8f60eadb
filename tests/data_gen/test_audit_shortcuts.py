from dataclasses import dataclass, replace

import networkx as nx
import numpy as np
import pytest
from diagram_helpers import aspect, build, evaluation, graph, labelled, training
from PIL import Image
from scipy.stats import binomtest

from diagram_probe.data_gen import Aspect, Dataset, Diagram, Edge, Sample, evaluation_set, train_set
from diagram_probe.data_gen.audit import floors as audit
from diagram_probe.data_gen.audit.features import FEATURES, feature_tables
from diagram_probe.data_gen.audit.floors import ABSENT, ACROSS, WITHIN, Shortcut, check_splits, shortcut_floor
from diagram_probe.errors import UsageError

YES_NO = ["yes", "no"]


class Clean(Aspect):
    """Its diagrams say nothing about the label, and its ⊥ diagrams only lose a letter."""

    target_nodes = ("A",)

    def sample(self, label, scene):
        return scene.connect(scene.random_graph(5))


class LeaksInColors(Clean):
    """Red or blue for "yes", both or neither for "no": a leak that no linear model finds."""

    def sample(self, label, scene):
        red = scene.rng.random() < 0.5
        blue = red != (label == "yes")
        colors = ["red" if red else "pink", "blue" if blue else "pink", "green", "green", "green"]
        return super().sample(label, scene).with_nodes("color", colors)


class LeaksInAbsent(Clean):
    def sample_absent(self, label, scene):
        return super().sample_absent(label, scene).with_edges("style", ["dashed"] * 5)


def splits(kind, per_class=90, layout="fixed"):
    # Each test raises a false alarm for up to one seed in twenty, as it should. Seed 0 is one of them.
    made, size = kind(name="planted", question="?", labels=YES_NO), {"per_class": per_class, "seed": 1, "size": 64}
    return train_set(made, **size), [evaluation_set(made, build("layout", layout), j, **size) for j in range(2)]


def find_shortcuts(train, tests, labels, *, leave_out, seed):
    tables = feature_tables([*train, *(sample for test in tests for sample in test)], leave_out=leave_out)
    return audit.find_shortcuts(train, tests, labels, tables=tables, seed=seed)


def leaks(shortcuts):
    return {(shortcut.test, shortcut.feature) for shortcut in shortcuts if shortcut.leaks}


def only(*features):
    return [name for name in FEATURES if name not in features]


def test_a_clean_sampler_has_no_leak_and_its_floor_is_chance():
    found = find_shortcuts(*splits(Clean), YES_NO, leave_out=(), seed=0)
    assert not leaks(found)
    assert shortcut_floor(found) == (0.5, None)
    assert {(s.test, s.images) for s in found} == {(ACROSS, 360), (WITHIN, 240), (ABSENT, 240)}
    assert {s.feature for s in found if s.test == ABSENT}.isdisjoint({"letters", "degrees", "other_edges"})
    for s in found:
        if s.test != ABSENT:
            wilson = binomtest(round(s.accuracy * s.images), s.images).proportion_ci(method="wilson")
            assert (s.ci_low, s.ci_high) == pytest.approx(wilson)


def test_a_leak_in_the_colours_is_caught_unless_left_out():
    train, tests = splits(LeaksInColors)
    found = find_shortcuts(train, tests, YES_NO, leave_out=["ink"], seed=0)
    assert leaks(found) == {(ACROSS, "node_colors"), (WITHIN, "node_colors")}
    assert shortcut_floor(found) == (1, "node_colors")
    assert not leaks(find_shortcuts(train, tests, YES_NO, leave_out=["ink", "node_colors"], seed=0))


def test_a_leak_in_the_absent_diagrams_is_caught_and_sets_no_floor():
    found = find_shortcuts(*splits(LeaksInAbsent), YES_NO, leave_out=["ink"], seed=0)
    assert leaks(found) == {(ABSENT, "edge_styles")}
    assert shortcut_floor(found) == (0.5, None)


def test_random_layouts_have_no_test_within_a_layout():
    found = find_shortcuts(*splits(Clean, 3, layout="random"), YES_NO, leave_out=(), seed=0)
    assert {s.test for s in found} == {ACROSS, ABSENT}


def test_relatives_in_the_training_set_do_not_count_as_independent_images():
    class Clones(Clean):
        def sample(self, label, scene):
            return scene.connect(replace(scene, rng=scene.shared_rng).random_graph(5))

    made = Clones(name="clones", question="?", labels=list("abcdefgh"))
    train = train_set(made, per_class=30, seed=0, size=64)
    (found,) = find_shortcuts(train, [], made.labels, leave_out=only("sorted_degrees"), seed=0)
    assert found.images == 320
    assert not found.leaks
    wilson = binomtest(round(found.accuracy * 40), 40).proportion_ci(method="wilson")  # forty families of eight
    assert (found.ci_low, found.ci_high) == pytest.approx(wilson)


@pytest.mark.parametrize("name", ["edge_existence", "edge_direction"])
def test_the_degrees_leak_and_the_other_edges_do_not(name):
    tests = [evaluation(name, 400, subset=subset) for subset in range(5)]
    leave_out = only("degrees", "other_edges")
    found = find_shortcuts(training(name, 100), tests, aspect(name).labels, leave_out=leave_out, seed=0)
    across = [s for s in found if s.test == ACROSS]
    assert [s.images for s in across] == [4000, 4000]
    assert leaks(across) == {(ACROSS, "degrees")} and across[0].accuracy > 0.8 and across[1].accuracy <= 0.53


def test_the_floor_is_the_best_leak_across_layouts():
    rows = [(ACROSS, "a", 0.6, True), (ACROSS, "b", 0.7, True), (ACROSS, "c", 0.8, False), (WITHIN, "d", 0.9, True)]
    assert shortcut_floor([Shortcut(*row[:3], 0, 1, 0.5, 10, row[3]) for row in rows]) == (0.7, "b")


def test_bad_input_is_refused():
    train, tests = splits(Clean, 2)
    with pytest.raises(UsageError, match="no feature 'colour'"):
        find_shortcuts(train, tests, YES_NO, leave_out=["colour"], seed=0)
    with pytest.raises(UsageError, match="unknown label 'no'"):
        check_splits(train, tests, ["yes", "maybe"])
    with pytest.raises(UsageError, match="needs labelled training images"):
        shortcut_floor(find_shortcuts(Dataset([]), tests, YES_NO, leave_out=(), seed=0))


def renumbered(sample, order):
    nodes = tuple(sample.diagram.nodes[index] for index in order)
    edges = (Edge(order.index(e.source), order.index(e.target), e.color, e.style) for e in sample.diagram.edges[::-1])
    return replace(sample, diagram=replace(sample.diagram, nodes=nodes, edges=tuple(edges)))


def test_graph_features_agree_with_networkx_whatever_the_order_and_number_of_nodes():
    samples = labelled(training("edge_existence", 10))
    samples = [renumbered(sample, [3, 1, 4, 0, 2]) for sample in samples]
    for sample in samples[:5]:
        edges = tuple(edge for edge in sample.diagram.edges if 4 not in (edge.source, edge.target))
        samples.append(replace(sample, diagram=Diagram(sample.diagram.nodes[:4], edges)))
    tables = feature_tables(samples)
    for row, sample in enumerate(samples):
        g, (a, b) = graph(sample.diagram), map(sample.diagram.find, "AB")
        padding = [-1] * (5 - len(g))
        assert list(tables["node_count"][row]) == [len(g)]
        assert list(tables["degrees"][row, :4]) == [g.in_degree(a), g.out_degree(a), g.in_degree(b), g.out_degree(b)]
        assert list(tables["total_degrees"][row, :2]) == [g.degree(a), g.degree(b)]
        assert list(tables["sorted_degrees"][row, ::3]) == padding + sorted(degree for _, degree in g.in_degree)
        assert tables["other_edges"][row].sum() == g.size() - g.to_undirected().has_edge(a, b)
        assert tables["graph_shape"][row, 5] == sum(len(nx.descendants(g, node)) for node in g)


def test_letter_blind_features_ignore_letters_and_numbering():
    samples = list(evaluation("multi_hop_path", 10))
    others = [renumbered(sample, [3, 1, 4, 0, 2]) for sample in samples]
    others = [replace(sample, diagram=sample.diagram.with_nodes("name", list("ABCDE"))) for sample in others]
    first, second = feature_tables(samples), feature_tables(others)
    for name in ("sorted_degrees", "graph_shape", "degrees"):
        assert np.array_equal(first[name], second[name]) == (name != "degrees")


def test_planted_duplicates_and_imbalance_are_found():
    train, tests = splits(Clean, 5)
    clean = check_splits(train, tests, YES_NO)
    assert vars(clean) == {
        **{"train_images": 20, "test_images": 20, "largest_class_share": 0.5, "balanced": True},
        **{"duplicates_across_splits": 0, "duplicates_in_test": 0},
    }
    copies = Dataset([renumbered(train[0], [4, 3, 2, 1, 0]), tests[0][0], tests[1][2], tests[1][2]])
    planted = check_splits(train, [*tests, copies], YES_NO)
    assert (planted.duplicates_across_splits, planted.duplicates_in_test) == (1, 3)
    assert (planted.balanced, planted.largest_class_share) == (False, 14 / 24)
    assert not check_splits(train[1:], tests, YES_NO).balanced


@dataclass(frozen=True)
class Photo(Sample):
    label: str
    color: tuple
    original_size: tuple
    box: tuple | None = None
    layout = diagram = None

    @property
    def image(self):
        return Image.new("RGB", (20, 20), self.color)

    def regions(self, rows, cols):
        raise AssertionError("the audit has no use for regions")


def photos(seed, **counts):
    """Pictures of random colours, of which the wide ones are "yes"."""
    rng = np.random.default_rng(seed)
    return Dataset(
        Photo(label, tuple(rng.integers(256, size=3).tolist()), (200 if label == "yes" else 100, 100))
        for label, count in counts.items()
        for _ in range(count)
    )


def test_users_images_are_audited_from_the_pictures_alone():
    train, test = photos(0, yes=30, no=50), photos(1, yes=15, no=45)
    found = find_shortcuts(train, [test], YES_NO, leave_out=(), seed=0)
    assert [(s.test, s.feature, s.chance) for s in found] == [
        (ACROSS, feature, 0.5) for feature in ("ink", "colors", "image_shape", "box")
    ]
    assert leaks(found) == {(ACROSS, "image_shape")}
    check = check_splits(train, [Dataset([*test, replace(train[0], original_size=(7, 7))])], YES_NO)
    assert (check.balanced, check.duplicates_across_splits, check.duplicates_in_test) == (False, 1, 0)


@pytest.mark.parametrize("per_class", [1, 2])
def test_tiny_sets_give_chance_as_their_floor(per_class):
    own = photos(0, yes=per_class, no=per_class), [photos(1, yes=per_class, no=per_class)]
    for train, tests in (own, splits(Clean, per_class)):
        assert shortcut_floor(find_shortcuts(train, tests, YES_NO, leave_out=(), seed=0)) == (0.5, None)
