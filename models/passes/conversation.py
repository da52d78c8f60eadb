"""A prompt that is read once, and then continued greedily or along a tree of tokens."""

from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from transformers import DynamicCache

from ...transfer import send
from ..adapter import Adapter, ImageTokens
from ..kernels.attention import STEP, fast_attention
from ..kernels.precise_head import precise_head
from ..prompts import Prompt


class _Branch:
    """Stands in for transformers' cache: some rows of the prompt's keys and values, which it leaves as they are."""

    def __init__(self, layers: Sequence[Sequence[Tensor]], rows: Tensor) -> None:
        self._layers, self._rows = layers, rows

    def update(self, keys: Tensor, values: Tensor, layer: int, *_: object, **__: object) -> list[Tensor]:
        pairs, rows = zip(self._layers[layer], (keys, values), strict=True), self._rows.to(keys.device)
        return [torch.cat([kept if len(kept) == len(rows) else kept[rows], new], 2) for kept, new in pairs]


class Conversation:
    """A batch of images and one prompt. *States* here are what the head reads: the last layer, normed."""

    def __init__(self, adapter: Adapter, prompt: Prompt, streams: Sequence[ImageTokens]) -> None:
        self._adapter, self._network, self._prompt = adapter, adapter.network, prompt
        self.device, self._vocabulary = adapter.network.device, adapter.language_model.config.vocab_size
        self._has_nan = torch.zeros((), dtype=torch.bool, device=self.device)
        cache = DynamicCache()  # without the config, sliding-window layers keep the whole prompt too
        features = {"image": adapter.encoder_output(streams)}
        inputs = prompt.batch(len(streams[0]))
        self._first = self._states(self._network.base_model, **inputs, mm_encoder_outputs=features, cache=cache)
        self._first = self._first[:, -1].clone()
        self._layers: list[Any] = [(layer.keys, layer.values) for layer in cache.layers]  # type: ignore[union-attr]
        self._steps = [self._first]
        self._generated: list[list[int]] = [[] for _ in self._first]
        self.logits = self.head(self._first)

    def _states(self, module: Any, **inputs: Any) -> Tensor:
        states: Tensor = module(**inputs, use_cache=True).last_hidden_state
        return states.to(self.device)

    def head(self, states: Float[Tensor, "*rows width"]) -> Float[Tensor, "*rows tokens"]:
        with precise_head(states.dtype, self._vocabulary):
            logits: Tensor = self._network.lm_head(states).to(self.device)
        self._has_nan |= logits.amax().isnan()
        return logits.float()

    def check_logits(self) -> None:
        """Of every pass so far. Checking after each one would keep a GPU waiting."""
        if self._has_nan:
            raise FloatingPointError("non-finite activations at the logits: check the weights, or try dtype=float32")

    def index(self, values: Sequence[Any]) -> Tensor:
        return send(torch.tensor(values, dtype=torch.int64), self.device)

    @property
    def end_tokens(self) -> list[int]:
        ends = self._network.generation_config.eos_token_id
        return [] if ends is None else ends if isinstance(ends, list) else [ends]

    @property
    def step_states(self) -> Float[Tensor, "images steps width"]:
        """The states that chose each token of the last `generate`. They are 0 after a reply's end."""
        return torch.stack(self._steps, 1)

    def generate(
        self, max_new_tokens: int, watched: Sequence[Sequence[int]], forced: Sequence[Sequence[int]] = ()
    ) -> tuple[list[list[int]], Float[Tensor, "images steps groups"]]:
        """Plain greedy decoding, whatever sampling or penalties the checkpoint suggests.

        Also gives the probability of each group of `watched` tokens at every step, which is 0 after a reply's end.
        `forced` gives each image's reply in place of the model's own. One that is short must end with an end token.
        """
        ends = self.end_tokens
        cache, groups = DynamicCache(), [self.index(group) for group in watched]
        for block, (keys, values) in enumerate(self._layers):
            cache.update(keys, values, block)
        generated = self._generated = [[] for _ in self.logits]
        masses = self.logits.new_zeros(len(generated), max_new_tokens, len(groups))
        active, logits, self._steps = list(range(len(generated))), self.logits, [self._first]
        for step in range(max_new_tokens):
            rows, chosen, probs = self.index(active), logits.argmax(-1), logits.softmax(-1)
            if forced:
                chosen = self.index([forced[row][step] for row in active])
            for column, group in enumerate(groups):
                masses[:, step, column].index_copy_(0, rows, probs[:, group].sum(1))
            tokens = chosen.tolist()
            going = [row for row, token in enumerate(tokens) if token not in ends]
            for row in going:
                generated[active[row]].append(tokens[row])
            if not going or step == max_new_tokens - 1:
                break
            if len(going) < len(active):
                kept = self.index(going)
                # Unlike `batch_select_indices`, this follows the blocks to other GPUs.
                cache.reorder_cache(kept)  # type: ignore[arg-type]
                active, chosen = [active[row] for row in going], chosen[kept]
            positions = self._prompt.following_positions(len(active), step, 1)
            inputs = {"input_ids": chosen[:, None], "position_ids": positions, "cache": cache}
            with fast_attention(self._adapter.language_model.config, STEP):
                states = self._states(self._adapter.language_model, **inputs)[:, 0]
            self._steps.append(torch.zeros_like(self._first).index_copy_(0, self.index(active), states))
            logits = self.head(states)
        return generated, masses

    def branch(
        self, images: Sequence[int], lead_in: tuple[int, ...], paths: Sequence[tuple[int, ...]]
    ) -> Float[Tensor, "images nodes width"]:
        """The states after `lead_in`, with which these images' replies began, and then after each path, in one pass.

        Every beginning of a path must be a path too.
        """
        nodes = [lead_in[: length + 1] for length in range(len(lead_in))] + [lead_in + path for path in paths]
        depths = self.index([len(node) - 1 for node in nodes])
        ancestors = torch.tensor([[node[: len(other)] == other for other in nodes] for node in nodes])
        rows, longest = self.index(images), max(map(len, nodes))
        states = self._states(
            self._adapter.language_model,
            input_ids=self.index([node[-1] for node in nodes]).expand(len(images), -1),
            position_ids=self._prompt.following_positions(len(images), 0, longest)[..., depths],
            attention_mask=self._masks(send(ancestors, self.device), depths),
            cache=_Branch(self._layers, rows),
        )
        states = torch.cat([self._first[rows, None], states], 1)[:, len(lead_in) :]
        return self._as_generated(images, [lead_in, *nodes[len(lead_in) :]], states)

    def _as_generated(self, images: Sequence[int], nodes: Sequence[tuple[int, ...]], states: Tensor) -> Tensor:
        """Along each reply, the very states that chose it, so that rounding cannot set the scores against it."""
        steps, replies = self.step_states, [tuple(self._generated[image]) for image in images]
        last = steps.shape[1] - 1
        said = torch.tensor([[len(node) <= last and ids[: len(node)] == node for node in nodes] for ids in replies])
        generated = steps[self.index(images)[:, None], self.index([min(len(node), last) for node in nodes])]
        return generated.where(send(said, self.device)[..., None], states)

    def _masks(self, ancestors: Bool[Tensor, "nodes nodes"], depths: Tensor) -> Tensor | dict[str, Tensor]:
        """Each node sees the prompt and its ancestors. A sliding window counts along its path, not along the tree."""
        config, length = self._adapter.language_model.config, self._prompt.length
        full = torch.cat([ancestors.new_ones(len(depths), length), ancestors], 1)[None, None]
        if not (window := getattr(config, "sliding_window", None)):
            return full
        places = torch.cat([torch.arange(length, device=self.device), length + depths])
        sliding = full & (places[length:, None] - places < window)
        has_kinds = getattr(config, "layer_types", None)
        return {"full_attention": full, "sliding_attention": sliding} if has_kinds else sliding
