import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from diagram_helpers import ASPECTS, aspect, build, evaluation, graph, labelled, names, oracle
from PIL import ImageColor

from diagram_probe.data_gen import REGIONS, Diagram, Edge, Node, Stimulus, evaluation_set, style, train_set
from diagram_probe.data_gen.drawing.render import render
from diagram_probe.errors import UsageError

PALETTE = ["black", "teal", "sky blue:#87ceeb", "red", "gold", "violet", "purple"]
STIMULI = [
    Stimulus(nodes=4, targets=["X", "Y"], palette=PALETTE[:4]),
    Stimulus(nodes=4, edges=3, targets=["B", "A"]),
    Stimulus(nodes=5, edges=7, targets=["F", "C"], palette=PALETTE),
    Stimulus(nodes=6, targets=["D", "Z"]),
    Stimulus(nodes=6, edges=4, palette=PALETTE),
]


def possible(name, stimulus):
    return (name, stimulus.nodes) != ("multi_hop_path", 4) and not (name == "edge_count" and stimulus.edges)


def drawn(name, *, layout="random", per_class=2, size=256, **settings):
    stimulus = Stimulus(**settings)
    built = build("aspect", name, stimulus=stimulus), build("layout", layout, stimulus=stimulus)
    return evaluation_set(*built, 0, per_class=per_class, seed=0, size=size)


def ink(image):
    return np.asarray(image).min(axis=2) < 250


@pytest.mark.parametrize(("name", "stimulus"), [(n, s) for n in ASPECTS for s in STIMULI if possible(n, s)])
def test_every_aspect_follows_the_stimulus(name, stimulus):
    built = build("aspect", name, stimulus=stimulus)
    train = train_set(built, per_class=2, seed=0, size=64)
    test = evaluation_set(built, build("layout", "a_left", stimulus=stimulus), 0, per_class=4, seed=0, size=64)
    for sample in [*train, *test]:
        nodes, edges = sample.diagram.nodes, sample.diagram.edges
        assert oracle(name, sample.diagram, stimulus.targets) == sample.label
        assert len(nodes) == len({n.color for n in nodes}) == len({n.shape for n in nodes}) == stimulus.nodes
        assert {part.color for part in nodes + edges} <= set(stimulus.colors)
        assert len({edge.color for edge in edges}) == min(len(edges), len(stimulus.colors))
        repeated = {letter for letter, count in Counter(names(sample)).items() if count > 1}
        assert repeated <= ({stimulus.targets[0]} if name == "node_count" else set())
    if name not in ("edge_count", "edge_existence"):
        usual = stimulus.nodes + (name in ("in_degree", "out_degree", "multi_hop_path"))
        assert {len(sample.diagram.edges) for sample in train} == {stimulus.edges or usual}
    assert {(s.diagram.nodes[0].name, s.diagram.nodes[0].x) for s in test} == {(stimulus.targets[0], 0.15)}
    assert (REGIONS.index("target_node") in test[0].regions(16, 16)) == built.has_target


@pytest.mark.parametrize("name", ASPECTS)
def test_label_of_reads_the_diagrams_of_other_aspects(name):
    rng, answers = np.random.default_rng(0), set()
    for sample in evaluation("edge_count", 40, layout="random"):
        diagram = sample.diagram.with_nodes("name", list(map(str, rng.permutation(list("ABCDEF"))[:5])))
        answers.add(answer := aspect(name).label_of(diagram))
        assert answer == oracle(name, diagram)
    assert len(answers) > 2 or name == "node_count"


@pytest.mark.parametrize("name", ASPECTS)
def test_the_texts_follow_the_targets(name):
    def texts(built):
        return repr([built.question, built.choices, built.aliases, built.target_nodes])

    renamed = re.sub(r"\b[AB]\b", lambda match: {"A": "X", "B": "Y"}[match[0]], texts(aspect(name)))
    assert texts(build("aspect", name, stimulus=Stimulus(targets=["X", "Y"]))) == renamed


@pytest.mark.parametrize(
    ("name", "settings", "labels"),
    [
        ("in_degree", {"nodes": 4}, "0 1 2 3"),
        ("out_degree", {"nodes": 6}, "0 1 2 3 4 5"),
        ("out_degree", {"edges": 2}, "0 1 2"),
        ("node_count", {"nodes": 6}, "1 2 3 4 5 6"),
        ("edge_count", {"nodes": 4}, "1 2 3 4"),
        ("node_shape", {"nodes": 4}, "circle square pentagon hexagon"),
        ("node_shape", {"nodes": 6}, "circle square pentagon hexagon septagon octagon"),
        ("edge_color", {"nodes": 4, "palette": ["red", "teal", "ink:#101030", "gold"]}, "red teal ink gold"),
    ],
)
def test_the_labels_follow_the_stimulus(name, settings, labels):
    assert build("aspect", name, stimulus=Stimulus(**settings)).labels == tuple(labels.split())


