"""A question and the answers that it can have."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from ...errors import UsageError

MAX_LABELS = 128  # a stored prediction has seven bits for its label


class Question:
    """What the model is asked. An `Aspect` is a question that can also draw its own diagrams.

    Attributes:
        name: Names the results.
        question: The text to ask, without the choices.
        labels: The classes, without ⊥.
        choices: For every label, its text in the prompt.
        aliases: For every label, the other answers that mean it.
    """

    def __init__(
        self,
        *,
        name: str,
        question: str,
        labels: Sequence[str],
        choices: Mapping[str, str] | None = None,
        aliases: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.name = name
        self.question = question
        self.labels = self._texts("labels", labels)
        if len(self.labels) < 2:
            self._refuse(f"needs at least two labels, got {list(self.labels)}")
        if len(self.labels) > MAX_LABELS:
            self._refuse(f"can have at most {MAX_LABELS} labels, got {len(self.labels)}")
        shown, meant = self._by_label("choices", choices), self._by_label("aliases", aliases)
        texts = self._texts("choices", [shown.get(label, label) for label in self.labels])
        self.choices = dict(zip(self.labels, texts, strict=True))
        self.aliases = {label: self._texts("aliases", meant.get(label, ())) for label in self.labels}
        self.replies = dict(self.choices)
        """For every label, its choice as a model would say it."""

    @property
    def wordings(self) -> dict[str, tuple[str, ...]]:
        """For every label, the ways to say it: its reply, then the label itself and its aliases."""
        return {
            label: tuple(dict.fromkeys((self.replies[label], label, *self.aliases[label]))) for label in self.labels
        }

    def _known_labels(self) -> Sequence[str]:
        """The labels that `choices` and `aliases` may name."""
        return self.labels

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
            if label not in self._known_labels():
                self._refuse(f"{key} has the unknown label {label!r} (labels: {', '.join(self.labels)})")
        return by_label

    def _refuse(self, problem: str) -> NoReturn:
        raise UsageError(f"aspect {self.name}: {problem}")
