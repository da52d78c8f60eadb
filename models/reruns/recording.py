"""Many variants of one forward pass, each recomputed only where it can differ from that pass."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import NoReturn

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from ...transfer import send
from ..adapter import ImageTokens, Patches
from ..memory.footprints import rerun_load
from ..passes.language import LanguageStack, States
from ..vlm import Vlm
from .choices import ChoiceReader

Positions = Bool[Tensor, " positions"]


@dataclass(frozen=True)
class Blocking:
    """In these blocks, the queries do not attend to the keys."""

    blocks: range
    queries: Positions
    keys: Positions


@dataclass(frozen=True)
class Variant:
    """A pass that equals a recorded one below `layer`, and at every layer before the first `changed` position."""

    layer: int
    changed: Positions
    states: States
    """The changed positions' states at `layer`. The other positions keep the recorded ones."""
    tokens: Sequence[ImageTokens]
    blocking: Blocking | None = None


class _Cache:
    """Stands in for transformers' cache in one block. It keeps the keys and values of the first pass through it."""

    def __init__(self, whole: Sequence[Tensor] = ()) -> None:
        self._whole = whole

    def update(self, keys: Tensor, values: Tensor, *_: object, **__: object) -> Sequence[Tensor]:
        """The kept ones, with these at the last positions."""
        self._whole = self._whole or (keys, values)
        return [
            torch.cat([whole[:, :, : -tail.shape[2]].expand(len(tail), -1, -1, -1), tail], 2)
            for whole, tail in zip(self._whole, (keys, values), strict=True)
        ]


class _KeysOnly:
    """A cache that ends the block as soon as it has the keys and values, and holds them in `cache`."""

    class Done(Exception):
        pass

    def __init__(self, cache: _Cache) -> None:
        self.cache = cache

    def update(self, keys: Tensor, values: Tensor, *_: object, **__: object) -> NoReturn:
        self.cache = _Cache(self.cache.update(keys, values))
        raise self.Done


