"""Quick checks, on the weights actually loaded, for the faults that would give plausible wrong figures."""

from itertools import islice

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import UsageError
from .passes.conversation import Conversation
from .prompts import Prompt, stock_inputs
from .vlm import Vlm

QUESTION = "What color is node A?"
# The relative error allowed against stock transformers. bfloat16 rounds differently in other kernels.
TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 5e-2}


class SelfCheckError(UsageError):
    def __init__(self, check: str, detail: str) -> None:
        super().__init__(
            f"self-check '{check}' failed: {detail}. This checkpoint does not behave as its family's adapter "
            "expects, so no figure from it could be trusted; see docs/models.md"
        )


@torch.no_grad()
def self_check(model: Vlm) -> None:
    width, height = model.image_size
    blobs = np.random.default_rng(0).integers(0, 256, (6, 6, 3), dtype=np.uint8)
    image = Image.fromarray(blobs).resize((width, height), Image.Resampling.NEAREST)
    prompt = model.prompt(QUESTION)
    check_question(model, prompt)
    patches, logits = _check_logits(model, prompt, image)
    _check_grid(model, prompt, image, patches)
    _check_patching(model, prompt, patches, logits)
    _check_kernels(model, prompt, [image, image.rotate(180)])


def check_question(model: Vlm, prompt: Prompt) -> None:
    ids = prompt.inputs["input_ids"][0, prompt.text_positions[:-1]]
    if (decoded := model.processor.tokenizer.decode(ids).strip()) != prompt.probed_text:
        raise SelfCheckError("question tokens", f"they read {decoded!r}, not {prompt.probed_text!r}")


def _answer_logits(model: Vlm, prompt: Prompt, patches: list[Tensor]) -> Tensor:
    conversation = Conversation(model.adapter, prompt, model.project(patches))
    conversation.check_logits()
    return conversation.logits


def _check_logits(model: Vlm, prompt: Prompt, image: Image.Image) -> tuple[list[Tensor], Tensor]:
    adapter, network = model.adapter, model.adapter.network
    extraction = model.extract([image], stock_kernels=True)
    *_, last = extraction.layers(prompt, ["lm_text"], keep_projector_inputs=True)
    patches = extraction.streams
    answering = _answer_logits(model, prompt, patches)
    extracting = network.lm_head(adapter.language_model.norm(last.states[:, -1].to(network.device)))

    inputs = stock_inputs(model.processor, image, QUESTION).to(device=network.device, dtype=network.dtype)
    stock = network(**inputs, logits_to_keep=1).logits[:, 0].float().cpu()
    for path, logits in (("extraction", extracting), ("answering", answering)):
        error = float((logits.float().cpu() - stock).norm() / (stock - stock.mean()).norm())
        if not error <= TOLERANCE[network.dtype]:
            raise SelfCheckError("stock logits", f"the {path} path differs from stock forward by {error:.1%}")
    return patches, answering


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


def _check_patching(model: Vlm, prompt: Prompt, patches: list[Tensor], logits: Tensor) -> None:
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
