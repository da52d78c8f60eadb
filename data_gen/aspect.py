"""The interface of an aspect: a question, its labels, and a way to draw a diagram for each label."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NoReturn

from ..errors import UsageError
from .diagram import Diagram
from .options import with_defaults
from .scene import LETTERS, Scene, shuffled


class Aspect(ABC):
    """Something to ask about a diagram. A subclass sets the class attributes and writes `sample`.

    Attributes:
        target_nodes: The letters that the question names, from A to E; empty for a global aspect.
        target_edge: Whether the question is about the place between its two target nodes.
        drawable: The labels that `sample` can draw; None accepts any.
        default_options: The keys allowed under `options`, with their defaults.
        choices: For every label, its text in the prompt.
        aliases: For every label, the other answers that mean it.
    """

    target_nodes: ClassVar[tuple[str, ...]] = ()
    target_edge: ClassVar[bool] = False
    drawable: ClassVar[tuple[str, ...] | None] = None
    default_options: ClassVar[Mapping[str, Any]] = {}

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
        self.name = name
        self.question = question
        self.options = with_defaults(f"aspect {name}", options, self.default_options)
        self.labels = self._texts("labels", labels)
        self._check()
        shown, meant = self._by_label("choices", choices), self._by_label("aliases", aliases)
        texts = self._texts("choices", [shown.get(label, label) for label in self.labels])
        self.choices = dict(zip(self.labels, texts, strict=True))
        self.aliases = {label: self._texts("aliases", meant.get(label, ())) for label in self.labels}

    @property
    def has_target(self) -> bool:
        """Whether the question points at one part of the diagram."""
        return bool(self.target_nodes)

    @property
    def replies(self) -> dict[str, str]:
        """For every label, its choice as a model would say it: without an explaining note in brackets."""
        return {label: text.partition(" (")[0] for label, text in self.choices.items()}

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
        if len(self.labels) < 2:
            self._refuse(f"needs at least two labels, got {list(self.labels)}")
        for label in self.labels:
            if self.drawable is not None and label not in self.drawable:
                self._refuse(f"cannot draw the label {label!r} (it can draw {', '.join(self.drawable)})")
        if not set(self.target_nodes) <= set(LETTERS):
            self._refuse(f"target_nodes must be among {', '.join(LETTERS)}, got {self.target_nodes}")
        if self.target_edge and len(self.target_nodes) != 2:
            self._refuse(f"a target edge needs two target_nodes, got {self.target_nodes}")

    def _texts(self, key: str, values: Sequence[object]) -> tuple[str, ...]:
        # YAML reads a bare yes or no as a boolean, whose text would never match an answer.
        if isinstance(values, str) or not all(type(value) in (str, int) for value in values):
            self._refuse(f"{key} must be a list of strings (quote yes and no), got {values!r}")
        texts = tuple(map(str, values))
        if len(set(texts)) < len(texts):
            self._refuse(f"{key} must be distinct, got {list(texts)}")
        return texts

    def _by_label(self, key: str, entries: Mapping[str, Any] | None) -> dict[str, Any]:
        by_label = {str(label): value for label, value in (entries or {}).items()}
        for label in by_label:
            # A drawable label may keep its entry, so that narrowing `labels` takes a single override.
            if label not in (self.drawable or self.labels):
                self._refuse(f"{key} has the unknown label {label!r} (labels: {', '.join(self.labels)})")
        return by_label

    def _refuse(self, problem: str) -> NoReturn:
        raise UsageError(f"aspect {self.name}: {problem}")
