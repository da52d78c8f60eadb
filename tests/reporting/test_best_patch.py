import json
from dataclasses import replace

import numpy as np
import pytest
from synthetic_results import CHANCE, cell_of_a, make_job, nodes

from diagram_probe.reporting.results.best_patch import best_patch, clear_layers, tally
from diagram_probe.reporting.results.examples import Example, Place, first_examples
from diagram_probe.reporting.results.jobs import split_jobs
from diagram_probe.reporting.results.maps import PatchMaps, patch_maps

SCENE = Example(b"", "red", (Place("A", 0.8, 0.2), Place("B", 0.2, 0.8)))


def describe(peaks, *, rest=0.0, scene=SCENE, side=20, chance=CHANCE):
    grid = np.full((1, 1, side, side), rest)
    for cell, value in peaks.items():
        grid[0, 0][cell] = value
    return best_patch(PatchMaps([0], [0], grid, grid + 0.01, 1 - grid), 0, 0, scene, chance=chance, clear=True)


def test_a_planted_peak_is_found_at_its_node_in_every_layout():
    (job,) = split_jobs(make_job(layouts=5))
    maps = patch_maps(job, "vision")
    found = [best_patch(maps, s, 2, scene, chance=CHANCE, clear=True) for s, scene in first_examples(job).items()]
    assert [finding.cells for finding in found] == [[cell_of_a(subset, 16)] for subset in range(5)]
    assert tally(found) == "at node A in 5 of 5"


@pytest.mark.parametrize(("cell", "where"), [((4, 16), "node A"), ((16, 4), "node B"), ((4, 11), "no node")])
def test_rows_run_down_and_columns_across(cell, where):
    found = describe({cell: 0.6})
    assert found.headline == f"Best patch at {where}: 60.0%"
    assert "⊥ 40.0% of the time, and scores 61.0%" in found.detail


def test_a_coarse_patch_names_both_nodes_that_it_touches():
    scene = replace(SCENE, places=(Place("A", 0.1, 0.1), Place("B", 0.4, 0.4)))
    assert describe({(0, 0): 0.6}, scene=scene, side=2).where == "at node A and node B"


def test_equalling_chance_is_not_beating_it():
    found = describe({(4, 16): np.float32(0.2)}, chance=0.2)
    assert (found.headline, found.cells) == ("No patch beats chance", [])


def test_ties_name_a_node_only_if_all_lie_at_it():
    assert describe({(4, 16): 1, (4, 15): 1}).headline == "2 patches tie at 100.0%, all at node A"
    split = describe({(4, 16): 1, (16, 4): 1})
    assert (split.where, len(split.cells)) == ("tied", 2)
    assert "1 at node A, 1 at node B" in split.detail
    everywhere = describe({}, rest=0.9)
    assert (everywhere.headline, everywhere.cells) == ("400 patches tie at 90.0%", [])


def test_a_layer_is_clear_only_if_it_is_decodable():
    (weak,), (strong,) = split_jobs(make_job(signal=0.2)), split_jobs(make_job())
    assert weak.peaks()["vision"]["max_acc"] > CHANCE
    assert (clear_layers(weak, "vision"), clear_layers(strong, "vision")) == (set(), {1, 2, 3})


@pytest.mark.parametrize(
    ("letters", "where"),
    [
        (["ABCDE", "ACBDE"], "at node A"),
        (["ABCDE", "BACDE"], "at a node whose letter varies"),
        (["AACDE", "AACDE"], "at a node whose letter varies"),
        ([None, None], ""),
    ],
)
def test_a_node_is_named_only_if_its_letter_stays(letters, where):
    results = make_job(layouts=1)
    diagrams = [
        names and json.dumps({"nodes": [n | {"name": name} for n, name in zip(nodes(0), names, strict=True)]})
        for names in letters
    ]
    (job,) = split_jobs(results.replace(examples=results.examples.assign(diagram=diagrams)))
    assert best_patch(patch_maps(job, "vision"), 0, 2, first_examples(job)[0], chance=CHANCE, clear=True).where == where
