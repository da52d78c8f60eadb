"""The interface of an aspect: a question, its labels, and a way to draw a diagram for each label."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from .diagram import Diagram
from .options import with_defaults
from .question import Question
from .scene import LETTERS, Scene, shuffled


class Aspect(Question, ABC):
    """Something to ask about a diagram. A subclass sets the class attributes and writes `sample`.

    Attributes:
        target_nodes: The letters that the question names, from A to E; empty for a global aspect.
        target_edge: Whether the question is about the place between its two target nodes.
        drawable: The labels that `sample` can draw; None accepts any.
        default_options: The keys allowed under `options`, with their defaults.
        defined_by: The audit's features that spell out the label, and so are no shortcut to it.
        link_labels: If the label depends only on how the two targets are joined, its value when they are not,
            when the first points at the second, and when the second points at the first. None is ⊥.
    """

    target_nodes: ClassVar[tuple[str, ...]] = ()
    target_edge: ClassVar[bool] = False
    drawable: ClassVar[tuple[str, ...] | None] = None
    default_options: ClassVar[Mapping[str, Any]] = {}
    defined_by: ClassVar[tuple[str, ...]] = ()
    link_labels: ClassVar[tuple[str | None, str, str] | None] = None

    def __init__(
        self,
        *,
        name: str,
        question: str,
        labels: Sequence[str],
        choices: Mapping[str, str] | None = None,
        aliases: Mapping[str, Sequence[str]] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(name=name, question=question, labels=labels, choices=choices, aliases=aliases)
        self.options = with_defaults(f"aspect {name}", options, self.default_options)
        self.replies = {label: text.partition(" (")[0] for label, text in self.choices.items()}  # less any note
        self._check()

    @property
    def has_target(self) -> bool:
        """Whether the question points at one part of the diagram."""
        return bool(self.target_nodes)

    @abstractmethod
    def sample(self, label: str, scene: Scene) -> Diagram:
        """A diagram whose answer is `label`, drawn with the generators of `scene` and no others."""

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

    def _check(self) -> None:
        for label in self.labels:
            if self.drawable is not None and label not in self.drawable:
                self._refuse(f"cannot draw the label {label!r} (it can draw {', '.join(self.drawable)})")
        if not set(self.target_nodes) <= set(LETTERS):
            self._refuse(f"target_nodes must be among {', '.join(LETTERS)}, got {self.target_nodes}")
        if self.target_edge and len(self.target_nodes) != 2:
            self._refuse(f"a target edge needs two target_nodes, got {self.target_nodes}")

    def _known_labels(self) -> Sequence[str]:
        # A drawable label may keep its entry, so that narrowing `labels` takes a single override.
        return self.drawable or self.labels
