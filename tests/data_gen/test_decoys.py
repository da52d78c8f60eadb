import networkx as nx
import numpy as np
import pytest
from diagram_helpers import aspect, evaluation, graph

import diagram_probe as dp
from diagram_probe.data_gen import Dataset
from diagram_probe.data_gen.audit.strata import shortcut_strata
from diagram_probe.data_gen.decoys import NO_LABEL, Decoys
from diagram_probe.data_gen.training_places import interest, target_places


def decoys(name):
    data = Dataset(evaluation(name, 6))
    return data, Decoys(aspect(name), data)


def test_a_nodes_decoys_are_the_other_nodes():
    data, found = decoys("in_degree")
    assert found.classes[0].T.tolist() == [[graph(s.diagram).in_degree(n) for n in range(1, 5)] for s in data]


def test_a_pairs_decoys_keep_one_end_and_may_have_no_label():
    data, found = decoys("multi_hop_path")

    def label(diagram, pair):
        return NO_LABEL if diagram.edge_between(*pair) else int(not nx.has_path(graph(diagram), *pair))

    pairs = [[(other, 1) for other in (2, 3, 4)], [(0, other) for other in (2, 3, 4)]]
    assert found.classes.tolist() == [[[label(s.diagram, pair) for s in data] for pair in own] for own in pairs]
    assert set(found.classes.ravel()) == {NO_LABEL, 0, 1}


@pytest.mark.parametrize("name", ["node_color", "edge_existence"])
def test_the_patches_drawn_for_training_do_not_give_the_target_away(name):
    data, found = decoys(name)
    for sample, decoy in zip(data, found.samples[0][1], strict=True):
        assert (interest(sample, 32, 32) == interest(decoy, 32, 32)).all()
        assert (np.array(target_places(sample, 32, 32)) != target_places(decoy, 32, 32)).any(1).all()


def test_equal_values_share_a_stratum_and_the_rest_join_their_neighbours():
    test = Dataset(evaluation("edge_style", 30))
    values = np.array([sample.label == "solid" for sample in test]) + np.random.default_rng(0).normal(size=60)
    values[:6] = 0
    strata = shortcut_strata(Dataset([]), [test], [60], values[:, None])
    assert len(set(strata[:6])) == 1 and strata[0] not in strata[6:]
    in_order = strata[6:][values[6:].argsort()]
    assert (np.diff(in_order) != 0).sum() == len(set(in_order)) - 1 < 25 and np.unique_counts(
        in_order
    ).counts.max() == 4
    counts = shortcut_strata(Dataset([]), [test], [60], np.arange(60.0)[:, None])
    assert len(set(counts)) == 60


@pytest.mark.parametrize(
    ("name", "parts", "field", "values"),
    [
        ("node_color", "nodes", "color", 8),
        ("node_shape", "nodes", "shape", 5),
        ("edge_color", "edges", "color", 8),
        ("edge_style", "edges", "style", 2),
        ("in_degree", "nodes", "color", 8),
    ],
)
def test_independent_attributes_coincide_as_often_as_chance_has_it(name, parts, field, values):
    data = dp.make_dataset(
        name, split="test", per_class=600 // values, layouts=1, overrides=["diagram.independent=true"]
    )
    found = np.array([[getattr(part, field) for part in getattr(sample.diagram, parts)[:5]] for sample in data])
    assert (found[:, :1] == found[:, 1:]).mean() == pytest.approx(1 / values, abs=0.035)
