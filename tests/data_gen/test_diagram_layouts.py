import math
from itertools import permutations

import numpy as np
import pytest
from diagram_helpers import ASPECTS, LAYOUTS, build, evaluation, names, training

from diagram_probe.data_gen import Stimulus, placement, style

FIXED = [name for name in LAYOUTS if name != "random"]


def centres(sample):
    return tuple((node.x, node.y) for node in sample.diagram.nodes)


@pytest.mark.parametrize("nodes", [4, 5, 6])
@pytest.mark.parametrize("name", LAYOUTS)
def test_all_edges_would_be_legible(name, nodes):
    layout, rng = build("layout", name, stimulus=Stimulus(nodes=nodes)), np.random.default_rng(0)
    for _ in range(25):
        points = layout.place(rng)
        assert points.shape == (nodes, 2)
        assert np.abs(points - 0.5).max() < 0.5 - style.NODE_REACH
        for p, q, r in permutations(points, 3):
            edge, other = q - p, r - p
            length = math.hypot(*edge)
            nearest = p + edge * min(max(other @ edge / length**2, 0), 1)
            assert length > 2 * style.NODE_REACH + style.HEAD_LENGTH + style.DASH + style.GAP
            assert math.dist(nearest, r) > style.NODE_REACH + style.LINE_WIDTH
            assert other @ edge / length / math.hypot(*other) <= math.cos(math.radians(20)) + 1e-9


@pytest.mark.parametrize("layout", FIXED)
def test_a_layout_depends_on_its_seed_and_number_alone(layout):
    assert build("layout", layout).is_fixed
    assert len({centres(sample) for name in ASPECTS for sample in evaluation(name, 2, layout=layout)}) == 1
    keys = [{"seed": seed, "subset": subset} for seed in range(2) for subset in range(15)]
    assert len({centres(evaluation("edge_style", 1, layout=layout, **key)[0]) for key in keys}) == len(keys)


@pytest.mark.parametrize("name", ASPECTS)
def test_each_letter_keeps_its_place(name):
    places = {(n.name, n.x, n.y) for sample in evaluation(name, 10) for n in sample.diagram.nodes}
    letters = sorted(letter for letter, *_ in places)
    assert "".join(letters) == ("AAAAABCDEF" if name == "node_count" else "ABCDE")


def test_random_layouts_never_repeat():
    assert not build("layout", "random").is_fixed
    tests = [evaluation("node_color", 10, layout="random", subset=subset) for subset in range(2)]
    samples = [*training("node_color", 30), *tests[0], *tests[1]]
    assert len({centres(sample) for sample in samples}) == len(samples)


@pytest.mark.parametrize(("layout", "place"), [("a_bottom_right", (0.8, 0.8)), ("a_left", (0.15, 0.5))])
@pytest.mark.parametrize("name", ["node_color", "node_count"])
def test_a_pinned_node_always_reads_a(name, layout, place):
    for subset in range(3):
        for sample in evaluation(name, 4, layout=layout, subset=subset):
            assert names(sample)[centres(sample).index(place)] == "A"


def test_the_order_of_placement_sets_no_letter_apart():
    rng = np.random.default_rng(0)
    points = np.array([placement.random_positions(rng, 5) for _ in range(1500)])
    from_centre = np.linalg.norm(points - 0.5, axis=2).mean(axis=0)
    assert np.ptp(from_centre) < 0.008


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": 0.99, "y": 0.5}, "options.x .* 0.99"),
        ({"x": 0.2}, "options.y .* None"),
        ({"x": 0.2, "y": 0.2, "z": 1}, "no option 'z'"),
    ],
)
def test_an_impossible_pin_is_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        build("layout", "a_left", options=options)


def test_placement_gives_up_when_nothing_fits():
    with pytest.raises(ValueError, match="no legible layout"):
        build("layout", "a_left", options={"x": 0.5, "y": 0.5}, stimulus=Stimulus(nodes=6))
