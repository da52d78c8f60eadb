"""The peer's model: stock SmolVLM under nnsight and `generate`, with none of this project's code."""

from collections.abc import Sequence
from contextlib import nullcontext
from copy import deepcopy
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoProcessor

Patch = tuple[np.ndarray, np.ndarray]
"""Two (images, patches) masks: the patches to replace, and those left out of the mean that replaces them."""


class PeerModel:
    def __init__(self, checkpoint: str, dtype: str, batch_size: int) -> None:
        self.network: Any = AutoModelForImageTextToText.from_pretrained(checkpoint, dtype=dtype)
        self.processor = AutoProcessor.from_pretrained(checkpoint)
        # The diagrams have the input size already.
        self.processor.image_processor.do_image_splitting = self.processor.image_processor.do_resize = False
        self.batch_size = batch_size

    @cached_property
    def _traced(self) -> Any:
        from nnsight import NNsight  # the rows that read no states run without it

        return NNsight(self.network)

    def _batches(self, count: int) -> list[slice]:
        return [slice(start, start + self.batch_size) for start in range(0, count, self.batch_size)]

    def _inputs(self, images: Sequence[Image.Image], message: str) -> Any:
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": message}]}
        chat = self.processor.apply_chat_template([turn], add_generation_prompt=True)
        inputs = self.processor(text=[chat] * len(images), images=[[image] for image in images], return_tensors="pt")
        return inputs.to(dtype=self.network.dtype)

    def _text_positions(self, ids: Tensor, question: str) -> list[int]:
        text = self.processor.tokenizer.decode(ids)
        encoded, start = self.processor.tokenizer(text, add_special_tokens=False), text.index(question)
        return [*range(encoded.char_to_token(start), encoded.char_to_token(start + len(question) - 1) + 1), -1]

    @torch.no_grad()
    def states(self, images: Sequence[Image.Image], question: str, message: str) -> dict[str, list[Tensor]]:
        """Each component's layers, as (images, positions, width). The LM head never runs."""
        states: dict[str, list[Tensor]] = {}
        for rows in self._batches(len(images)):
            inputs = self._inputs(images[rows], message)
            ids = inputs["input_ids"][0]
            at_image, at_text = ids == self.network.config.image_token_id, self._text_positions(ids, question)
            vision, language = self._trace(inputs)
            found = {
                "vision": vision,
                "lm_image": [layer[:, at_image] for layer in language],
                "lm_text": [layer[:, at_text] for layer in language],
            }
            for name, layers in found.items():
                if name not in states:
                    states[name] = [layer.new_empty(len(images), *layer.shape[1:]) for layer in layers]
                for whole, layer in zip(states[name], layers, strict=True):
                    whole[rows] = layer
        return states

    def _trace(self, inputs: Any) -> tuple[list[Tensor], list[Tensor]]:
        encoder, decoder = self._traced.model.vision_model, self._traced.model.text_model
        vision, language = [], []
        with self._traced.trace(**inputs, use_cache=False) as tracer:
            for entry in [*encoder.encoder.layers, encoder.post_layernorm]:
                vision.append(entry.input)
            for entry in [*decoder.layers, decoder.norm]:
                language.append(entry.input)
            tracer.stop()
        return vision, language

    def answers(
        self, images: Sequence[Image.Image], message: str, patches: dict[str, Patch | None], max_new_tokens: int
    ) -> dict[str, list[str]]:
        """Each condition's greedy answers. Images are preprocessed once."""
        texts: dict[str, list[str]] = {condition: [] for condition in patches}
        for rows in self._batches(len(images)):
            inputs = self._inputs(images[rows], message)
            for condition, patch in patches.items():
                with self._patched(patch, rows):
                    output = self.network.generate(**inputs, do_sample=False, max_new_tokens=max_new_tokens)
                replies = output[:, inputs["input_ids"].shape[1] :]
                texts[condition] += map(str.strip, self.processor.batch_decode(replies, skip_special_tokens=True))
        return texts

    @torch.no_grad()
    def first_image_log_probs(
        self, image: Image.Image, message: str, patch: Patch | None, lead_in: Sequence[int], words: Sequence[str]
    ) -> Tensor:
        """Of each word after the lead-in, as it is or capitalised, followed by neither a letter nor a digit."""
        tokenizer, inputs = self.processor.tokenizer, self._inputs([image], message)
        texts = tokenizer.batch_decode([[token] for token in range(len(tokenizer))], skip_special_tokens=True)
        ends = [token for token, text in enumerate(texts) if not text[:1].isalnum()]
        ids = inputs.pop("input_ids")
        ids = torch.cat([ids, ids.new_tensor([lead_in])], 1)
        del inputs["attention_mask"]
        with self._patched(patch, slice(0, 1)):
            start = self.network(input_ids=ids, **inputs, use_cache=True, logits_to_keep=1)

        def log_prob(text: str) -> Tensor:
            spelt = tokenizer.encode(f" {text}", add_special_tokens=False)
            later = self.network(input_ids=torch.tensor([spelt]), cache=deepcopy(start.cache)).logits
            steps = torch.cat([start.logits, later], 1)[0].float().log_softmax(-1)
            return steps[range(len(spelt)), spelt].sum() + steps[-1, ends].logsumexp(0)

        return torch.stack([log_prob(word).logaddexp(log_prob(word.capitalize())) for word in words])

    def _patched(self, patch: Patch | None, rows: slice) -> Any:
        if patch is None:
            return nullcontext()
        replaced, targets = (torch.from_numpy(mask[rows]) for mask in patch)
        return self.network.model.connector.register_forward_pre_hook(partial(_replace_by_mean, replaced, targets))


def _replace_by_mean(replaced: Tensor, targets: Tensor, projector: Any, inputs: tuple[Tensor]) -> Tensor:
    patches = inputs[0].clone()
    for image, where, left_out in zip(patches, replaced, targets, strict=True):
        image[where] = image[~left_out].mean(0)
    return patches
