import re
from dataclasses import replace
from pathlib import Path

import networkx as nx
import pytest
from diagram_helpers import absent, build, graph, labelled, names

from diagram_probe.data_gen import Aspect, Stimulus, evaluation_set, train_set
from diagram_probe.errors import UsageError
from diagram_probe.pipeline.config.building import build_aspect, build_layout
from diagram_probe.pipeline.launching.composing import compose

ROOT = Path(__file__).parents[2]
YES_NO = {"name": "own", "question": "?", "labels": ["yes", "no"]}


def example(*overrides):
    config = compose(overrides, ROOT / "examples")
    aspect, sizes = build_aspect(config), {"per_class": 6, "seed": 0, "size": 64}
    return train_set(aspect, **sizes), evaluation_set(aspect, build_layout(config), 0, **sizes)


def own(label_of, sample=None, **attributes):
    return type("Own", (Aspect,), {"label_of": label_of, **({"sample": sample} if sample else {}), **attributes})


def a_is_source(self, diagram):
    targets = self.find_targets(diagram)
    return None if targets is None else "no" if graph(diagram).in_degree(targets[0]) else "yes"


@pytest.mark.parametrize(("nodes", "edges"), [(5, 5), (4, 3), (6, 9)])
def test_the_cycle_example(nodes, edges):
    train, test = example("aspect=cycle", f"diagram.nodes={nodes}", f"diagram.edges={edges}")
    for sample in [*labelled(train), *test]:
        g = graph(sample.diagram)
        assert (len(g), len(g.edges)) == (nodes, edges)
        assert any(nx.simple_cycles(g)) == (sample.label == "yes")
    assert [sample.diagram.edges for sample in absent(train)] == [()] * 12
    assert len({tuple((n.name, n.x, n.y) for n in sample.diagram.nodes) for sample in test}) == 1


def test_the_node_count_example():
    train, test = example("aspect=true_node_count", "layout=a_left")
    assert [sample.label for sample in test[:4]] == ["3", "4", "5", "6"]
    for sample in [*labelled(train), *test]:
        assert (len(sample.diagram.nodes), len(sample.diagram.edges)) == (int(sample.label), 2)
    assert all("A" in names(sample) for sample in test)
    assert len({tuple(names(sample)) for sample in test[::4]}) > 2
    assert absent(train)[0].image.getcolors() == [(64 * 64, (255, 255, 255))]
    assert absent(train)[0].regions(4, 4).min() == 4


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["aspect=cycle", "diagram.edges=2"], "cannot draw the label 'yes'"),
        (["aspect=true_node_count", "diagram.edges=4"], "4 edges between 3 pairs"),
        (["aspect=true_node_count", "aspect.labels=[3,7]"], "cannot keep 7 nodes"),
    ],
)
def test_the_examples_refuse_what_they_cannot_draw(overrides, message):
    with pytest.raises(UsageError, match=message):
        example(*overrides)


def test_the_manual_shows_the_examples_as_they_are():
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/aspects.md").read_text(encoding="utf-8"), re.DOTALL)
    files = [*ROOT.glob("examples/*.py"), *ROOT.glob("examples/aspect/*.yaml")]
    shown = {file.name for file in files if file.read_text(encoding="utf-8") in blocks}
    assert shown >= {"has_cycle.py", "cycle.yaml", "true_node_count.py", "true_node_count.yaml"}


def test_label_of_alone_gives_diagrams_and_absent_ones_under_any_letters():
    kind = own(a_is_source, target_nodes=("A",))
    aspect = kind(**YES_NO | {"question": "Is Q a source?"}, stimulus=Stimulus(targets=["Q", "A"]))
    data = train_set(aspect, per_class=10, seed=0, size=64)
    assert (kind.target_nodes, aspect.target_nodes) == (("A",), ("Q",))
    for sample in labelled(data):
        assert (graph(sample.diagram).in_degree(names(sample).index("Q")) == 0) == (sample.label == "yes")
    assert not any("Q" in names(sample) for sample in absent(data))


def test_the_default_sampler_redraws_looks_but_never_positions():
    def has_red(self, diagram):
        return None if not diagram.edges else "yes" if any(n.color == "red" for n in diagram.nodes) else "no"

    def positions(kind):
        data = evaluation_set(kind(**YES_NO), build("layout", "random"), 0, per_class=10, seed=0, size=64)
        return [[(node.x, node.y) for node in sample.diagram.nodes] for sample in data]

    assert positions(own(has_red)) == positions(own(a_is_source, target_nodes=("A",)))


def source_sampler(self, label, scene):
    return scene.connect([(0, 1) if label == "yes" else (1, 0)])


def moving_sampler(self, label, scene):
    return source_sampler(self, label, replace(scene, nodes=tuple(replace(node, x=node.y) for node in scene.nodes)))


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (Aspect, "no `label_of`"),
        (own(lambda self, diagram: bool(diagram.edges)), r"label_of gave \{True: 3000\}"),
        (own(lambda self, diagram: "yes" if diagram.edge_between(0, 1) else "no"), "must give None .* sample_absent"),
        (own(a_is_source, lambda self, label, scene: scene.connect([]), target_nodes=("A",)), "must give 'no'"),
        (own(a_is_source, lambda self, label, scene: [(0, 1)], target_nodes=("A",)), "must return a Diagram"),
        (own(a_is_source, moving_sampler, target_nodes=("A",)), "moved a node"),
        (
            own(a_is_source, lambda *args: source_sampler(*args).with_edges("color", ["teal"]), target_nodes=("A",)),
            "'teal', which is not in the palette",
        ),
        (own(a_is_source, target_nodes=("F",)), "target_nodes must be among"),
        (own(a_is_source, target_nodes=("A",), defined_by=("degree",)), "defined_by must be"),
    ],
)
def test_a_faulty_aspect_is_refused_when_built(kind, message):
    with pytest.raises(UsageError, match=message):
        kind(**YES_NO)


def test_a_sampler_that_is_only_sometimes_wrong_is_an_error_too():
    def sample(self, label, scene):
        return source_sampler(self, "yes" if scene.index == 7 else label, scene)

    aspect = own(a_is_source, sample, target_nodes=("A",))(**YES_NO)
    with pytest.raises(UsageError, match=r"must give 'no' .* got 'yes'"):
        train_set(aspect, per_class=8, seed=0, size=64)


def test_a_sampler_that_ignores_the_edge_count_is_refused():
    with pytest.raises(UsageError, match=r"would ignore diagram\.edges=4"):
        own(a_is_source, source_sampler, target_nodes=("A",))(**YES_NO, stimulus=Stimulus(edges=4))
