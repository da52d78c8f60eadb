"""The choices' logits, read from the language model's last layer."""

from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

from ...errors import UsageError
from ...transfer import send
from ..adapter import Patches
from ..answers.first_tokens import stem_of, telling_tokens
from ..answers.wordings import Choices, Opening, Wordings
from ..prompts import Prompt
from ..vlm import Vlm


class ChoiceReader:
    """Scores each choice by the log-sum-exp of its wordings' first tokens, after one opening.

    Tokens that every choice starts with, such as a space before a digit, are the *stem*. `prompt` ends with the lead-in
    and the stem, so its last position predicts the token that tells the choices apart.
    """

    def __init__(self, model: Vlm, wordings: Wordings, opening: Opening) -> None:
        self._stem = stem_of(wordings, opening)
        owners = telling_tokens(wordings, opening, self._stem)
        self.prompt = wordings.prompt.followed_by(opening.lead_in + self._stem)
        self._adapter, self._tokens = model.adapter, torch.tensor(list(owners))
        self._foreign = torch.arange(len(wordings.choices))[:, None] != torch.tensor(list(owners.values()))

    def choice_mass(self, states: Float[Tensor, "positions width"]) -> float:
        """From the last layer: the probability, after the lead-in, of the stem and then a token that is read."""
        normed = self._adapter.language_model.norm(states[-1 - len(self._stem) :])
        log_probs = self._adapter.network.lm_head(normed).float().log_softmax(-1).cpu()
        stem = sum(float(log_probs[step, token]) for step, token in enumerate(self._stem))
        return float((stem + log_probs[-1, self._tokens]).exp().sum())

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


def reader_for(model: Vlm, wordings: Wordings, streams: Sequence[Patches], max_new_tokens: int) -> ChoiceReader:
    """At the place where the model gives its answer about one image."""
    (opening,) = model.openings(streams, wordings, max_new_tokens)
    try:
        return ChoiceReader(model, wordings, opening)
    except UsageError:  # after this opening alone, such as a bracket, two choices share a token
        return ChoiceReader(model, wordings, wordings.at_start)


def comparable(model: Vlm, prompt: Prompt, choices: Choices) -> Wordings:
    """The choices' wordings, refused unless single logits can tell the choices apart."""
    if len(choices) < 2:
        raise UsageError(f"comparing logits needs two or more choices, got {list(choices)}")
    wordings = Wordings(model.vocabulary, prompt, choices)
    ChoiceReader(model, wordings, wordings.at_start)
    return wordings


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