def test_an_alias_gives_way_to_a_colour_of_that_name():
    assert aspect("node_color").aliases["purple"] == ("violet",)
    assert build("aspect", "node_color", stimulus=Stimulus(palette=PALETTE)).aliases["purple"] == ()


@pytest.mark.parametrize("edges", [3, 5, 7])
def test_existence_has_as_many_edges_as_asked_for_on_average(edges):
    data = train_set(build("aspect", "edge_existence", stimulus=Stimulus(edges=edges)), per_class=60, seed=0, size=64)
    assert sum(len(sample.diagram.edges) for sample in data) / len(data) == pytest.approx(edges, abs=0.4)


def test_six_nodes_have_matched_degrees_too():
    name = "multi_hop_path"
    data = labelled(train_set(build("aspect", name, stimulus=Stimulus(nodes=6, edges=5)), per_class=8, seed=0, size=64))
    degrees = [(*g.in_degree, *g.out_degree) for g in (graph(sample.diagram) for sample in data)]
    assert degrees[::2] == degrees[1::2]
    assert len(set(degrees)) > 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"targets": ["A"]}, "two different capital letters"),
        ({"targets": ["A", "A"]}, "two different capital letters"),
        ({"targets": ["a", "B"]}, "two different capital letters"),
        ({"targets": ["AB", "C"]}, "two different capital letters"),
        ({"targets": "AB"}, "diagram.targets must be a list"),
        ({"nodes": 7}, "from 4 to 6, got 7"),
        ({"nodes": 4, "edges": 7}, "from 1 to 6 for 4 nodes, got 7"),
        ({"edges": 0}, "got 0"),
        ({"palette": []}, "a colour for each of 5 nodes"),
        ({"palette": PALETTE[:5], "nodes": 6}, "a colour for each of 6 nodes"),
        ({"palette": [*PALETTE, "reddish"]}, "got 'reddish'"),
        ({"palette": [*PALETTE, "x:#12345"]}, "got 'x:#12345'"),
        ({"palette": [*PALETTE, "Red:#00ff00"]}, "'Red' twice"),
        ({"palette": [*PALETTE, "ivory"]}, "'ivory' would not show"),
        ({"palette": [*PALETTE, "gray", "grey"]}, "too alike"),
        ({"line_scale": 0}, "render.line_scale must be"),
        ({"arrow_scale": float("nan")}, "render.arrow_scale must be"),
        ({"line_scale": 3, "arrow_scale": 0.5}, "hardly stand out"),
    ],
)
def test_a_bad_stimulus_is_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        Stimulus(**settings)


@pytest.mark.parametrize(
    ("name", "settings", "overrides", "message"),
    [
        ("edge_count", {"edges": 3}, {}, "would ignore diagram.edges=3"),
        ("edge_count", {"nodes": 4}, {"labels": [6, 7]}, "cannot draw the label '7'"),
        ("in_degree", {"edges": 2}, {"labels": [0, 3]}, "cannot draw the label '3'"),
        ("node_color", {"palette": PALETTE}, {"labels": ["red", "blue"]}, "cannot draw the label 'blue'"),
        ("edge_color", {"edges": 9}, {}, "a colour for each of 9 edges"),
        ("edge_style", {"edges": 1}, {}, "an edge of each style"),
        ("edge_style", {"edges": 10}, {}, "not joined"),
        ("multi_hop_path", {"nodes": 4}, {}, "cannot match its classes on 4 nodes"),
        ("multi_hop_path", {"edges": 1}, {}, "cannot match its classes"),
        ("node_color", {"targets": ["X", "Y"]}, {"question": "Colour of A?"}, "about node X"),
        ("node_count", {"targets": ["X", "Y"]}, {"question": "How many read A?"}, "about node X"),
    ],
)
def test_an_impossible_combination_is_refused_when_built(name, settings, overrides, message):
    with pytest.raises(UsageError, match=message):
        build("aspect", name, stimulus=Stimulus(**settings), **overrides)


def test_a_layout_for_another_number_of_nodes_is_refused():
    six = build("aspect", "node_color", stimulus=Stimulus(nodes=6))
    with pytest.raises(UsageError, match=r"6 nodes, got the shape \(5, 2\)"):
        evaluation_set(six, build("layout", "fixed"), 0, per_class=1, seed=0, size=64)


