"""The choices' logits, read from the language model's last layer."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

from ..errors import UsageError
from ..transfer import send
from .prompts import Prompt, reply_tokens, spellings
from .vlm import Vlm


class ChoiceReader:
    """Scores each choice by its first token: the log-sum-exp of that token's logit in either spelling.

    Tokens that every choice starts with, such as a space before a digit, are the *stem*. `prompt` ends with it, so
    its last position predicts the token that tells the choices apart.
    """

    def __init__(self, model: Vlm, prompt: Prompt, choices: Sequence[str]) -> None:
        if len(choices) < 2 or not all(choice.strip() for choice in choices):
            raise UsageError(f"comparing logits needs two or more choices, none of them empty, got {list(choices)}")
        tokenizer = model.processor.tokenizer
        replies = [[reply_tokens(tokenizer, prompt, text) for text in spellings(choice)] for choice in choices]
        leading = zip(*(reply[:-1] for group in replies for reply in group), strict=False)
        stem = [tokens[0] for tokens in takewhile(lambda tokens: len(set(tokens)) == 1, leading)]
        owners: dict[int, int] = {}
        for choice, group in enumerate(replies):
            for token in (reply[len(stem)] for reply in group):
                if owners.setdefault(token, choice) != choice:
                    raise UsageError(
                        f"the choices {choices[owners[token]]!r} and {choices[choice]!r} start with the same token "
                        f"({tokenizer.convert_ids_to_tokens(token)!r}), so no one logit tells them apart"
                    )
        self.prompt = prompt.followed_by(stem)
        self._adapter, self._tokens = model.adapter, torch.tensor(list(owners))
        self._foreign = torch.arange(len(choices))[:, None] != torch.tensor(list(owners.values()))

    def choice_logits(self, states: Float[Tensor, "images width"]) -> Float[Tensor, "images choices"]:
        """From the last layer at `prompt`'s last position, in float32: bfloat16 would round a logit by up to 1/16."""
        network = self._adapter.network
        normed = self._adapter.language_model.norm(states.float())
        with _OnlyRows(self._tokens, network.config.get_text_config().vocab_size):
            logits: Tensor = network.lm_head(normed)
        logits = logits[:, send(self._tokens, logits.device)].cpu()
        if not logits.isfinite().all():
            raise FloatingPointError("non-finite activations at the logits: check the weights, or try dtype=float32")
        return logits[:, None].masked_fill(self._foreign, -torch.inf).logsumexp(-1)


class _OnlyRows(TorchFunctionMode):
    """Makes linear layers compute in float32, and leave the logits of all other tokens at zero.

    The head is still called, because its `weight` is not the whole of it under PEFT, and is absent when offloaded.
    """

    def __init__(self, tokens: Tensor, vocabulary: int) -> None:
        super().__init__()
        self._tokens, self._vocabulary = tokens, vocabulary

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (self._linear if func is linear else func)(*args, **kwargs or {})

    def _linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        rows = send(self._tokens, input.device) if len(weight) == self._vocabulary else slice(None)
        output = input.new_zeros(*input.shape[:-1], len(weight), dtype=torch.float32)
        output[..., rows] = linear(input.float(), weight[rows].float(), None if bias is None else bias[rows].float())
        return output
