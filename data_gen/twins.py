"""Counterfactual twins: the same diagram after the smallest single edit that changes its label."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import permutations

import numpy as np

from ..errors import UsageError
from .aspects.aspect import Aspect
from .aspects.question import Question
from .aspects.scene import shuffled
from .dataset import DrawnSample
from .diagram import Diagram, Edge
from .style import EDGE_STYLES


def why_no_twins(aspect: Question) -> str | None:
    """Why no sample of `aspect` can have a twin, or None if they can."""
    if not isinstance(aspect, Aspect):
        return f"aspect {aspect.name} has images, not diagrams that can be edited"
    if not aspect.reads_labels:
        return f"aspect {aspect.name} has no `label_of` to read the label of an edited diagram"
    return None


def twin_of(aspect: Aspect, sample: DrawnSample, rng: np.random.Generator) -> DrawnSample | None:
    """`sample` with one fact changed so that it has another of the aspect's labels; None if no single edit does it.

    Kinds of edit are tried from the smallest to the largest: an arrow flipped; a style, an edge's colour, a letter,
    a shape or a node's colour changed; an edge moved; an edge added or removed. `rng` orders the edits of a kind.
    Positions, the order of drawing and all else stay as they are.
    """
    if reason := why_no_twins(aspect):
        raise UsageError(f"cannot make twins: {reason}")
    for kind in _kinds_of_edit(sample, rng):
        for diagram in shuffled(rng, kind):
            if (label := aspect.label_of(diagram)) != sample.label and label in aspect.labels:
                return replace(sample, diagram=diagram, label=label)
    return None


def _kinds_of_edit(sample: DrawnSample, rng: np.random.Generator) -> Iterator[Iterable[Diagram]]:
    diagram, stimulus = sample.diagram, sample.stimulus
    edges = list(enumerate(diagram.edges))
    yield (_with_edge(diagram, at, replace(edge, source=edge.target, target=edge.source)) for at, edge in edges)

    yield from _changes(diagram, "edges", "style", EDGE_STYLES)
    yield from _changes(diagram, "edges", "color", stimulus.colors)
    # Moving a target's letter would change what the question is about, and not its answer.
    letters = dict.fromkeys([*stimulus.alphabet[: stimulus.nodes + 1], *(node.name for node in diagram.nodes)])
    yield from _changes(diagram, "nodes", "name", letters, fixed=sample.target_nodes)
    yield from _changes(diagram, "nodes", "shape", stimulus.shapes)
    yield from _changes(diagram, "nodes", "color", stimulus.colors)

    free = [pair for pair in permutations(range(len(diagram.nodes)), 2) if diagram.edge_between(*pair) is None]
    yield (_with_edge(diagram, at, replace(edge, source=u, target=v)) for at, edge in edges for u, v in free)

    unused = [color for color in stimulus.colors if all(edge.color != color for edge in diagram.edges)]
    color, style = shuffled(rng, unused or stimulus.colors)[0], shuffled(rng, EDGE_STYLES)[0]
    added = [_with_edge(diagram, len(edges), Edge(u, v, color, style)) for u, v in free]
    yield [*added, *(_with_edge(diagram, at) for at, _ in edges)]


def _changes(
    diagram: Diagram, parts: str, field: str, values: Collection[str], *, fixed: Collection[str] = ()
) -> Iterator[list[Diagram]]:
    """Every change to `field` of one node or edge: first to a value that none of them has, then to the rest."""
    now = [getattr(part, field) for part in getattr(diagram, parts)]
    rebuild = diagram.with_nodes if parts == "nodes" else diagram.with_edges
    for in_use in (False, True):
        yield [
            rebuild(field, [*now[:at], new, *now[at + 1 :]])
            for at, old in enumerate(now)
            for new in values
            if (new in now) == in_use and new != old and new not in fixed and old not in fixed
        ]


def _with_edge(diagram: Diagram, at: int, *edge: Edge) -> Diagram:
    """`diagram` with `edge`, or nothing, in the place of edge number `at`."""
    return replace(diagram, edges=(*diagram.edges[:at], *edge, *diagram.edges[at + 1 :]))
