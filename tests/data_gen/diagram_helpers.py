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
