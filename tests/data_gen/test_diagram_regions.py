from dataclasses import replace

import numpy as np
import pytest
from diagram_helpers import ASPECTS, absent, aspect, evaluation, names, training

from diagram_probe.data_gen import REGIONS

GRIDS = [(8, 8), (16, 16), (24, 24), (8, 32), (64, 64)]
TARGET_NODE, OTHER_NODES, TARGET_EDGE, OTHER_EDGES, BACKGROUND = range(5)
EDGE_ASPECTS = ["edge_color", "edge_direction", "edge_existence", "edge_style"]


def region_at(regions, x, y):
    return REGIONS[regions[int(y * regions.shape[0]), int(x * regions.shape[1])]]


@pytest.mark.parametrize("name", ASPECTS)
def test_targets_own_patches_on_every_grid(name):
    letters = "" if name.endswith("count") else "AB" if name in [*EDGE_ASPECTS, "multi_hop_path"] else "A"
    assert aspect(name).has_target == bool(letters)
    for sample in evaluation(name, 10, layout="random")[:20]:
        for grid in GRIDS:
            regions = sample.regions(*grid)
            assert (regions.shape, regions.dtype) == (grid, np.uint8)
            assert (TARGET_EDGE in regions) == (name in EDGE_ASPECTS)
            for node in sample.diagram.nodes:
                assert (region_at(regions, node.x, node.y) == "target_node") == (node.name in letters)


@pytest.mark.parametrize("name", ASPECTS)
def test_target_regions_say_nothing_about_the_label(name):
    for grid in GRIDS:
        maps = np.array([sample.regions(*grid) for sample in evaluation(name, 2)])
        for region in (TARGET_NODE, TARGET_EDGE):
            assert ((maps == region) == (maps[0] == region)).all()


@pytest.mark.parametrize("side", [8, 32, 64])
def test_regions_cover_their_ink(side):
    def inked(sample):
        pixels = np.asarray(sample.image).min(axis=2) < 250
        return pixels.reshape(side, 512 // side, side, -1).any(axis=(1, 3))

    for sample in evaluation("edge_direction", 4, layout="random", size=512):
        regions, diagram = sample.regions(side, side), sample.diagram
        assert (regions[inked(sample)] != BACKGROUND).all()
        ab = tuple(edge for edge in diagram.edges if edge.joins(0, 1))
        target = replace(sample, diagram=replace(diagram, nodes=diagram.nodes[:2], edges=ab))
        assert set(regions[inked(target)]) == {TARGET_NODE, TARGET_EDGE}
        assert (regions != BACKGROUND).sum() < 2.2 * inked(sample).sum()


def test_other_nodes_and_edges_are_marked_as_such():
    for sample in evaluation("node_color", 1, layout="random"):
        regions, nodes = sample.regions(64, 64), sample.diagram.nodes
        assert [region_at(regions, node.x, node.y) for node in nodes] == ["target_node"] + ["other_nodes"] * 4
        for edge in sample.diagram.edges:
            p, q = nodes[edge.source], nodes[edge.target]
            assert region_at(regions, (p.x + q.x) / 2, (p.y + q.y) / 2) == "other_edges"


def test_a_missing_letter_has_no_region():
    for sample in absent(training("node_color", 1)):
        assert TARGET_NODE not in sample.regions(16, 16)
    for sample in absent(training("edge_color", 2)):
        assert (TARGET_EDGE in sample.regions(16, 16)) == ({"A", "B"} <= set(names(sample)))
