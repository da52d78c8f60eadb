"""Reading which label a free-text answer names. Where that is in doubt, it names none."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from .phrases import ALONE, LETTER, NOT, phrase_pattern, whole

_KNOWING = "know|sure|certain|clear|tell|say|determined?|answer|idea|clue|way of|way to|enough|information"
_CUES = {
    "refusal": rf"(?:{whole('no|not|cannot')}|n['’]t)\s+(?:\w+\s+)?{whole(_KNOWING)}|不知道|不[确確]定|不清楚|[无無]法|"
    + whole("unclear|unsure|uncertain|unknown|unable|impossible to"),
    "hedge": whole(r"whether|if|unless|doubt|unlikely|\w+er than|(?:more|less) than|at (?:least|most)|instead of")
    + rf"|{whole('minus|negative|except|twenty|thirty|hundred')}|是否|如果",
    "idiom": whole("(?:the|this|that|which|each|any) one(?! edge| node)|one (?:of|another)|no doubt") + "|非常",
    "negation": whole("no|not|never|neither|nor|cannot|none|nothing|without") + r"|n['’]t\b|[不没沒无無非未]",
    "question": "[?？吗]",
    "stop": r"[.!\n。！]",
    "pause": f"[,;:，；：但]|而是|{whole('but|because')}",
}
CUE = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _CUES.items()), re.IGNORECASE)
DENIED_AFTER = re.compile(
    rf"\s+is(?:{NOT}|\s+wrong|\s+incorrect)\b|不是|不对|(?:では|じゃ|し)(?:ない|ありません|ません)"
)
# "A" and "I" are also words, unless a verb or a conjunction follows.
ORDINARY_WORD = re.compile(rf"[aAiI] +(?!{whole('is|and|or|has|was|does|to|because')}){LETTER}")
DETERMINER = re.compile(r"\bno$", re.IGNORECASE)
NEGATING_PREFIXES = ("not ", "不", "没", "无")


@dataclass(frozen=True)
class Mention:
    """A label's phrase in an answer."""

    start: int
    end: int
    label: str | None
    """What it says in its context. A negated "exist" is "not exist", and a negated "red" is None."""
    negated: bool = False
    doubtful: bool = False
    """It may be an ordinary word, so it names nothing alone, but it contradicts another label."""


class AnswerParser:
    """Matches whole phrases in any case, the longest first, and heeds negations, hedges and refusals."""

    def __init__(self, labels: Sequence[str], aliases: Mapping[str, Sequence[str]], question: str = "") -> None:
        meanings: dict[str, str | None] = {}
        for label, group in aliases.items():
            for alias in group:  # one that two labels share means neither
                meanings[alias] = label if meanings.get(alias, label) == label else None
        meanings |= {label: label for label in labels}
        self._labels = {label.casefold(): label for label in labels}
        self._phrases = [(text, phrase_pattern(text, question), meanings[text]) for text in meanings if text.strip()]
        self._echo = re.compile(re.escape(question.strip().rstrip("?？")) or "(?!)", re.IGNORECASE)

    def __call__(self, answer: str) -> str | None:
        """The one label that the answer names, or None if it names several or none."""
        named = [mention for mention in self.mentions(answer) if mention.label is not None]
        if len({mention.label for mention in named}) != 1 or all(mention.doubtful for mention in named):
            return None
        return named[0].label

    def mentions(self, answer: str) -> list[Mention]:
        """In order, including those that name nothing."""
        found: list[Mention] = []
        negations, hedged, sentence = 0, False, 0
        echoes = [range(*echo.span()) for echo in self._echo.finditer(answer)]
        for kind, start, end, label in self._scan(answer):
            if kind == "phrase":
                negated = negations > 0 or bool(DENIED_AFTER.match(answer, end))
                label = self._negation_of(label) if label and negated else label
                void = hedged or negations > 1 or any(start in echo for echo in echoes)
                doubtful = end == start + 1 and _may_be_a_word(answer, start)
                void |= doubtful and answer[start].islower()
                found.append(Mention(start, end, None if void else label, negated, doubtful))
            if kind in ("refusal", "question"):  # these take back what came before
                first = sentence if kind == "question" else 0
                found[first:] = [replace(mention, label=None) for mention in found[first:]]
            if kind in ("question", "stop", "pause"):
                negations, hedged = 0, False
                sentence = sentence if kind == "pause" else len(found)
            hedged |= kind in ("refusal", "hedge")
            if DETERMINER.search(answer, start, end):  # also as the end of a phrase, as in "there is no"
                negations += not re.match(ALONE, answer[end:], re.IGNORECASE)
            else:
                negations += kind == "negation"
        return found

    def _scan(self, answer: str) -> Iterator[tuple[str, int, int, str | None]]:
        """Phrases and cues, with their spans. The longest wins, then a phrase, then one in the same case."""
        found: list[tuple[int, int, int, str, str | None]] = [
            (match.start(), -match.end(), match[0] != text, "phrase", label)
            for text, pattern, label in self._phrases
            for match in pattern.finditer(answer)
        ]
        found += [(cue.start(), -cue.end(), 2, str(cue.lastgroup), None) for cue in CUE.finditer(answer)]
        at = 0
        for start, end, _, kind, label in sorted(found, key=lambda item: item[:3]):
            if start >= at:
                at = -end
                yield kind, start, at, label

    def _negation_of(self, label: str) -> str | None:
        negations = (self._labels.get(prefix + label.casefold()) for prefix in NEGATING_PREFIXES)
        return next(filter(None, negations), None)


def _may_be_a_word(answer: str, at: int) -> bool:
    """Within a sentence, a capital A is no article."""
    is_name = answer[at] == "A" and re.search(r"[\w,] +$", answer[:at])
    return not is_name and bool(ORDINARY_WORD.match(answer, at))
