import networkx as nx
import pytest
from diagram_helpers import absent, aspect, build, graph, labelled, names, training

from diagram_probe.data_gen import Aspect, Dataset, Diagram, Edge, Node, train_set


class Joined(Aspect):
    """A user's aspect, about other letters than the built-in ones."""

    target_nodes = ("C", "E")
    drawable = ("yes", "no")

    def sample(self, label, scene):
        others = scene.random_graph(3, among=((0, 1), (0, 2), (1, 3), (3, 4)))
        return scene.connect([*others, (2, 4)] if label == "yes" else others)


def test_a_users_aspect_gets_its_letters_and_an_absent_set():
    data = train_set(Joined(name="joined", question="?", labels=["yes", "no"]), per_class=10, seed=0, size=64)
    for sample in labelled(data):
        g = nx.relabel_nodes(graph(sample.diagram), dict(enumerate(names(sample))))
        assert g.has_edge("C", "E") == (sample.label == "yes")
    assert {"".join({"C", "E"} & set(names(sample))) for sample in absent(data)} == {"C", "E"}


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("node_color", {"labels": ["red", "teal"]}, "cannot draw the label 'teal'"),
        ("in_degree", {"labels": ["4", "5"]}, "cannot draw the label '5'"),
        ("node_count", {"labels": ["0", "1"]}, "cannot draw the label '0'"),
        ("node_color", {"labels": ["red"]}, "at least two labels"),
        ("node_color", {"labels": ["red", "red"]}, "labels must be distinct"),
        ("node_color", {"labels": "red"}, "list of strings"),
        ("node_color", {"choices": {"teal": "x"}}, "choices has the unknown label 'teal'"),
        ("node_color", {"choices": {"red": "blue"}}, "choices must be distinct"),
        ("node_color", {"aliases": {"teal": ["x"]}}, "aliases has the unknown label 'teal'"),
        ("edge_existence", {"aliases": {"exist": [True]}}, "quote yes and no"),
        ("node_color", {"options": {"edges": 3}}, "no option 'edges'"),
    ],
)
def test_a_bad_aspect_is_refused_in_one_line(name, overrides, message):
    with pytest.raises(ValueError, match=message) as error:
        build("aspect", name, **overrides)
    assert "\n" not in str(error.value)


def test_choices_and_aliases_cover_exactly_the_labels():
    narrowed = build("aspect", "in_degree", labels=[0, 4], choices={4: "all"})
    assert narrowed.labels == ("0", "4")
    assert narrowed.choices == {"0": "0", "4": "all"}
    assert narrowed.aliases == {"0": ("zero",), "4": ("four",)}


@pytest.mark.parametrize("bad", [{"per_class": 0}, {"per_class": 1.5}, {"size": 0}, {"seed": None}])
def test_bad_sizes_are_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        train_set(aspect("node_color"), **{"per_class": 1, "seed": 0, "size": 64} | bad)


@pytest.mark.parametrize("pairs", [[(0, 0)], [(0, 1), (1, 0)], [(0, 1), (0, 1)], [(0, 2)], [(0, -1)]])
def test_edges_that_cannot_be_drawn_are_refused(pairs):
    nodes = Node("A", "red", "circle", 0.2, 0.2), Node("B", "red", "circle", 0.8, 0.8)
    with pytest.raises(ValueError, match="distinct pairs"):
        Diagram(nodes, tuple(Edge(*pair, "red", "solid") for pair in pairs))


def test_a_dataset_is_a_sequence_whose_images_are_not_shared():
    data = training("edge_style", 2)
    assert isinstance(data[1:3], Dataset)
    assert list(data[1:3]) == [data[1], data[2]]
    data[0].image.putpixel((0, 0), (1, 2, 3))
    assert data[0].image.getpixel((0, 0)) == (255, 255, 255)