def test_nodes_show_the_palettes_colours():
    expected = {name: ImageColor.getrgb(name) for name in ("black", "teal", "gold", "violet")}
    expected |= {"sky blue": (0x87, 0xCE, 0xEB), "red": style.COLORS["red"], "purple": style.COLORS["purple"]}
    for sample in drawn("node_color", palette=PALETTE, per_class=1):
        node = sample.diagram.nodes[0]
        assert sample.image.getpixel((int(256 * node.x), int(256 * (node.y - 0.06)))) == expected[sample.label]


@pytest.mark.parametrize(("line", "arrow"), [(1, 1), (1, 0.5), (1, 3), (0.5, 1), (3, 2)])
def test_lines_and_heads_have_the_sizes_asked_for(line, arrow):
    nodes = Node("A", "red", "circle", 0.12, 0.5), Node("B", "red", "circle", 0.88, 0.5)
    diagram, size = Diagram(nodes, (Edge(0, 1, "blue", "solid"),)), 1000
    pixels = np.asarray(render(diagram, size, Stimulus(line_scale=line, arrow_scale=arrow)))
    widths = (pixels == style.COLORS["blue"]).all(axis=2).sum(axis=0) / size
    assert widths[400] == pytest.approx(line * style.LINE_WIDTH, abs=0.002)
    assert widths.max() == pytest.approx(arrow * style.HEAD_WIDTH + max(line - 1, 0) * style.LINE_WIDTH, abs=0.004)
    assert (np.flatnonzero(widths)[-1] - widths.argmax()) / size == pytest.approx(arrow * style.HEAD_LENGTH, abs=0.005)


def test_larger_heads_change_nothing_else():
    for samples in zip(*(drawn("edge_direction", arrow_scale=scale) for scale in (1, 2, 3)), strict=True):
        assert samples[0].diagram == samples[1].diagram == samples[2].diagram
        small, middle, large = (ink(sample.image) for sample in samples)
        assert small.sum() < middle.sum() < large.sum()
        change = np.abs(np.asarray(samples[0].image, dtype=int) - np.asarray(samples[2].image))
        y, x = np.nonzero(change.max(axis=2) > 32)  # a shorter shaft is antialiased a shade differently
        heads = [samples[0].diagram.nodes[edge.target] for edge in samples[0].diagram.edges]
        nearest = np.min([np.hypot(x / 256 - node.x, y / 256 - node.y) for node in heads], axis=0)
        assert nearest.max() < style.NODE_REACH + 3 * style.HEAD_LENGTH + 0.015


def test_a_large_head_leaves_a_gap_in_view_and_is_the_same_either_way():
    for sample in drawn("edge_direction", arrow_scale=4, per_class=6, size=512):
        circles = sample.diagram.with_nodes("shape", ["circle"] * 5).nodes
        a, b = (complex(node.x, node.y) for node in circles[:2])
        pictures = {
            (ends, line): ink(replace(sample, diagram=Diagram(circles, (Edge(*ends, "blue", line),))).image)
            for ends in [(0, 1), (1, 0)]
            for line in style.EDGE_STYLES
        }
        assert pictures[(0, 1), "solid"].sum() == pytest.approx(pictures[(1, 0), "solid"].sum(), abs=60)
        middle = 512 * np.linspace(a, b, 200)
        blank = ~pictures[(0, 1), "dashed"][middle.imag.astype(int), middle.real.astype(int)]
        assert blank.mean() * abs(b - a) > 0.7 * style.GAP


@pytest.mark.parametrize("settings", [{"arrow_scale": 4}, {"line_scale": 3}, {"arrow_scale": 0.5, "nodes": 6}])
def test_regions_still_cover_their_ink(settings):
    def inked(sample):
        return ink(sample.image).reshape(64, 8, 64, 8).any(axis=(1, 3))

    for sample in drawn("edge_direction", size=512, **settings):
        regions, diagram = np.array(REGIONS)[sample.regions(64, 64)], sample.diagram
        assert "background" not in regions[inked(sample)]
        bare, ab = (replace(sample, diagram=Diagram(diagram.nodes, e)) for e in ((), (diagram.edge_between(0, 1),)))
        assert set(regions[inked(ab) & ~inked(bare)]) <= {"target_node", "target_edge"}
    maps = np.array([sample.regions(32, 32) for sample in drawn("edge_direction", layout="fixed", **settings)])
    assert len({(regions == REGIONS.index("target_edge")).tobytes() for regions in maps}) == 1