class Recording:
    """One image's pass through the language model, with every layer's states, keys and values.

    Always one image, so that no number depends on which other images there are. Its variants fill the batches.
    """

    def __init__(self, model: Vlm, reader: ChoiceReader, streams: Sequence[Patches]) -> None:
        self._model, self._reader, self._length = model, reader, reader.prompt.length
        self._device, self._load = model.adapter.network.device, rerun_load(model.adapter, self._length)
        self._differences: dict[Recording, Bool[Tensor, "layers positions"]] = {}
        list(model.batcher.map(partial(self._record, streams), 1, self._load))

    def _record(self, streams: Sequence[Patches], rows: slice) -> None:
        self.streams = [patches.to(self._device) for patches in streams]  # a pair's may be held in different places
        self.tokens = self._model.project(self.streams)
        self._stack = stack = LanguageStack(self._model.adapter, self._reader.prompt, self.tokens)
        self.layers = [stack.embed(rows)]
        self._visible = [stack.visible(block)[None] for block in range(stack.depth)]
        self._caches = [_Cache() for _ in range(stack.depth)]
        for block, (visible, cache) in enumerate(zip(self._visible, self._caches, strict=True)):
            self.layers.append(
                stack.run_tail(block, self.layers[-1], tokens=[self.tokens], visible=visible, cache=cache)
            )
        self.logits = self._reader.choice_logits(self.layers[-1][:, -1])[0]

    @property
    def choice_mass(self) -> float:
        return self._reader.choice_mass(self.layers[-1][0])

    def with_streams(self, streams: Sequence[Patches]) -> Variant:
        """The pass from other projector inputs."""
        prompt, tokens = self._reader.prompt, self._model.project(streams)
        changed = torch.zeros(self._length, dtype=torch.bool)
        changed[prompt.image_span] = self._differ(tokens, self.tokens).any(0)
        return Variant(0, changed, LanguageStack(self._model.adapter, prompt, tokens).embed(slice(0, 1)), tokens)

    def with_states(self, donor: "Recording", layer: int, positions: Positions) -> Variant:
        """The pass that takes the donor's states at these positions of one layer."""
        if donor not in self._differences:
            self._differences[donor] = self._differ(donor.layers, self.layers)
        changed = positions & self._differences[donor][layer]
        if layer == self._stack.depth:
            changed[:-1] = False  # nothing reads them
        return Variant(layer, changed, donor.layers[layer], self.tokens)

    def with_blocking(self, blocking: Blocking) -> Variant:
        """The pass with some attention masked before the softmax."""
        layer = min(blocking.blocks)
        changed = blocking.queries & self._ever_visible[:, blocking.keys].any(1)
        return Variant(layer, changed, self.layers[layer], self.tokens, blocking)

    def rerun(self, variants: Sequence[Variant]) -> Float[Tensor, "variants choices"]:
        """Each variant's choice logits. One that changes nothing gets exactly `logits`."""
        by_start = defaultdict(list)
        for index, variant in sorted(enumerate(variants), key=lambda item: item[1].layer):
            if variant.changed.any():
                by_start[self._start(variant.changed)].append(index)
        logits = self.logits.repeat(len(variants), 1)
        for start, indexes in by_start.items():
            work = partial(self._rerun_batch, start, [variants[index] for index in indexes])
            for rows, found in self._model.batcher.map(work, len(indexes), self._load):
                logits[indexes[rows]] = found
        return logits

    def _differ(self, theirs: Sequence[States], ours: Sequence[States]) -> Bool[Tensor, "pairs positions"]:
        """On the CPU, after one wait for all pairs."""
        found = [(first != second)[0].any(-1).to(self._device) for first, second in zip(theirs, ours, strict=True)]
        return torch.stack(found).cpu()

    @cached_property
    def _ever_visible(self) -> Bool[Tensor, "queries keys"]:
        return reduce(torch.logical_or, (visible[0].to(self._device) for visible in self._visible)).cpu()

    def _start(self, changed: Positions) -> int:
        """The first position that a change can reach. Gemma's image tokens also attend to later ones."""
        start = int(changed.nonzero()[0])
        while (reached := self._ever_visible[:start, start:].any(1)).any():
            start = int(reached.nonzero()[0])
        return start

    def _rerun_batch(self, start: int, variants: Sequence[Variant], rows: slice) -> Float[Tensor, "variants choices"]:
        """The variants are in order of layer. Each joins the batch when it reaches that layer."""
        variants = variants[rows]
        tail = self.layers[0][:0, start:]
        for layer in range(variants[0].layer, len(self.layers)):
            if joining := [self._entry(variant)[:, -tail.shape[1] :] for variant in variants if variant.layer == layer]:
                tail = torch.cat([tail.to(joining[0].device), *joining])
            if layer < self._stack.depth:
                tail = self._rerun_block(layer, tail, variants[: len(tail)])
        return self._reader.choice_logits(tail[:, -1])

    def _rerun_block(self, block: int, tail: States, variants: Sequence[Variant]) -> States:
        run = partial(self._stack.run_tail, block, tokens=[variant.tokens for variant in variants])
        visible, cache = self._mask(block, self._length - tail.shape[1], variants), self._caches[block]
        if block < self._stack.depth - 1 or tail.shape[1] == 1:
            return run(tail, visible=visible, cache=cache)
        # Only the last position's output is read, so the others need nothing but their keys and values.
        keys = _KeysOnly(cache)
        with suppress(_KeysOnly.Done):
            run(tail, visible=visible, cache=keys)
        return run(tail[:, -1:], visible=visible[:, -1:], cache=keys.cache)

    def _entry(self, variant: Variant) -> States:
        recorded = self.layers[variant.layer]
        return variant.states.where(send(variant.changed, recorded.device)[:, None], recorded)

    def _mask(self, block: int, start: int, variants: Sequence[Variant]) -> Bool[Tensor, "#variants positions keys"]:
        visible = self._visible[block][:, start:]
        active = {row: v.blocking for row, v in enumerate(variants) if v.blocking and block in v.blocking.blocks}
        if not active:
            return visible
        queries, keys = torch.zeros(2, len(variants), self._length, dtype=torch.bool)
        for row, blocking in active.items():
            queries[row], keys[row] = blocking.queries, blocking.keys
        blocked: Tensor = send(queries, visible.device)[:, start:, None] & send(keys, visible.device)[:, None]
        return visible & ~blocked
