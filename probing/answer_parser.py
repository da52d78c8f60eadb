"""Reading which label a free-text answer names."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

Words = tuple[str, ...]

WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+|[.,;:!?\n]")
NEGATIONS = {"no", "not", "never", "neither", "nor", "cannot"}
HEDGES = {"whether", "if"}  # "I do not know whether it exists" names no label
CLAUSE_ENDS = {*".,;:!?\n", "but"}
AFTER_A_PLAIN_NO = {"it", "there", "the", "or", "yes"}  # in "no it is red", nothing is negated


def _words(text: str) -> Words:
    text = re.sub(r"n['’]t\b", " not", text.casefold())
    return tuple(WORD.findall(re.sub(r"-+>|→", " to ", text)))


class AnswerParser:
    """Matches whole words in any case, the longest phrase first."""

    def __init__(self, labels: Sequence[str], aliases: Mapping[str, Sequence[str]], question: str = "") -> None:
        names = {_words(alias): label for label, group in aliases.items() for alias in group}
        spelt = Counter(map(_words, labels))  # "C++" and "C#" have the same words, so only an exact answer names them
        self._labels = {words: label if spelt[words] == 1 else None for label in labels if (words := _words(label))}
        self._exact = {label.casefold(): label for label in labels}
        self._phrases = names | self._labels
        self._longest = max(map(len, self._phrases), default=0)
        self._echo = re.compile(re.escape(question.strip()), re.IGNORECASE)

    def __call__(self, answer: str) -> str | None:
        """The one label that the answer names, or None if it names several or none."""
        plain = answer.strip().casefold()
        if exact := self._exact.get(plain) or self._exact.get(plain.removesuffix(".")):
            return exact
        words = _words(self._echo.sub("", answer))
        named: set[str | None] = set()
        negated, hedged, at = False, False, 0
        while at < len(words):
            candidates = (words[at : at + length] for length in range(self._longest, 0, -1))
            phrase = next((found for found in candidates if found in self._phrases), words[at : at + 1])
            at += len(phrase)
            if not hedged and (label := self._phrases.get(phrase)):
                named.add(self._negation_of(label) if negated else label)
            if phrase[-1] in CLAUSE_ENDS:
                negated = hedged = False
            elif phrase[0] in HEDGES:
                hedged = True
            elif phrase[0] == "no":
                negated = not AFTER_A_PLAIN_NO.intersection(words[at : at + 1])
            elif len(phrase) == 1 and phrase[0] in NEGATIONS:
                negated = True
        named.discard(None)
        return named.pop() if len(named) == 1 else None

    def _negation_of(self, label: str) -> str | None:
        """A negated "exist" is "not exist". A negated "red" names nothing."""
        return self._labels.get(("not", *_words(label)))
