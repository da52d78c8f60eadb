"""Tokenised prompts, and where the image and the question lie in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from jaxtyping import Bool
from PIL import Image
from torch import Tensor

from ..errors import UsageError
from ..transfer import send
from .adapter import Adapter

ANSWER_TOKEN = "<answer>"


@dataclass(frozen=True)
class Prompt:
    """One message around one image. It serves any image, since all have the same size."""

    question: str
    probed_text: str
    """What `text_positions` cover: the question, or the whole message."""
    chat: str
    """The message in the model's chat template."""
    reply_prefix: str
    """What the template puts between `chat` and a reply, such as a space."""
    inputs: dict[str, Tensor]
    position_ids: Tensor
    image_span: slice
    text_positions: list[int]
    """The tokens of `probed_text`, then the position that predicts the answer."""
    text_tokens: tuple[str, ...]

    @property
    def length(self) -> int:
        return self.inputs["input_ids"].shape[1]

    @property
    def image_mask(self) -> Bool[Tensor, " positions"]:
        return self._mask(self.image_span)

    @property
    def question_mask(self) -> Bool[Tensor, " positions"]:
        return self._mask(self.text_positions[:-1])

    @property
    def answer_mask(self) -> Bool[Tensor, " positions"]:
        return self._mask(self.text_positions[-1:])

    def _mask(self, positions: slice | list[int]) -> Tensor:
        mask = torch.zeros(self.length, dtype=torch.bool)
        mask[positions] = True
        return mask

    def at_image_tokens(self, tokens: Bool[Tensor, "images tokens"]) -> Bool[Tensor, "images positions"]:
        """Masks over the image's tokens as masks over the whole prompt."""
        return torch.nn.functional.pad(tokens, (self.image_span.start, self.length - self.image_span.stop))

    def batch(self, count: int) -> dict[str, Tensor]:
        inputs = {name: value.repeat_interleave(count, 0) for name, value in self.inputs.items()}
        return inputs | {"position_ids": self.position_ids.repeat_interleave(count, -2)}

    def following_positions(self, count: int, offset: int, length: int) -> Tensor:
        """Position ids of `length` tokens that start `offset` tokens after the prompt."""
        steps = torch.arange(offset + 1, offset + length + 1, device=self.position_ids.device)
        return (self.position_ids[..., -1:] + steps).repeat_interleave(count, -2)

    def followed_by(self, reply: Sequence[int]) -> "Prompt":
        """The same inputs with a reply's first tokens after them."""
        ids = self.inputs["input_ids"]
        added = send(torch.tensor([reply], dtype=ids.dtype), ids.device)
        # The other inputs with one value per token are token types, where 0 is text.
        inputs = {
            name: torch.cat([value, added if value is ids else torch.zeros_like(added)], 1)
            for name, value in self.inputs.items()
            if value.shape == ids.shape
        }
        positions = torch.cat([self.position_ids, self.following_positions(1, 0, len(reply))], -1)
        return replace(self, inputs=self.inputs | inputs, position_ids=positions)

    def at_answer(self, lead_in: Sequence[int]) -> "Prompt":
        """Followed by what the model says before its answer, whose last token becomes the answer position."""
        longer = self.followed_by(lead_in)
        return replace(longer, text_positions=[*self.text_positions[:-1], longer.length - 1])


def user_turn(image: Image.Image, message: str) -> dict[str, Any]:
    return {"role": "user", "content": [{"type": "image", "image": image}, {"type": "text", "text": message}]}


def stock_inputs(processor: Any, image: Image.Image, message: str) -> Any:
    """Tokenised in one step: templating to a string first would give Gemma two BOS tokens."""
    return processor.apply_chat_template(
        [user_turn(image, message)],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    )


def build_prompt(adapter: Adapter, processor: Any, question: str, message: str, whole_message: bool = False) -> Prompt:
    """`message` is all the text that follows the image, and contains `question`."""
    question, message = question.strip(), message.strip()
    tokenizer = processor.tokenizer
    if not question:
        raise UsageError("the question is empty")
    for token in tokenizer.added_tokens_decoder.values():
        if token.special and token.content in message:
            raise UsageError(f"the prompt contains {token.content}, which this model reads as a control token")

    blank = Image.new("RGB", adapter.image_size, "white")
    inputs = {
        name: value.to(adapter.network.device)
        for name, value in stock_inputs(processor, blank, message).items()
        if not name.startswith("pixel_") and name != "attention_mask"
    }
    ids = inputs["input_ids"][0].tolist()
    image_token = adapter.network.config.image_token_id
    if ids.count(image_token) != adapter.token_grid.size:
        raise UsageError(
            f"the processor gives {ids.count(image_token)} image tokens where the model needs "
            f"{adapter.token_grid.size}: save the checkpoint with its own processor"
        )
    image_start = ids.index(image_token)

    turn = user_turn(blank, message)
    chat = processor.apply_chat_template([turn], add_generation_prompt=True)
    if chat.rstrip().endswith("<think>"):
        raise UsageError("this checkpoint reasons before it answers, which is not supported: use its Instruct variant")
    probed = message if whole_message else question
    start = chat.rindex(message) + message.index(probed)
    offsets = tokenizer(chat, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    shift = len(ids) - len(offsets)  # the image, which comes first, is one token in `chat`
    positions = [i + shift for i, (a, b) in enumerate(offsets) if b > start and a < start + len(probed)]

    reply = {"role": "assistant", "content": [{"type": "text", "text": ANSWER_TOKEN}]}
    before_reply = processor.apply_chat_template([turn, reply]).rpartition(ANSWER_TOKEN)[0]
    return Prompt(
        question=question,
        probed_text=probed,
        chat=chat,
        reply_prefix=before_reply[len(chat) :] if before_reply.startswith(chat) else "",
        inputs=inputs,
        position_ids=adapter.position_ids(inputs),
        image_span=slice(image_start, image_start + adapter.token_grid.size),
        text_positions=[*positions, len(ids) - 1],
        text_tokens=(*(tokenizer.decode(ids[i]) for i in positions), ANSWER_TOKEN),
    )


def spellings(choice: str) -> list[str]:
    """A choice as it is given and capitalised, which models often prefer."""
    return sorted({choice, choice[:1].upper() + choice[1:]})


def reply_tokens(tokenizer: Any, prompt: Prompt, reply: str, gap: str | None = None) -> tuple[int, ...]:
    """A reply's tokens after `gap`, by default the template's. Alone, some tokenizers would add a space."""
    text = (prompt.reply_prefix if gap is None else gap) + reply
    for context in ("0", ":", "\n"):  # the first that the reply does not merge with
        before, after = tokenizer([context, context + text], add_special_tokens=False)["input_ids"]
        if after[: len(before)] == before:
            return tuple(after[len(before) :])
    raise UsageError(f"the choice {reply!r} merges with whatever precedes it, so it cannot be scored")
