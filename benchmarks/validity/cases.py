"""Planted models. Each says what its states hold, and so whether they should be called decodable."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from .facts import SIDE, Facts

Plant = Callable[[Facts, np.random.Generator], list[np.ndarray]]
"""Gives features as (images, features) for a token, or (images, patches, features). Noise is added to them."""


@dataclass(frozen=True)
class Case:
    aspect: str
    name: str
    plant: Plant
    is_signal: bool = False
    component: str = "lm_text"
    shuffled: bool = False
    """Whether the probe is trained on shuffled labels."""
    buried: bool = False
    """Whether its one feature lies on the tenth strongest of many random factors, in one wide layer of 31."""


def _bayes_80(facts: Facts, rng: np.random.Generator) -> list[np.ndarray]:
    return [ndtri(0.8) * (facts.label[:, :1] - facts.label[:, 1:])]


def _blurred(degrees: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The right one of five numbers half of the time, and else mostly a neighbour."""
    return np.asarray(np.eye(5)[np.clip(np.round(degrees + rng.normal(0, 0.9, degrees.shape)), 0, 4).astype(int)])


def _nothing(facts: Facts, rng: np.random.Generator) -> list[np.ndarray]:
    return [np.zeros((len(facts), 1))]


def _named_nodes(facts: Facts, rng: np.random.Generator) -> list[np.ndarray]:
    return [facts.at_nodes(facts.colors, facts.shapes, facts.letters)]


def _faint_nodes(facts: Facts, rng: np.random.Generator) -> list[np.ndarray]:
    """Weaker towards the left, so that layouts differ."""
    return [facts.at_nodes(facts.colors * (0.15 + 0.3 * facts.places.real[..., None]), facts.letters)]


def _with_outliers(facts: Facts, rng: np.random.Generator) -> list[np.ndarray]:
    """Large models give a few blank patches a huge norm."""
    [faint] = _faint_nodes(facts, rng)
    outliers = np.zeros((len(facts), SIDE**2, 8))
    outliers[np.arange(len(facts)), rng.integers(SIDE**2, size=len(facts))] = rng.normal(0, 200, (len(facts), 8))
    return [faint, outliers]


def _unnamed_nodes(facts: Facts, rng: np.random.Generator) -> list[np.ndarray]:
    return [facts.at_nodes(facts.colors, facts.shapes), facts.everywhere(facts.letters.sum(1))]


def _top_left_color(facts: Facts, rng: np.random.Generator) -> list[np.ndarray]:
    return [facts.colors[np.arange(len(facts)), np.abs(facts.places).argmin(1)]]


def _edges(*named: int) -> Plant:
    """Nodes show their letters, and edges their looks and whether they touch all the named nodes."""

    def plant(facts: Facts, rng: np.random.Generator) -> list[np.ndarray]:
        marks = [facts.touches(*named)] if named else []
        return [facts.at_nodes(facts.letters), facts.at_edges(facts.edge_colors, facts.edge_styles, *marks)]

    return plant


def _arrowheads(facts: Facts, rng: np.random.Generator) -> list[np.ndarray]:
    """Each edge shows where it points, and each node its letter and how many arrows come and go."""
    span = facts.places[:, None] - facts.places[..., None]
    heading = np.stack([span.real, span.imag], 3) * facts.arrows[..., None]
    degrees = np.stack([facts.arrows.sum(1), facts.arrows.sum(2)], 2)
    return [facts.at_edges(heading), facts.at_nodes(facts.letters, degrees)]


def _styles_at_nodes(facts: Facts, rng: np.random.Generator) -> list[np.ndarray]:
    styles = facts.edge_styles.sum(1) + facts.edge_styles.sum(2)
    return [facts.at_nodes(facts.letters, styles / np.maximum(styles.sum(2, keepdims=True), 1))]


def _label_on_a(facts: Facts, rng: np.random.Generator) -> list[np.ndarray]:
    return [facts.at_nodes(facts.letters, facts.letters[..., :1] * facts.label[:, None])]


def _degrees(name: str) -> Plant:
    """One of the audit's features, with every value of every column apart, so that a probe makes the most of it."""
    return lambda facts, rng: [np.eye(5)[facts.shortcut(name).astype(int)].reshape(len(facts), -1)]


def _shortcuts(*names: str) -> Plant:
    return lambda facts, rng: [2000 * (facts.shortcut("ink") - 0.2), *(3 * facts.shortcut(name) for name in names)]


