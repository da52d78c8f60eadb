"""A loaded vision-language model."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ..errors import UsageError
from .adapter import Adapter, Grid, ImageTokens, Patches
from .answers.answering import Replies, generate, reply
from .answers.first_tokens import stem_of
from .answers.vocabulary import Vocabulary
from .answers.wordings import Choices, Opening, Wordings
from .components import COMPONENTS
from .kernels.float32_linear import fast_linear
from .memory.batching import Batcher
from .memory.footprints import answer_load
from .memory.gpu import allocate_on_gpu
from .passes.conversation import Conversation
from .passes.extractor import Extraction
from .prompts import Prompt, build_prompt

ANSWER_CHUNK = 256  # images whose projector inputs `answer` holds at once


class Vlm:
    """Hidden states and answers of one model. Images of another size are letterboxed to `image_size`.

    Attributes:
        adapter: What is particular to the model's family. `adapter.network` is the transformers model.
        processor: Its transformers processor.
        vocabulary: What its tokens spell.
        batcher: Splits images into batches that fit.
    """

    def __init__(self, adapter: Adapter, processor: Any, *, batch_size: int | None = None) -> None:
        adapter.configure(processor)
        self.adapter, self.processor = adapter, processor
        network = adapter.network
        self.vocabulary = Vocabulary(processor.tokenizer, network.config.get_text_config().vocab_size)
        gpus = {weight.device for weight in network.parameters() if weight.is_cuda}
        if gpus:  # cuDNN's attention is reported to corrupt decoding on some GPUs, and torch prefers it on those
            torch.backends.cuda.enable_cudnn_sdp(False)
        self.batcher = Batcher(gpus, batch_size, partial(fast_linear, network.device, network.dtype))

    @property
    def image_size(self) -> tuple[int, int]:
        """Width and height of the model's input, in pixels."""
        return self.adapter.image_size

    def grid(self, component: str) -> Grid:
        """The `rows` and `cols` of patches for `vision`, and of image tokens for `lm_image`."""
        return self.adapter.patch_grid if component == "vision" else self.adapter.token_grid

    def prompt(self, question: str, message: str | None = None, whole_message: bool = False) -> Prompt:
        """`message` is the question with whatever follows it, such as the choices.

        The text positions are the question's tokens, or with `whole_message` all of the message's.
        """
        if not isinstance(question, str):
            raise UsageError(
                f"question must be one text, which is asked of every image; got a {type(question).__name__}"
            )
        return build_prompt(self.adapter, self.processor, question, message or question, whole_message)

    def extract(self, images: Sequence[Image.Image], **options: Any) -> Extraction:
        """A pass that holds one layer at a time. The options are `Extraction`'s."""
        return Extraction(self.adapter, self.processor, self.batcher, images, **options)

    def _allocate(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        """Beside the weights if there is room, so that the states do not travel at every block."""
        tensor = allocate_on_gpu(shape, dtype, self.adapter.network.device)
        return torch.empty(shape, dtype=dtype) if tensor is None else tensor

    def hidden_states(
        self, images: Sequence[Image.Image], question: str, *, components: Collection[str] = COMPONENTS
    ) -> dict[str, list[Tensor]]:
        """Every layer's states, on the CPU, as `states[component][layer]`.

        `vision` and `lm_image` are (images, rows, cols, width). `lm_text` is (images, tokens, width): the
        question's tokens, then the answer position. All layers are held at once; `extract` holds one.
        """
        if not components or not set(components) <= set(COMPONENTS):
            raise UsageError(f"components must be some of {COMPONENTS}, got {components!r}")
        result: dict[str, list[Tensor]] = {name: [] for name in components}
        for found in self.extract(images, allocate=self._allocate).layers(self.prompt(question), components):
            states = found.states.to("cpu", copy=True)
            if found.component != "lm_text":
                grid = self.grid(found.component)
                states = states.unflatten(1, (grid.rows, grid.cols))
            result[found.component].append(states)
        return result

    def projector_inputs(self, images: Sequence[Image.Image]) -> list[Patches]:
        """What the projector of each stream receives, in raster order. On the model's GPU if they fit."""
        extraction = self.extract(images, allocate=self._allocate)
        for _ in extraction.layers(self.prompt("?"), (), keep_projector_inputs=True):
            pass
        return extraction.streams

    def project(self, streams: Sequence[Patches]) -> list[ImageTokens]:
        """The image tokens that the language model gets from each stream's projector input."""
        device = self.adapter.network.device
        return [self.adapter.project(stream, patches.to(device)) for stream, patches in enumerate(streams)]

    def replies(
        self,
        read: Callable[[slice], Sequence[Patches]],
        images: int,
        prompt: Prompt,
        *,
        choices: Choices = (),
        max_new_tokens: int = 32,
    ) -> Iterator[tuple[slice, Replies]]:
        """Answer batch by batch. `read` gives some images' projector inputs, patched or not.

        A choice is one wording or several.
        """
        wordings = Wordings(self.vocabulary, prompt, choices)

        def work(rows: slice) -> Replies:
            return reply(Conversation(self.adapter, prompt, self.project(read(rows))), wordings, max_new_tokens)

        return self.batcher.map(work, images, answer_load(self.adapter, prompt.length, max_new_tokens))

    def openings(self, streams: Sequence[Patches], wordings: Wordings, max_new_tokens: int) -> list[Opening]:
        """How each image's reply leads up to its answer, from its projector inputs."""
        prompt = wordings.prompt

        def work(rows: slice) -> list[Opening]:
            conversation = Conversation(self.adapter, prompt, self.project([patches[rows] for patches in streams]))
            return generate(conversation, wordings, max_new_tokens)[1]

        batches = self.batcher.map(work, len(streams[0]), answer_load(self.adapter, prompt.length, max_new_tokens))
        return [opening for _, found in batches for opening in found]

    def usual_lead_in(
        self, images: Sequence[Image.Image], prompt: Prompt, choices: Choices, max_new_tokens: int = 32
    ) -> tuple[int, ...]:
        """The commonest tokens before the one that tells the choices apart. A tie goes to the shortest.

        They include a token that all choices start with, such as the space before a digit.
        """
        wordings = Wordings(self.vocabulary, prompt, choices)
        openings = self.openings(self.projector_inputs(images), wordings, max_new_tokens)
        counts = Counter(opening.lead_in + stem_of(wordings, opening) for opening in openings)
        return min(counts, key=lambda lead_in: (-counts[lead_in], len(lead_in), lead_in))

    def answer(self, images: Sequence[Image.Image], question: str, *, max_new_tokens: int = 32) -> list[str]:
        """The model's greedy answer for each image."""
        prompt = self.prompt(question)

        def answer_chunk(chunk: Sequence[Image.Image]) -> list[str]:
            inputs = self.projector_inputs(chunk)
            batches = self.replies(
                lambda rows: [patches[rows] for patches in inputs],
                len(chunk),
                prompt,
                max_new_tokens=max_new_tokens,
            )
            return [text for _, replies in batches for text in replies.texts]

        starts = range(0, len(images), ANSWER_CHUNK)
        return [text for start in starts for text in answer_chunk(images[start : start + ANSWER_CHUNK])]
