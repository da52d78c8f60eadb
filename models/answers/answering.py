"""Greedy answers, and the choices' log-probabilities at the place where each answer is given."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor

from ...transfer import send
from ..passes.conversation import Conversation
from .vocabulary import is_in_spaced_word
from .wordings import Opening, Tokens, Wordings

HEAD_ROWS = 64  # states whose logits are held at once, unless the batch is larger


@dataclass(frozen=True)
class Replies:
    texts: list[str]
    log_probs: Float[Tensor, "images choices"]
    """Given the lead-in, that the answer is one of the choice's wordings and ends there."""
    lead_ins: list[tuple[int, ...]]
    """The tokens that each reply has before its answer."""

    @property
    def choice_mass(self) -> Float[Tensor, " images"]:
        """The probability that the choices hold together."""
        return self.log_probs.exp().sum(1).clamp(max=1)  # rounding can pass 1


def reply(conversation: Conversation, wordings: Wordings, max_new_tokens: int) -> Replies:
    generated, openings = generate(conversation, wordings, max_new_tokens)
    groups = defaultdict(list)
    for image, opening in enumerate(openings if wordings.choices else ()):
        groups[replace(opening, first_token=None)].append(image)
    log_probs = conversation.logits.new_empty(len(generated), len(wordings.choices))
    for opening, images in groups.items():
        log_probs.index_copy_(0, conversation.index(images), _score(conversation, wordings, opening, images))
    conversation.check_logits()
    texts = wordings.vocabulary.tokenizer.batch_decode(generated, skip_special_tokens=True)
    return Replies([text.strip() for text in texts], log_probs.cpu(), [opening.lead_in for opening in openings])


def generate(
    conversation: Conversation, wordings: Wordings, max_new_tokens: int
) -> tuple[list[list[int]], list[Opening]]:
    """Each image's reply, and how it leads up to its answer."""
    generated, masses = conversation.generate(max_new_tokens, wordings.first_tokens)
    conversation.check_logits()
    return generated, list(map(wordings.opening, generated, masses.tolist()))


def _score(
    conversation: Conversation, wordings: Wordings, opening: Opening, images: Sequence[int]
) -> Float[Tensor, "images choices"]:
    """The wordings form a tree of tokens. One ends where the next token continues neither its word nor the tree."""
    spelt, device = wordings.tokens(opening), conversation.device
    nodes = sorted({ids[:length] for ids in spelt for length in range(len(ids) + 1)})  # the root comes first
    states = conversation.branch(images, opening.lead_in, nodes[1:])
    ends_word = send(wordings.vocabulary.ends_word, device)
    reached: dict[Tokens, Tensor] = {(): states.new_zeros(len(images), dtype=torch.float32)}
    ended: dict[Tokens, Tensor] = {}
    size = max(HEAD_ROWS // len(images), 1)
    for start in range(0, len(nodes), size):
        chunk = conversation.head(states[:, start : start + size].contiguous()).log_softmax(-1)
        for node, log_probs in zip(nodes[start : start + size], chunk.unbind(1), strict=True):
            children = [child for child in nodes if child and child[:-1] == node]
            reached |= {child: reached[node] + log_probs[:, child[-1]] for child in children}
            if node in spelt:
                ends = ends_word.float() if is_in_spaced_word(spelt[node].text[-1]) else torch.ones_like(log_probs[0])
                ends.index_fill_(0, conversation.index([child[-1] for child in children]), 0)
                ending = (log_probs.exp() @ ends).clamp(min=torch.finfo(torch.float32).tiny)
                ended[node] = reached[node] + ending.log()
    by_choice = (
        [ended[ids] for ids in spelt if spelt[ids].choice == choice] for choice in range(len(wordings.choices))
    )
    return torch.stack([torch.stack(scores).logsumexp(0) for scores in by_choice], 1)
