"""The one token at which the choices part, for the instruments that read a single position."""

from collections import defaultdict
from itertools import takewhile

from ...errors import UsageError
from .wordings import Opening, Spelt, Tokens, Wordings


def stem_of(wordings: Wordings, opening: Opening) -> Tokens:
    """The tokens that all main wordings start with, unless the reply goes round them, as "Two" does a digit's space."""
    main = [ids for ids, spelt in wordings.tokens(opening).items() if not spelt.is_alias]
    leading = zip(*(ids[:-1] for ids in main), strict=False)
    stem = tuple(tokens[0] for tokens in takewhile(lambda tokens: len(set(tokens)) == 1, leading))
    direct = _owners(wordings, opening, ())
    return () if opening.first_token in direct and len(set(direct.values())) == len(wordings.choices) else stem


def telling_tokens(wordings: Wordings, opening: Opening, stem: Tokens) -> dict[int, int]:
    """The tokens after the stem that start one choice and no other, each with that choice."""
    owners, first = _owners(wordings, opening, stem), dict[int, int]()
    if opening.first_token in owners and len(set(owners.values())) == len(wordings.choices) and not stem:
        return owners
    for ids, spelt in wordings.tokens(opening).items():
        if not spelt.is_alias and first.setdefault(token := ids[len(stem)], spelt.choice) != spelt.choice:
            one, other = (wordings.choices[choice][0] for choice in (first[token], spelt.choice))
            raise UsageError(
                f"the choices {one!r} and {other!r} start with the same token "
                f"({wordings.vocabulary.tokenizer.convert_ids_to_tokens(token)!r}), so no one logit tells them apart"
            )
    return owners


def _owners(wordings: Wordings, opening: Opening, stem: Tokens) -> dict[int, int]:
    """A token goes to the main wordings that start with it, or if there are none to the aliases.

    An alias of several words counts only if the reply uses one: alone, the "A" of "A to B" means something else.
    """
    claims: dict[int, list[Spelt]] = defaultdict(list)
    for ids, spelt in wordings.tokens(opening).items():
        if ids[: len(stem)] == stem and len(ids) > len(stem):
            claims[ids[len(stem)]].append(spelt)
    phrases = {token for token, found in claims.items() if all(one.is_alias and " " in one.text for one in found)}
    unused = set() if opening.first_token in phrases else phrases
    rivals = {
        token: {spelt.choice for spelt in found if not spelt.is_alias} or {spelt.choice for spelt in found}
        for token, found in claims.items()
    }
    return {token: min(choices) for token, choices in rivals.items() if len(choices) == 1 and token not in unused}
