"""What a model's tokens spell in the middle of a reply."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from jaxtyping import Bool
from torch import Tensor

# Thai, Lao, Burmese, Khmer, Japanese and Chinese, and Korean, which attaches its particles.
UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


def is_in_spaced_word(character: str) -> bool:
    return bool(character) and unicodedata.category(character)[0] in "LMN" and not UNSPACED.match(character)


class Vocabulary:
    def __init__(self, tokenizer: Any, size: int) -> None:
        """`size` is the number of logits, which can exceed the tokenizer's."""
        self.tokenizer, self._size = tokenizer, size

    @cached_property
    def control_tokens(self) -> set[int]:
        return {index for index, token in self.tokenizer.added_tokens_decoder.items() if token.special}

    def spell(self, sequences: Sequence[Sequence[int]]) -> list[str]:
        """Each with its leading space, which some tokenizers drop at the start of a text."""
        anchor = self.tokenizer.encode("0", add_special_tokens=False)
        before, *texts = self.tokenizer.backend_tokenizer.decode_batch([[*anchor, *ids] for ids in [(), *sequences]])
        return [text[len(before) :] for text in texts]

    @cached_property
    def ends_word(self) -> Bool[Tensor, " tokens"]:
        """The tokens that do not continue a word: end tokens, punctuation, and those with a leading space."""
        texts = self.spell([[token] for token in range(self._size)])
        return torch.tensor([not is_in_spaced_word(text[:1]) for text in texts])
