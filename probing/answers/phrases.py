"""Patterns that find a phrase in a reply only where it stands whole."""

import re

HAN = "\u3400-\u9fff"
LETTER = rf"(?:[^\W_{HAN}\u3040-\u30ff]|[\u0300-\u036f\u0900-\u0963])"  # Chinese and Japanese have no spaces
NOT = r"(?:\s+not|n['’]t)"
# What follows a "no" that is an answer, and negates nothing.
ALONE = r"[ \t]*(?:[^\w \t]|$)|\s+(?:it|there|the|they|this|that|or|yes|because|node\s+\w+\s+(?:is|does))\b"

# Not part of a word, a signed number, a fraction, a range or a compound such as "one-way".
_START = rf"(?<!{LETTER})(?<![-−–+#<>≤≥])(?<!{LETTER}['’])(?:(?!\d)|(?<!\d[.,/:])(?<!\W\.)(?<!^\.))"
_END = rf"(?!{LETTER}|[+#%]|['’]{LETTER}|[-–](?!colou?red|shaped){LETTER})(?!(?<=\d)[.,/:]\d)"
_NUMERALS = "零一二两三四五六七八九十百千万负点"


def whole(pattern: str) -> str:
    return rf"(?<!{LETTER})(?:{pattern})(?!{LETTER})"


def phrase_pattern(phrase: str, question: str) -> re.Pattern[str]:
    """In any case, with "n't" for "not", and an arrow for a "to" between two words."""
    body = r"[\s_]+".join(map(re.escape, phrase.split()))
    body = re.sub(r"\[\\s_\]\+not\b", lambda _: NOT, body)
    body = body.replace(r"[\s_]+to[\s_]+", r"(?:\s+to\s+|\s*(?:-+>|→)\s*)")
    start = f"(?<![{_NUMERALS}])" if re.match(f"[{HAN}]", phrase) else _START
    return re.compile(start + body + _ending(phrase, question), re.IGNORECASE)


def _ending(phrase: str, question: str) -> str:
    if re.fullmatch(f"[{HAN}]", phrase):  # one character is also part of many longer words
        return f"(?:(?![{HAN}])|(?=[的色个条]))"
    if re.match(f"[{HAN}]", phrase[-1]):
        return ""
    if phrase.casefold().split()[-1] not in ("no", "not"):
        return _END if phrase[-1].isalnum() else _END + "(?![-<>=])"
    # "No" answers if it stands alone or denies what is asked about: "no path", but not "no idea".
    subjects = re.findall(r"\b(?:an?|any)\s+(\w{3,}?)s?\b", question, re.IGNORECASE)
    denied = "".join(rf"|\s+(?:an?\s+|any\s+)?(?:\w+\s+)?{subject}s?\b" for subject in subjects)
    return f"{_END}(?={ALONE}{denied})"