_GRAPH = ("total_degrees", "sorted_degrees", "graph_shape", "edge_count")


def _count(facts: Facts) -> np.ndarray:
    return np.asarray(0.35 * facts.label)


CASES = [
    Case("node_color", "Each node's colour and letter on its patches", _named_nodes, True, "vision"),
    Case("node_color", "The same, faint, and fainter to the left", _faint_nodes, True, "vision"),
    Case("node_color", "The same, with one patch of each image at 300 times the norm", _with_outliers, True, "vision"),
    Case("node_color", "A's colour in the background alone", lambda f, _: [f.in_background(f.label)], True, "vision"),
    Case("node_color", "Colours on their nodes, and letters everywhere", _unnamed_nodes, False, "vision"),
    Case("node_color", "Colours and letters on their nodes, shuffled labels", _named_nodes, False, "vision", True),
    Case("node_color", "The colours on show", lambda f, _: [f.colors.sum(1)]),
    Case("node_color", "The colours and shapes on show, and ink", _shortcuts("node_colors", "node_shapes")),
    Case("node_color", "The colour of the top left node", _top_left_color),
    Case(
        "in_degree", "A's degree, right half of the time", lambda f, rng: [_blurred(f.arrows.sum(1)[:, 0], rng)], True
    ),
    Case(
        "in_degree",
        "Each node's letter and degree, right half of the time",
        lambda f, rng: [f.at_nodes(_blurred(f.arrows.sum(1), rng), f.letters)],
        True,
        "vision",
    ),
    Case("in_degree", "All degrees, sorted", _degrees("sorted_degrees")),
    Case("in_degree", "The same, with A's number of edges, the graph's shape and ink", _shortcuts(*_GRAPH)),
    Case(
        "in_degree",
        "Each node's degree, without its letter",
        lambda f, _: [f.at_nodes(np.eye(5)[f.arrows.sum(1).astype(int)])],
        False,
        "vision",
    ),
    Case("edge_style", "Each edge's style on its patches, and a mark on AB", _edges(0, 1), True, "vision"),
    Case("edge_style", "The label at 80% Bayes accuracy", _bayes_80, True, buried=True),
    Case("edge_style", "Styles on their edges, and letters on their nodes", _edges(), False, "vision"),
    Case("edge_style", "Each node's letter and the styles of its edges", _styles_at_nodes, False, "vision"),
    Case("edge_style", "Styles on their edges, and a mark on every edge of A", _edges(0), False, "vision"),
    Case("edge_style", "Styles on their edges and a mark on AB, shuffled labels", _edges(0, 1), False, "vision", True),
    Case("edge_style", "The label, shuffled labels", lambda f, _: [f.label], shuffled=True),
    Case("edge_style", "The styles of A's edges", lambda f, _: [(f.edge_styles * f.touches(0)).sum((1, 2))]),
    Case("edge_style", "Noise", _nothing),
    Case("edge_direction", "The label at 80% Bayes accuracy", _bayes_80, True, buried=True),
    Case("edge_direction", "Every node's degrees", _degrees("degrees")),
    Case("edge_direction", "The same, with the graph's shape and ink", _shortcuts("degrees", *_GRAPH)),
    Case("edge_direction", "Each edge's heading, and each node's letter and degrees", _arrowheads, False, "vision"),
    Case("edge_existence", "The label on A's patches", _label_on_a, True, "vision"),
    Case("edge_existence", "Every node's number of edges", _degrees("total_degrees")),
    Case("edge_existence", "Every node's degrees, the graph's shape and ink", _shortcuts("degrees", *_GRAPH)),
    Case("edge_existence", "Edges, and letters on their nodes", _edges(), False, "vision"),
    Case("edge_count", "The count, faint, on every patch", lambda f, _: [f.everywhere(_count(f))], True, "vision"),
    Case("edge_count", "The count as one number", lambda f, _: [f.label @ np.arange(5)[:, None]], True),
    Case("edge_count", "The amount of ink", _shortcuts()),
    Case("edge_count", "Ink, and the nodes' colours and shapes", _shortcuts("node_colors", "node_shapes")),
    Case(
        "edge_count",
        "The count on every patch, shuffled labels",
        lambda f, _: [f.everywhere(f.label)],
        False,
        "vision",
        True,
    ),
    Case("edge_count", "Noise", lambda f, _: [np.zeros((len(f), SIDE**2, 1))], False, "vision"),
]
