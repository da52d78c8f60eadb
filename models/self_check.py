"""Quick checks, on the weights actually loaded, for the faults that would give plausible wrong figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import torch
from jaxtyping import Float
from PIL import Image
from torch import Tensor

from ..errors import UsageError
from .passes.conversation import Conversation
from .prompts import Prompt, reply_tokens, stock_inputs
from .vlm import Vlm

QUESTION = "What color is node A?"
REPLIES = ("The color of node A is red", "Node A is a gray square")
IMAGE_INPUTS = ("pixel_values", "pixel_attention_mask", "image_grid_thw")
STEPS = 3  # tokens of each reply
# The relative error allowed against stock transformers. bfloat16 rounds differently in other kernels.
TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 5e-2}
# Through all of SmolVLM, a batch and a cache move the logits by up to 3%, and positions that are off by one by 9%.
LOGIT_TOLERANCE = TOLERANCE | {torch.bfloat16: 8e-2}


class SelfCheckError(UsageError):
    def __init__(self, check: str, detail: str) -> None:
        super().__init__(
            f"self-check '{check}' failed: {detail}. This checkpoint does not behave as its family's adapter "
            "expects, so no figure from it could be trusted; see docs/models.md"
        )


@torch.no_grad()
def self_check(model: Vlm) -> None:
    images, prompt = _images(model), model.prompt(QUESTION)
    check_question(model, prompt)
    with _in_one_batch(model, len(images)):
        patches = [stream[:1] for stream in _check_logits(model, prompt, images)]
        _check_grid(model, prompt, images[0], patches)
        _check_patching(model, prompt, patches)
        _check_kernels(model, prompt, images)


@torch.no_grad()
def vision_self_check(model: Vlm) -> None:
    """For a model that was loaded without its language model's weights."""
    images, prompt = _images(model), model.prompt(QUESTION)
    with _in_one_batch(model, len(images)):
        patches = [stream[:1] for stream in _check_features(model, prompt, images)]
        _check_grid(model, prompt, images[0], patches)
        _check_kernels(model, prompt, images)


def _images(model: Vlm) -> list[Image.Image]:
    blobs = np.random.default_rng(0).integers(0, 256, (6, 6, 3), dtype=np.uint8)
    image = Image.fromarray(blobs).resize(model.image_size, Image.Resampling.NEAREST)
    return [image, image.rotate(180).convert("L").convert("RGB")]  # unlike in places and in colours


@contextmanager
def _in_one_batch(model: Vlm, images: int) -> Iterator[None]:
    """The batcher alone would run large images one at a time on a CPU."""
    usual, model.batcher.batch_size = model.batcher.batch_size, images
    try:
        yield
    finally:
        model.batcher.batch_size = usual


def check_question(model: Vlm, prompt: Prompt) -> None:
    ids = prompt.inputs["input_ids"][0, prompt.text_positions[:-1]]
    if (decoded := model.processor.tokenizer.decode(ids).strip()) != prompt.probed_text:
        raise SelfCheckError("question tokens", f"they read {decoded!r}, not {prompt.probed_text!r}")


def _answer_logits(model: Vlm, prompt: Prompt, patches: list[Tensor]) -> Tensor:
    conversation = Conversation(model.adapter, prompt, model.project(patches))
    conversation.check_logits()
    return conversation.logits


def _check_logits(model: Vlm, prompt: Prompt, images: list[Image.Image]) -> list[Tensor]:
    """Runs the images as one batch, and gives their projector inputs. The stock model gets them one at a time."""
    adapter, tokenizer = model.adapter, model.processor.tokenizer
    extraction = model.extract(images, stock_kernels=True)
    *_, last = extraction.layers(prompt, ["lm_text"], keep_projector_inputs=True)
    extracted = adapter.language_model.norm(last.states[:, -1:].to(adapter.network.device))

    conversation = Conversation(adapter, prompt, model.project(extraction.streams))
    # Forced, because a model that ends its reply at once would take no cached step.
    replies = [reply_tokens(tokenizer, prompt, text)[:STEPS] for text in REPLIES]
    paths = sorted({reply[:length] for reply in replies for length in range(1, STEPS + 1)})
    tree = conversation.branch(range(len(images)), (), paths)  # before `generate`, whose states it would reuse
    forced = [(*reply, 0) for reply in replies]  # the last token is chosen, but never read
    if conversation.end_tokens:  # the first image leaves the batch early
        forced[0] = (replies[0][0], conversation.end_tokens[0])
    generated, _ = conversation.generate(STEPS + 1, (), forced)

    for row, (image, reply) in enumerate(zip(images, replies, strict=True)):
        stock = _stock_logits(model, image, reply)
        decoded = slice(1, min(len(generated[row]), STEPS) + 1)
        nodes = [1 + paths.index(reply[: length + 1]) for length in range(STEPS)]
        for check, path, states, expected in (
            ("stock logits", "extraction", extracted[row], stock[:1]),
            ("stock logits", "answering", conversation.step_states[row, :1], stock[:1]),
            ("cached steps", "decoding", conversation.step_states[row, decoded], stock[decoded]),
            ("cached steps", "choice-scoring", tree[row, nodes], stock[1:]),
        ):
            logits = conversation.head(states).cpu()
            conversation.check_logits()
            error = float((logits - expected).norm() / (expected - expected.mean(-1, keepdim=True)).norm())
            if not error <= LOGIT_TOLERANCE[adapter.network.dtype]:
                detail = f"for image {row + 1} of a batch, the {path} path differs from stock forward by {error:.1%}"
                raise SelfCheckError(check, detail)
    return extraction.streams


