"""What a sampler starts from: placed nodes and its sources of randomness."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import TypeVar

import numpy as np

from ...errors import UsageError
from ..diagram import Diagram, Edge, Node
from ..placement import Positions
from ..stimulus import Stimulus
from ..style import EDGE_STYLES
from .graphs import A, Graph, node_pairs, random_graph

T = TypeVar("T")


def shuffled(rng: np.random.Generator, items: Iterable[T]) -> list[T]:
    """The items in a random order, as they are and not as NumPy scalars."""
    ordered = list(items)
    return [ordered[index] for index in rng.permutation(len(ordered))]


@dataclass(frozen=True, kw_only=True)
class Scene:
    """The part of one diagram that is settled before its label is looked at.

    Attributes:
        nodes: Placed nodes with random colours and shapes. They read A, B, C and so on, except that in
            training an aspect with target nodes gets random letters on all the others.
        spare: A letter that no node reads.
        rng: This diagram's own generator.
        shared_rng: In training, a generator that gives the same numbers to the `index`-th diagram of every
            class, so that whatever it decides is exactly balanced. In a test set it is `rng`, because
            the statistics need independent diagrams.
        index: The diagram's number within its class.
        training: Whether the diagram is for the training set.
        pins_a: Whether the layout promises that node 0 reads the first target letter.
        stimulus: The `diagram` and `render` settings.
    """

    nodes: tuple[Node, ...]
    spare: str
    rng: np.random.Generator
    shared_rng: np.random.Generator
    index: int
    training: bool
    pins_a: bool
    stimulus: Stimulus

    @property
    def pairs(self) -> Graph:
        """Every pair of nodes, as indexes. The first is (A, B)."""
        return node_pairs(len(self.nodes))

    def random_graph(self, edges: int, *, among: Graph | None = None) -> Graph:
        """Join `edges` pairs of nodes, out of all or `among` those given, each in a random direction."""
        pairs = self.pairs if among is None else among
        if edges > len(pairs):
            raise UsageError(f"cannot draw {edges} edges between {len(pairs)} pairs of nodes")
        return random_graph(self.rng, edges, among=pairs)

    def connect(self, pairs: Iterable[tuple[int, int]]) -> Diagram:
        """The nodes joined by (source, target) `pairs`, in random styles and colours."""
        pairs = list(pairs)
        colors = iter(_dealt(self.rng, self.stimulus, self.stimulus.colors, len(pairs)))
        # Shuffled, or the order of drawing would mark an edge wherever two of them cross.
        edges = (
            Edge(int(source), int(target), next(colors), EDGE_STYLES[self.rng.integers(len(EDGE_STYLES))])
            for source, target in shuffled(self.rng, pairs)
        )
        return Diagram(self.nodes, tuple(edges))

    def values_around(
        self, label: str, *, at: int, count: int, labels: Sequence[str], among: Iterable[str]
    ) -> list[str]:
        """`count` values from `among`, with `label` at index `at`. They are distinct unless attributes are independent.

        The other `labels` are used first. With few labels, all of them are then in every diagram, and the
        set of values says nothing about the class.
        """
        if self.stimulus.independent:
            values = _dealt(self.rng, self.stimulus, among, count - 1)
        else:
            rivals = shuffled(self.rng, (value for value in labels if value != label))
            fillers = shuffled(self.rng, (value for value in among if value not in labels))
            values = shuffled(self.rng, (rivals + fillers)[: count - 1])
        values.insert(at, label)
        return values

    def random_order(self) -> list[int]:
        """The nodes' indexes in a random order, but with a pinned node first."""
        order = shuffled(self.rng, range(len(self.nodes)))
        return sorted(order, key=lambda index: index != A) if self.pins_a else order

    def keep(self, count: int) -> "Scene":
        """This scene with only `count` of its nodes, chosen at random, in their places."""
        if not 0 <= count <= len(self.nodes):
            raise UsageError(f"cannot keep {count} nodes when diagram.nodes is {len(self.nodes)}")
        return replace(self, nodes=tuple(self.nodes[index] for index in sorted(self.random_order()[:count])))

    def restyled(self) -> "Scene":
        """This scene with its nodes' colours and shapes drawn anew."""
        names, places = [node.name for node in self.nodes], [(node.x, node.y) for node in self.nodes]
        return replace(self, nodes=_random_nodes(self.rng, self.stimulus, names, places))


def new_scene(
    stimulus: Stimulus,
    positions: Positions,
    rng: np.random.Generator,
    *,
    keep: Sequence[str],
    training: bool,
    shared_rng: np.random.Generator | None = None,
    index: int = 0,
    pins_a: bool = False,
) -> Scene:
    """Nodes at `positions`, for an aspect whose target nodes read `keep`."""
    renames = training and keep
    *names, spare = random_letters(rng, stimulus, keep=keep) if renames else stimulus.alphabet[: stimulus.nodes + 1]
    return Scene(
        nodes=_random_nodes(rng, stimulus, names, positions.tolist()),
        spare=spare,
        rng=rng,
        shared_rng=shared_rng or rng,
        index=index,
        training=training,
        pins_a=pins_a,
        stimulus=stimulus,
    )


def _dealt(rng: np.random.Generator, stimulus: Stimulus, values: Iterable[str], count: int) -> list[str]:
    """Distinct values while they last, or independent ones."""
    if stimulus.independent:
        options = list(values)
        return [options[index] for index in rng.integers(len(options), size=count)]
    return list(islice(cycle(shuffled(rng, values)), count))


def _random_nodes(
    rng: np.random.Generator, stimulus: Stimulus, names: Sequence[str], places: Sequence[Sequence[float]]
) -> tuple[Node, ...]:
    colors, shapes = (_dealt(rng, stimulus, values, len(names)) for values in (stimulus.colors, stimulus.shapes))
    looks = zip(names, colors, shapes, strict=True)
    return tuple(Node(*look, x, y) for look, (x, y) in zip(looks, places, strict=True))


def random_letters(rng: np.random.Generator, stimulus: Stimulus, *, keep: Sequence[str]) -> list[str]:
    """A letter for each node and one spare. Those in `keep` stay on their usual nodes; no other node reads A.

    If labelled diagrams always read A to E, the spare would occur in ⊥ diagrams only, and a probe could
    look for it instead of looking for A. So it comes from the same pool as the other letters.
    """
    pool = iter(shuffled(rng, (letter for letter in stimulus.alphabet[1:] if letter not in keep)))
    usual = stimulus.alphabet[: stimulus.nodes]
    return [letter if letter in keep else next(pool) for letter in usual] + [next(pool)]
