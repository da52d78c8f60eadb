"""The interface of an aspect: a question, its labels, and a way to read and to draw each label."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ..diagram import Diagram
from ..options import with_defaults
from ..placement import random_positions
from ..seeding import generator
from ..stimulus import DEFAULT_STIMULUS, USUAL_LETTERS, Stimulus
from ..style import COLORS, RGB, SHAPES
from .question import Question
from .scene import Scene, new_scene, shuffled

FEATURES = (
    *("node_colors", "node_shapes", "node_count", "letters", "edge_colors", "edge_styles", "edge_count"),
    *("degrees", "total_degrees", "sorted_degrees", "other_edges", "graph_shape", "ink"),
)

# A label must turn up _MIN_HITS times in _TRIAL_DRAWS, after which _MAX_DRAWS all but never run out.
_TRIAL_DRAWS, _MIN_HITS, _MAX_DRAWS = 3_000, 5, 30_000
_NUMBERS = tuple(map(str, range(100)))


class Aspect(Question):
    """Something to ask about a diagram. A subclass writes `label_of` or `sample`, or best both.

    Attributes:
        target_nodes: The nodes that the question names; empty for a global aspect. A class gives them by their
            usual letters, and an instance holds the letters that they read under its stimulus.
        target_edge: Whether the question is about the place between its two target nodes.
        extra_edges: How many more edges than nodes a diagram has unless `diagram.edges` is set.
        default_options: The keys allowed under `options`, with their defaults.
        options: The config's options, over those defaults.
        defined_by: The audit's features that spell out the label, and so are no shortcut to it.
        link_labels: If the label depends only on how the two targets are joined, its value when they are not,
            when the first points at the second, and when the second points at the first. None is ⊥.
        stimulus: The `diagram` and `render` settings.
    """

    target_nodes: tuple[str, ...] = ()
    target_edge: ClassVar[bool] = False
    extra_edges: ClassVar[int] = 0
    default_options: ClassVar[Mapping[str, Any]] = {}
    defined_by: ClassVar[tuple[str, ...]] = ()
    link_labels: ClassVar[tuple[str | None, str, str] | None] = None
    _edges_vary: ClassVar[bool] = False  # around `diagram.edges`

    def __init__(
        self,
        *,
        name: str,
        question: str,
        labels: Sequence[str] | None = None,
        choices: Mapping[str, str] | None = None,
        aliases: Mapping[str, Sequence[str]] | None = None,
        options: Mapping[str, Any] | None = None,
        stimulus: Stimulus = DEFAULT_STIMULUS,
    ) -> None:
        self.name, self.stimulus = name, stimulus
        self.options = with_defaults(f"aspect {name}", options, self.default_options)
        self._check_class()
        self.target_nodes = tuple(stimulus.alphabet[USUAL_LETTERS.index(letter)] for letter in self.target_nodes)
        labels = self.default_labels() if labels is None else labels
        super().__init__(name=name, question=question, labels=labels, choices=choices, aliases=aliases)
        bare = {label: re.sub(r"(?<=\S) \([^()]*\)$", "", text) for label, text in self.choices.items()}
        uses = Counter(text.casefold() for text in bare.values())  # a note stays if it tells two choices apart
        self.replies |= {label: text for label, text in bare.items() if uses[text.casefold()] == 1}
        for label, words in self.aliases.items():  # "violet" no longer means purple in a palette that has both
            self.aliases[label] = tuple(word for word in words if word not in (self.drawable or ()))
        self._check_settings()
        self._try_sampler()

    @property
    def drawable(self) -> tuple[str, ...] | None:
        """The labels that can be drawn; None accepts any. A subclass may set it as a plain attribute."""
        return None

    @property
    def has_target(self) -> bool:
        """Whether the question points at one part of the diagram."""
        return bool(self.target_nodes)

    @property
    def reads_labels(self) -> bool:
        """Whether the class has a `label_of`."""
        return type(self).label_of is not Aspect.label_of

    @property
    def colors(self) -> dict[str, RGB]:
        """The palette, by name."""
        return self.stimulus.colors

    @property
    def edges(self) -> int:
        """How many edges to draw."""
        return self.stimulus.edges or self.stimulus.nodes + self.extra_edges

    def default_labels(self) -> Sequence[str]:
        """The labels when the config gives none."""
        if self.drawable is None:
            self._refuse("needs labels in its YAML file, or `drawable` in its class")
        return self.drawable

    def label_of(self, diagram: Diagram) -> str | None:
        """The true answer for any diagram, even one outside `labels`. None is ⊥: the question has no answer."""
        self._refuse("cannot read the label of a diagram, since its class has no `label_of`")

    def find_targets(self, diagram: Diagram) -> tuple[int, ...] | None:
        """The indexes of the target nodes, or None unless exactly one node reads each of their letters."""
        names = [node.name for node in diagram.nodes]
        if any(names.count(letter) != 1 for letter in self.target_nodes):
            return None
        return tuple(map(names.index, self.target_nodes))

    def sample(self, label: str, scene: Scene) -> Diagram:
        """A diagram whose answer is `label`, drawn with the generators of `scene` and no others.

        By default, graphs, colours and shapes are drawn at the scene's positions until `label_of` gives `label`.
        """
        for _ in range(_MAX_DRAWS):
            if self.label_of(diagram := self._any_diagram(scene)) == label:
                return diagram
        self._refuse(f"none of {_MAX_DRAWS} diagrams at one set of positions has the label {label!r}; write `sample`")

    def sample_absent(self, label: str, scene: Scene) -> Diagram:
        """A ⊥ diagram, for which the question has no answer.

        By default it is a diagram of class `label` with one target node renamed. A global aspect has
        nothing to rename, and gets nodes without edges.
        """
        if not self.has_target:
            return scene.connect([])
        diagram = self.sample(label, scene)
        lost = shuffled(scene.rng, self.target_nodes)[0]
        names = [scene.spare if node.name == lost else node.name for node in diagram.nodes]
        return diagram.with_nodes("name", names)

    def draw(self, label: str, scene: Scene, *, absent: bool = False) -> Diagram:
        """`sample` or `sample_absent`, checked, so that a faulty sampler is an error and not a wrong number."""
        method, wanted = (self.sample_absent, None) if absent else (self.sample, label)
        diagram = method(label, scene)
        if not isinstance(diagram, Diagram):
            self._refuse(f"{method.__name__} must return a Diagram, as scene.connect does, got {diagram!r}")
        if self.reads_labels and (found := self.label_of(diagram)) != wanted:
            drawn = f"nodes {''.join(node.name for node in diagram.nodes)!r} and {len(diagram.edges)} edges"
            self._refuse(f"label_of must give {wanted!r} for a diagram from {method.__name__} ({drawn}), got {found!r}")
        if not {(node.x, node.y) for node in diagram.nodes} <= {(node.x, node.y) for node in scene.nodes}:
            self._refuse(f"{method.__name__} moved a node, but positions belong to the layout")
        if unknown := {part.color for parts in (diagram.nodes, diagram.edges) for part in parts} - set(self.colors):
            self._refuse(f"{method.__name__} used {min(unknown)!r}, which is not in the palette {list(self.colors)}")
        return diagram

    def _any_diagram(self, scene: Scene) -> Diagram:
        return scene.restyled().connect(scene.random_graph(self.edges))

    def _check_class(self) -> None:
        usual = tuple(USUAL_LETTERS[: self.stimulus.nodes])
        if not set(self.target_nodes) <= set(usual):
            self._refuse(f"target_nodes must be among {', '.join(usual)}, got {self.target_nodes}")
        if self.target_edge and len(self.target_nodes) != 2:
            self._refuse(f"a target edge needs two target_nodes, got {self.target_nodes}")
        if not set(self.defined_by) <= set(FEATURES):
            self._refuse(f"defined_by must be a tuple of some of {', '.join(FEATURES)}, got {self.defined_by!r}")

    def _check_settings(self) -> None:
        """Refuse labels and settings that do not go together."""
        for label in self.labels:
            if self.drawable is not None and label not in self.drawable:
                self._refuse(f"cannot draw the label {label!r} (it can draw {', '.join(self.drawable)})")
        for letter in self._named_letters():
            changed = letter != USUAL_LETTERS[self.stimulus.alphabet.index(letter)]
            if changed and not re.search(rf"\b{letter}\b", self.question):
                self._refuse(f"diagram.targets makes it about node {letter}, but the question is {self.question!r}")

    def _named_letters(self) -> tuple[str, ...]:
        return self.target_nodes

    def _try_sampler(self) -> None:
        """Draw every label once, so that what cannot be drawn is refused before any long work."""
        rng = generator("trial")
        positions = random_positions(rng, self.stimulus.nodes)
        scene = new_scene(self.stimulus, positions, rng, keep=self.target_nodes, training=True)
        if type(self).sample is Aspect.sample:
            self._try_chance(scene)
        for label in self.labels:
            edges = len(self.draw(label, scene).edges)
            if self.stimulus.edges not in (None, edges) and not self._edges_vary:
                self._refuse(f"chooses its own number of edges, and would ignore diagram.edges={self.stimulus.edges}")
        self.draw(self.labels[0], scene, absent=True)

    def _try_chance(self, scene: Scene) -> None:
        hits: Counter[str | None] = Counter()
        for _ in range(_TRIAL_DRAWS):
            hits[self.label_of(self._any_diagram(scene))] += 1
            rarest = min(self.labels, key=hits.__getitem__)
            if hits[rarest] >= _MIN_HITS:
                return
        drawn = f"{_TRIAL_DRAWS} random diagrams with {self.stimulus.nodes} nodes and {self.edges} edges"
        self._refuse(
            f"cannot draw the label {rarest!r}: for {drawn}, label_of gave {dict(hits.most_common(8))}. "
            "Change the labels or diagram.edges, or write `sample`"
        )

    def _known_labels(self) -> Sequence[str]:
        # Any label of the same kind may keep its entry, so that one file serves all labels and all stimuli.
        own = self.drawable or self.labels
        kinds = _NUMBERS, (*COLORS, *self.colors), tuple(SHAPES)
        return [*own, *(label for kind in kinds if set(own) <= set(kind) for label in kind)]
