"""Built-in aspects and layouts straight from their YAML files, and datasets shared between tests."""

from functools import cache
from importlib.resources import files

import networkx as nx
import yaml
from hydra.utils import get_class

from diagram_probe.data_gen import evaluation_set, train_set

CONF = files("diagram_probe.conf")


def _names(group):
    return sorted(file.name.removesuffix(".yaml") for file in (CONF / group).iterdir())


ASPECTS, LAYOUTS = _names("aspect"), _names("layout")


def build(group, name, /, **overrides):
    config = yaml.safe_load((CONF / group / f"{name}.yaml").read_text()) | overrides
    return get_class(config.pop("_target_"))(**config)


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
