"""Built-in aspects and layouts straight from their YAML files, and datasets shared between tests."""

from functools import cache
from importlib.resources import files

import networkx as nx
from hydra.utils import get_class
from omegaconf import OmegaConf

from diagram_probe.data_gen import Stimulus, evaluation_set, train_set

CONF = files("diagram_probe.conf")


def _names(group):
    return sorted(file.name.removesuffix(".yaml") for file in (CONF / group).iterdir())


ASPECTS, LAYOUTS = _names("aspect"), _names("layout")


@cache
def _settings(group, name, targets):
    root = OmegaConf.create({"diagram": {"targets": targets}, group: OmegaConf.load(CONF / group / f"{name}.yaml")})
    return OmegaConf.to_container(root[group], resolve=True)


def build(group, name, /, *, stimulus=None, **overrides):
    stimulus = stimulus or Stimulus()
    config = _settings(group, name, stimulus.targets) | overrides
    return get_class(config.pop("_target_"))(**config, stimulus=stimulus)


@cache
def aspect(name):
    return build("aspect", name)


@cache
def training(name, per_class, *, seed=0, size=224):
    return train_set(aspect(name), per_class=per_class, seed=seed, size=size)


@cache
def evaluation(name, per_class, *, layout="fixed", subset=0, seed=0, size=224):
    return evaluation_set(aspect(name), build("layout", layout), subset, per_class=per_class, seed=seed, size=size)


def labelled(dataset):
    return [sample for sample in dataset if sample.label is not None]


def absent(dataset):
    return [sample for sample in dataset if sample.label is None]


def names(sample):
    return [node.name for node in sample.diagram.nodes]


def graph(diagram):
    result = nx.DiGraph()
    result.add_nodes_from((index, vars(node)) for index, node in enumerate(diagram.nodes))
    result.add_edges_from((edge.source, edge.target, vars(edge)) for edge in diagram.edges)
    return result


def oracle(name, diagram, targets="AB"):
    """The answer read off the finished diagram, with None for ⊥."""
    g = graph(diagram)
    a, b = ([n for n, letter in g.nodes(data="name") if letter == wanted] for wanted in targets)
    if name == "edge_count":
        return str(len(g.edges)) if g.edges else None
    if not a:
        return None
    if name == "node_count":
        return str(len(a))
    (a,) = a
    if name in ("node_color", "node_shape"):
        return g.nodes[a][name.removeprefix("node_")]
    if name in ("in_degree", "out_degree"):
        return str(getattr(g, name)(a))
    if not b:
        return None
    (b,) = b
    edge = g.get_edge_data(a, b) or g.get_edge_data(b, a)
    if name == "multi_hop_path":
        return None if edge else "exist" if nx.has_path(g, a, b) else "not exist"
    if name == "edge_existence":
        return "exist" if edge else "not exist"
    if edge is None:
        return None
    if name == "edge_direction":
        return "forward" if g.has_edge(a, b) else "backward"
    return edge[name.removeprefix("edge_")]
