import math

import networkx as nx
import numpy as np
import pytest

from diagram_probe.data_gen.aspects.graphs import all_graphs


def digraph(table, index):
    graph = nx.empty_graph(table.nodes, nx.DiGraph)
    graph.add_edges_from(table[index])
    return graph


@pytest.mark.parametrize(("nodes", "edges"), [(4, 4), (5, 6), (6, 5)])
def test_a_table_holds_each_graph_once_and_agrees_with_networkx(nodes, edges):
    table = all_graphs(nodes, edges)
    assert len(table) == len(set(table.codes.tolist())) == math.comb(math.comb(nodes, 2), edges) * 2**edges
    table = table.select(np.random.default_rng(0).choice(len(table), 200, replace=False))
    graphs = [digraph(table, index) for index in range(len(table))]
    last = nodes - 1
    assert {len(graph.to_undirected().edges) for graph in graphs} == {edges}
    assert table.reaches(last, 0).tolist() == [nx.has_path(graph, last, 0) for graph in graphs]
    assert table.degree(last, end=1).tolist() == [graph.in_degree(last) for graph in graphs]
    degrees = [(*graph.in_degree, *graph.out_degree) for graph in graphs]
    keys = table.degrees().tolist()
    assert len(set(degrees)) == len(set(keys)) == len(set(zip(degrees, keys, strict=True)))


@pytest.mark.parametrize(("nodes", "edges"), [(4, 4), (6, 4)])
def test_graphs_share_a_shape_exactly_if_they_are_isomorphic(nodes, edges):
    table = all_graphs(nodes, edges)
    table = table.select(np.random.default_rng(0).choice(len(table), 50, replace=False))
    graphs, shapes = [digraph(table, index) for index in range(len(table))], table.shapes()
    assert 5 < len(set(shapes)) < 40
    assert (shapes[:, None] == shapes).tolist() == [[nx.is_isomorphic(g, h) for g in graphs] for h in graphs]
