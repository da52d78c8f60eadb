"""Greedy answers and the choices' log-probabilities, from projected image tokens."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from transformers import DynamicCache

from ..transfer import send
from .adapter import Adapter, ImageTokens
from .prompts import Prompt, reply_tokens, spellings


@dataclass(frozen=True)
class Replies:
    texts: list[str]
    log_probs: Float[Tensor, "images choices"]


class Conversation:
    """A batch of images and one prompt, read once and then continued in several ways."""

    def __init__(self, adapter: Adapter, prompt: Prompt, streams: Sequence[ImageTokens]) -> None:
        self._network, self._prompt = adapter.network, prompt
        self._cache = DynamicCache()  # without the config, sliding-window layers can be rolled back too
        self._device = adapter.network.device
        self._has_nan = torch.zeros((), dtype=torch.bool, device=self._device)
        features = {"image": adapter.encoder_output(streams)}
        inputs = prompt.batch(len(streams[0]))
        self.logits = self._forward(**inputs, mm_encoder_outputs=features, logits_to_keep=1)[:, 0]

    def _forward(self, **inputs: Any) -> Tensor:
        logits: Tensor = self._network(**inputs, cache=self._cache, use_cache=True).logits
        logits = logits.to(self._device)
        self._has_nan |= logits.isnan().any()
        return logits.float()

    def check_logits(self) -> None:
        """Of every pass so far. Checking after each one would keep a GPU waiting."""
        if self._has_nan:
            raise FloatingPointError("non-finite activations at the logits: check the weights, or try dtype=float32")

    def _extend(self, ids: Tensor, offset: int) -> Tensor:
        positions = self._prompt.following_positions(len(ids), offset, ids.shape[1])
        return self._forward(input_ids=ids, position_ids=positions)

    def _index(self, values: Sequence[int]) -> Tensor:
        return send(torch.tensor(values, dtype=torch.int64), self._device)

    def score(self, replies: Sequence[tuple[int, ...]]) -> Float[Tensor, "images replies"]:
        """Each reply's log-probability over all its tokens."""
        scores = self.logits.log_softmax(-1)[:, self._index([reply[0] for reply in replies])]
        by_stem = defaultdict(list)
        for index, reply in enumerate(replies):
            if len(reply) > 1:
                by_stem[reply[:-1]].append(index)
        for stem, indexes in by_stem.items():
            ids = self._index(stem).expand(len(scores), -1)
            log_probs = self._extend(ids, 0).log_softmax(-1)
            self._cache.crop(-len(stem))
            steps = torch.arange(len(stem), device=self._device)
            for index in indexes:
                scores[:, index] += log_probs[:, steps, self._index(replies[index][1:])].sum(1)
        return scores

    def generate(self, max_new_tokens: int) -> list[list[int]]:
        """Plain greedy decoding, whatever sampling or penalties the checkpoint suggests. Uses up the cache."""
        ends = self._network.generation_config.eos_token_id
        ends = set(ends) if isinstance(ends, list) else {ends}
        generated: list[list[int]] = [[] for _ in self.logits]
        active, logits = list(generated), self.logits
        for step in range(max_new_tokens):
            chosen = logits.argmax(-1)
            tokens = chosen.tolist()
            going = [row for row, token in enumerate(tokens) if token not in ends]
            for row in going:
                active[row].append(tokens[row])
            if not going or step == max_new_tokens - 1:
                break
            if len(going) < len(active):
                kept = self._index(going)
                # Unlike `batch_select_indices`, this follows the blocks to other GPUs.
                self._cache.reorder_cache(kept)  # type: ignore[arg-type]
                active, chosen = [active[row] for row in going], chosen[kept]
            logits = self._extend(chosen[:, None], step)[:, 0]
        return generated


def reply(
    adapter: Adapter,
    tokenizer: Any,
    prompt: Prompt,
    streams: Sequence[ImageTokens],
    choices: Sequence[str],
    max_new_tokens: int,
) -> Replies:
    """A choice's probability is that of its spellings together."""
    conversation = Conversation(adapter, prompt, streams)
    groups = [spellings(choice) for choice in choices]
    scores = conversation.score([reply_tokens(tokenizer, prompt, text) for group in groups for text in group])
    log_probs = scores.new_empty(len(scores), len(choices))
    for index, group in enumerate(scores.split([len(group) for group in groups], 1) if choices else ()):
        log_probs[:, index] = group.logsumexp(1)
    generated = conversation.generate(max_new_tokens)
    conversation.check_logits()
    texts = tokenizer.batch_decode(generated, skip_special_tokens=True)
    return Replies([text.strip() for text in texts], log_probs.cpu())
