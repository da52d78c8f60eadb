"""The choices' wordings as tokens, and the place in a reply where one of them is given."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile

from ...errors import UsageError
from ...probing.answers.parser import AnswerParser
from ..prompts import Prompt, reply_tokens, spellings
from .vocabulary import Vocabulary

Choices = Sequence[str | Sequence[str]]
"""Each is one wording, or its main wording and then its aliases."""
Tokens = tuple[int, ...]

MIN_FIRST_TOKEN_MASS = 0.1
GAPS = ("", " ")


@dataclass(frozen=True)
class Opening:
    """How a reply leads up to its answer."""

    lead_in: Tokens
    gap: str
    """The text between the lead-in and the answer, such as a space. It is tokenised with each wording."""
    case: Callable[[str], str] | None = None
    """A further spelling that the reply uses, such as capitals."""
    first_token: int | None = None
    """What the reply goes on with."""


@dataclass(frozen=True)
class Spelt:
    """One wording in one spelling."""

    choice: int
    text: str
    is_alias: bool


class Wordings:
    def __init__(self, vocabulary: Vocabulary, prompt: Prompt, choices: Choices) -> None:
        self.vocabulary, self.prompt = vocabulary, prompt
        self.choices = [(choice,) if isinstance(choice, str) else tuple(choice) for choice in choices]
        if not all(group and all(text.strip() for text in group) for group in self.choices):
            raise UsageError(f"no choice or wording may be empty, got {list(choices)}")
        if len({group[0] for group in self.choices}) < len(choices):
            raise UsageError(f"the choices must be distinct, got {list(choices)}")
        aliases = {group[0]: group[1:] for group in self.choices}
        self._parser = AnswerParser(list(aliases), aliases, prompt.question)
        self._usual = {text for group in self.choices for wording in group for text in spellings(wording)}
        self._tokenised = cache(self._tokenise)
        self.at_start = Opening((), prompt.reply_prefix)

    def tokens(self, opening: Opening) -> dict[Tokens, Spelt]:
        """Every way to give a choice after this opening. No sequence of tokens belongs to two."""
        return self._tokenised(opening.gap, opening.case)

    def _tokenise(self, gap: str, case: Callable[[str], str] | None) -> dict[Tokens, Spelt]:
        claims: dict[Tokens, list[tuple[tuple[bool, bool], Spelt]]] = defaultdict(list)
        for choice, group in enumerate(self.choices):
            for index, wording in enumerate(group):
                for text in dict.fromkeys([*spellings(wording), case(wording) if case else wording]):
                    ids = reply_tokens(self.vocabulary.tokenizer, self.prompt, text, gap)
                    claims[ids].append(((text != wording, index > 0), Spelt(choice, text, index > 0)))
        found = {}
        for ids, rivals in claims.items():  # as written beats respelt, a main wording beats an alias, and a tie loses
            best = [spelt for rank, spelt in rivals if rank == min(rank for rank, _ in rivals)]
            if len({spelt.choice for spelt in best}) == 1:
                found[ids] = best[0]
        if lost := set(range(len(self.choices))) - {spelt.choice for spelt in found.values()}:
            raise UsageError(f"the choice {self.choices[min(lost)][0]!r} has the same tokens as another")
        return found

    @cached_property
    def first_tokens(self) -> list[list[int]]:
        """For each of `GAPS`, the tokens that start a wording."""
        return [sorted({ids[0] for ids in self._tokenised(gap, None)}) for gap in GAPS]

    def opening(self, reply: Sequence[int], masses: Sequence[Sequence[float]]) -> Opening:
        """Before the first wording that the reply asserts, or else where one was likeliest, or else at its start.

        `masses` has, for each step of the reply, the probability of each group of `first_tokens`.
        """
        reply = tuple(takewhile(lambda token: token not in self.vocabulary.control_tokens, reply))
        prefixes = self.vocabulary.spell([reply[:length] for length in range(len(reply) + 1)])
        text, passed_over = prefixes[-1], set()
        for mention in self._parser.mentions(text):
            before, said = text[: mention.start], text[mention.start : mention.end]
            step = max(step for step, prefix in enumerate(prefixes) if before.removesuffix(" ").startswith(prefix))
            if mention.label is not None and not mention.negated and not mention.doubtful:
                cases = (case for case in (str.lower, str.upper, str.title) if case(said) == said)
                case = None if said in self._usual else next(cases, None)
                return Opening(reply[:step], before[len(prefixes[step]) :], case, reply[step])
            passed_over |= {
                step,
                *(at for at, prefix in enumerate(prefixes) if len(before) <= len(prefix) < mention.end),
            }
        steps = [step for step in range(min(len(masses), len(prefixes))) if step not in passed_over]
        step = max(steps, key=lambda step: sum(masses[step]), default=0)
        if not steps or sum(masses[step]) <= MIN_FIRST_TOKEN_MASS:
            return self.at_start
        return Opening(reply[:step], max(zip(masses[step], GAPS, strict=True))[1])