def _stock_logits(model: Vlm, image: Image.Image, reply: tuple[int, ...]) -> Float[Tensor, "steps tokens"]:
    """After the prompt and after each token of the reply, from pixels and with no cache."""
    network = model.adapter.network
    inputs = stock_inputs(model.processor, image, QUESTION)
    shape, added = inputs["input_ids"].shape, torch.tensor([reply])
    for name in [name for name, value in inputs.items() if value.shape == shape]:
        # The other inputs with one value per token are token types, where 0 is text.
        tail = {"input_ids": added, "attention_mask": torch.ones_like(added)}.get(name, torch.zeros_like(added))
        inputs[name] = torch.cat([inputs[name], tail], 1)
    inputs = inputs.to(device=network.device, dtype=network.dtype)
    logits: Tensor = network(**inputs, logits_to_keep=len(reply) + 1, use_cache=False).logits
    return logits[0].float().cpu()


def _check_features(model: Vlm, prompt: Prompt, images: list[Image.Image]) -> list[Tensor]:
    """Runs the images as one batch, and gives their projector inputs."""
    network, extraction = model.adapter.network, model.extract(images, stock_kernels=True)
    for _ in extraction.layers(prompt, ["vision"], keep_projector_inputs=True):
        pass
    streams = model.project(extraction.streams)
    for row, image in enumerate(images):
        inputs = stock_inputs(model.processor, image, QUESTION).to(device=network.device, dtype=network.dtype)
        # Copies of one image: no other can leak into it, and yet the batch has the same size, so it rounds alike.
        pixels = {name: torch.cat([inputs[name]] * len(images)) for name in IMAGE_INPUTS if name in inputs}
        stock = network.get_image_features(**pixels)
        stock_streams = [stock.pooler_output, *(stock.get("deepstack_features") or ())]
        for stream, (tokens, expected) in enumerate(zip(streams, stock_streams, strict=True)):
            expected = torch.cat(list(expected)).view_as(tokens)[row].float()
            error = float((tokens[row].float() - expected).norm() / (expected - expected.mean(0)).norm())
            if not error <= TOLERANCE[network.dtype]:
                detail = f"for image {row + 1} of a batch, stream {stream} differs from stock's by {error:.1%}"
                raise SelfCheckError("stock features", detail)
    return extraction.streams


def _check_grid(model: Vlm, prompt: Prompt, image: Image.Image, patches: list[Tensor]) -> None:
    adapter = model.adapter
    grid, side, merge = adapter.patch_grid, adapter.vision_config.patch_size, adapter.merge_size()
    row, col = 1, grid.cols - 2 if grid.cols > 3 else 0  # off the diagonal, and outside the first window
    pixels = np.array(image)
    pixels[row * side : (row + 1) * side, col * side : (col + 1) * side] ^= 0x80
    first = next(model.extract([image, Image.fromarray(pixels)]).layers(prompt, ["vision"]))
    _expect_change("patch", first.states, row, col, grid.cols)

    pairs = [stream.repeat(2, 1, 1) for stream in patches]
    for pair in pairs:
        pair[1, row * grid.cols + col] = pair[1, row * grid.cols + col].flip(0)
    for tokens in model.project(pairs):
        _expect_change("image token", tokens, row // merge, col // merge, adapter.token_grid.cols)


def _expect_change(unit: str, pair: Tensor, row: int, col: int, cols: int) -> None:
    change = (pair[0].float() - pair[1].float()).norm(dim=-1)
    found = [divmod(position, cols) for position in (change > change.max() / 4).nonzero()[:, 0].tolist()]
    if found != [(row, col)]:
        raise SelfCheckError("grid position", f"a change at {unit} {row, col} shows at {found[:4] or 'none'}")


def _check_patching(model: Vlm, prompt: Prompt, patches: list[Tensor]) -> None:
    logits = _answer_logits(model, prompt, patches)
    for stream, states in enumerate(patches):
        patched = [*patches[:stream], states.mean(1, keepdim=True).expand_as(states), *patches[stream + 1 :]]
        if torch.equal(_answer_logits(model, prompt, patched), logits):
            raise SelfCheckError("patching", f"replacing every position of stream {stream} changes no logit")


def _check_kernels(model: Vlm, prompt: Prompt, images: list[Image.Image]) -> None:
    """One block only: in bfloat16, rounding would part the two further with each."""
    passes = (model.extract(images, stock_kernels=stock).layers(prompt, ["vision"]) for stock in (False, True))
    fast, stock = (next(islice(layers, 1, None)).states.float() for layers in passes)
    if not (error := float((fast - stock).norm() / stock.norm())) <= TOLERANCE[model.adapter.network.dtype]:
        raise SelfCheckError("fast kernels", f"vision layer 1 differs from the stock kernels' by {error:.1%}")
