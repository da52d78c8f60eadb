"""What a sampler starts from: placed nodes and its sources of randomness."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TypeVar

import numpy as np

from .diagram import Diagram, Edge, Node
from .placement import Positions
from .style import COLORS, EDGE_STYLES, NODE_COUNT, SHAPES

T = TypeVar("T")

LETTERS = "ABCDE"
# Letters for nodes that the question does not name. P and R are left out for looking like B.
BYSTANDERS = "BCDEFGHKLNSTU"


def shuffled(rng: np.random.Generator, items: Iterable[T]) -> list[T]:
    """The items in a random order, as they are and not as NumPy scalars."""
    ordered = list(items)
    return [ordered[index] for index in rng.permutation(len(ordered))]


@dataclass(frozen=True, kw_only=True)
class Scene:
    """The part of one diagram that is settled before its label is looked at.

    Attributes:
        nodes: Five placed nodes with distinct random colours and shapes. They read A to E, except that in
            training an aspect with target nodes gets random letters on all the others.
        spare: A letter that no node reads.
        rng: This diagram's own generator.
        shared_rng: In training, a generator that gives the same numbers to the `index`-th diagram of every
            class, so that whatever it decides is exactly balanced. In a test set it is `rng`, because
            the statistics need independent diagrams.
        index: The diagram's number within its class.
        training: Whether the diagram is for the training set.
        pins_a: Whether the layout promises that node 0 reads A.
    """

    nodes: tuple[Node, ...]
    spare: str
    rng: np.random.Generator
    shared_rng: np.random.Generator
    index: int
    training: bool
    pins_a: bool

    def connect(self, pairs: Iterable[tuple[int, int]]) -> Diagram:
        """The nodes joined by (source, target) `pairs`, in distinct random colours and random styles."""
        colors = cycle(shuffled(self.rng, COLORS))
        # Shuffled, or the order of drawing would mark an edge wherever two of them cross.
        edges = (
            Edge(int(source), int(target), next(colors), EDGE_STYLES[self.rng.integers(len(EDGE_STYLES))])
            for source, target in shuffled(self.rng, pairs)
        )
        return Diagram(self.nodes, tuple(edges))


def random_nodes(rng: np.random.Generator, positions: Positions, names: Sequence[str]) -> tuple[Node, ...]:
    """Nodes at `positions`, with distinct colours and each shape once."""
    looks = zip(names, shuffled(rng, COLORS)[:NODE_COUNT], shuffled(rng, SHAPES), strict=True)
    return tuple(Node(*look, float(x), float(y)) for look, (x, y) in zip(looks, positions, strict=True))


def random_letters(rng: np.random.Generator, *, keep: Sequence[str]) -> list[str]:
    """A letter for each node and one spare. Those in `keep` stay on their usual nodes.

    If labelled diagrams always read A to E, the spare would occur in ⊥ diagrams only, and a probe could
    look for it instead of looking for A. So it comes from the same pool as the other letters.
    """
    pool = iter(shuffled(rng, (letter for letter in BYSTANDERS if letter not in keep)))
    return [letter if letter in keep else next(pool) for letter in LETTERS] + [next(pool)]


def distinct_values(
    rng: np.random.Generator, label: str, *, at: int, count: int, labels: Sequence[str], among: Iterable[str]
) -> list[str]:
    """`count` distinct values from `among`, with `label` at index `at`.

    The other `labels` are used first. With few labels, all of them are then in every diagram, and the
    set of values says nothing about the class.
    """
    rivals = shuffled(rng, (value for value in labels if value != label))
    fillers = shuffled(rng, (value for value in among if value not in labels))
    values = shuffled(rng, (rivals + fillers)[: count - 1])
    values.insert(at, label)
    return values
