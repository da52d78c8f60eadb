from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from diagram_helpers import ASPECTS, absent, build, evaluation, graph, names, training

from diagram_probe.data_gen import REGIONS, Sample, Stimulus, evaluation_set
from diagram_probe.data_gen.places import image_regions, links, node_masks, probe_places

GRIDS = [(2, 2), (3, 5), (8, 8), (32, 32)]
ODD = Stimulus(targets=("X", "Y"), nodes=6, arrow_scale=2)


def patch_at(x, y, rows, cols):
    return int(y * rows) * cols + int(x * cols)


def odd_samples(name):
    layout = build("layout", "random", stimulus=ODD)
    return evaluation_set(build("aspect", name, stimulus=ODD), layout, 0, per_class=3, seed=0, size=512)


def changed_patches(first, second, side):
    differs = (np.asarray(first.image) != np.asarray(second.image)).any(axis=2)
    return differs.reshape(side, first.size // side, side, -1).any(axis=(1, 3)).ravel()


def expected_names(name):
    if name.endswith("count"):
        return [], ["nodes", "edges", "background"]
    pair = ["edge middle", "edge ends", "both nodes"]
    if name.startswith("edge"):
        return pair, ["node A", "node B", "edge", "arrowhead", "other nodes", "other edges", "background"]
    rest = ["other nodes", "edges", "background"]
    return (pair, ["node A", "node B", *rest]) if name == "multi_hop_path" else (["node"], ["node A", *rest])


@pytest.mark.parametrize("name", ASPECTS)
def test_every_place_has_patches_on_every_grid(name):
    for sample in evaluation(name, 5, layout="random")[:10]:
        for rows, cols in GRIDS:
            places, regions = probe_places(sample, rows, cols), image_regions(sample, rows, cols)
            assert (list(places), list(regions)) == expected_names(name)
            assert np.any(list(regions.values()), axis=0).all()
            del regions["background"]  # a coarse grid has none
            for mask in [*regions.values(), *(mask for masks in places.values() for mask in masks)]:
                assert (mask.shape, mask.dtype, mask.any()) == ((rows * cols,), bool, True)


@pytest.mark.parametrize("name", [name for name in ASPECTS if not name.endswith("count")])
def test_places_say_nothing_about_the_label(name):
    def masks(sample, side):
        regions = image_regions(sample, side, side)
        positional = [mask for key, mask in regions.items() if not key.endswith(("edges", "background"))]
        return np.vstack([*positional, *probe_places(sample, side, side).values()])

    first, *others = evaluation(name, 2)
    for side in (8, 32):
        assert all(np.array_equal(masks(first, side), masks(other, side)) for other in others)


def test_places_are_where_their_names_say():
    rows, cols = 48, 64
    for sample in odd_samples("edge_direction"):
        nodes = sample.diagram.nodes
        x, y = (nodes[sample.diagram.find(letter)] for letter in "XY")
        places, regions = probe_places(sample, rows, cols), image_regions(sample, rows, cols)
        centres = [patch_at(node.x, node.y, rows, cols) for node in nodes]
        assert (node_masks(sample.diagram, rows, cols)[:, centres] == np.eye(6)).all()
        for masks in (places["both nodes"], [regions["node X"], regions["node Y"]]):
            assert [np.array(names(sample))[mask[centres]].tolist() for mask in masks] == [["X"], ["Y"]]
        assert list(regions["other nodes"][centres]) == [name not in "XY" for name in names(sample)]
        middle = patch_at((x.x + y.x) / 2, (x.y + y.y) / 2, rows, cols)
        assert places["edge middle"][0][middle] and regions["edge"][middle]
        assert places["edge middle"][0].sum() < regions["edge"].sum()
        assert not regions["arrowhead"][centres].any()
        apart = [mask for key, mask in regions.items() if key != "arrowhead"]
        assert (np.sum(apart, axis=0) == 1).all()


@pytest.mark.parametrize("side", [8, 64])
def test_the_ends_hold_the_arrowhead(side):
    for sample in [*odd_samples("edge_direction"), *evaluation("edge_direction", 5, layout="random", size=512)]:
        solid = sample.diagram.with_edges("style", ["solid"] * len(sample.diagram.edges))
        edge = solid.edge_between(*map(solid.find, sample.target_nodes))
        forth, back = (
            replace(sample, diagram=replace(solid, edges=(arrow,)))
            for arrow in (edge, replace(edge, source=edge.target, target=edge.source))
        )
        # Reversing a slanted line shifts its antialiasing a little, so count only the pixels that really change.
        differs = np.abs(np.asarray(forth.image, dtype=int) - np.asarray(back.image)).max(axis=2) > 60
        patches = differs.reshape(side, 512 // side, side, -1).any(axis=(1, 3)).ravel()
        ends = probe_places(sample, side, side)["edge ends"]
        assert not (patches & ~image_regions(sample, side, side)["arrowhead"]).any()
        assert all((patches & end).any() for end in ends)
        first = solid.nodes[solid.find(sample.target_nodes[0])]
        rows, cols = (np.mgrid[:side, :side].reshape(2, -1) + 0.5) / side
        assert np.less(*(np.hypot(cols - first.x, rows - first.y)[end].mean() for end in ends))


def test_the_background_holds_no_edge_of_either_twin():
    first, second = evaluation("edge_count", 1, size=512)[3:5]
    second = replace(second, diagram=replace(second.diagram, nodes=first.diagram.nodes))
    changed = changed_patches(first, second, 32)
    assert (changed & image_regions(first, 32, 32)["background"]).any()
    regions = image_regions(first, 32, 32, twin=second)
    assert not (changed & ~regions["edges"] & ~regions["nodes"]).any()
    assert not (changed & regions["background"]).any()


def test_a_missing_letter_leaves_its_places_empty():
    for sample in absent(training("edge_color", 2)):
        has = [letter in names(sample) for letter in "AB"]
        places, regions = probe_places(sample, 8, 8), image_regions(sample, 8, 8)
        assert (list(places), list(regions)) == expected_names("edge_color")
        assert [mask.any() for mask in places["both nodes"]] == [regions[f"node {x}"].any() for x in "AB"] == has
        assert {mask.any() for mask in [*places["edge middle"], *places["edge ends"], regions["edge"]]} == {all(has)}


def test_links_agree_with_networkx():
    for sample in odd_samples("edge_existence"):
        adjacency = nx.to_numpy_array(graph(sample.diagram))
        assert links(sample.diagram).dtype == np.int8
        assert np.array_equal(links(sample.diagram), adjacency + 2 * adjacency.T)


def test_a_users_image_has_a_target_and_a_background():
    class Boxed(Sample):
        diagram = image = None

        def regions(self, rows, cols):
            return np.where(np.eye(rows, cols), REGIONS.index("target_node"), REGIONS.index("background"))

    regions = {name: mask.tolist() for name, mask in image_regions(Boxed(), 2, 2).items()}
    assert regions == {"target": [True, False, False, True], "background": [False, True, True, False]}
