"""Each family against stock transformers. The references use none of the adapters' knowledge."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

import diagram_probe as dp
from diagram_probe.interventions.mean_patching import mean_patch
from diagram_probe.models.passes.conversation import Conversation

QUESTION = "What color is node A?"
MESSAGE = f"{QUESTION}\nChoices: red, not exist."
CHOICES = ["red", "not exist", "backward", "3"]
QWEN_SIZE = (112, 80)  # 14 × 10 patches: not square, and with partial attention windows both ways


@dataclass
class Pair:
    """Our model and a separately loaded stock one."""

    family: str
    ours: Any
    stock: Any
    processor: Any
    images: list

    @classmethod
    def load(cls, family, checkpoint, images=None):
        is_qwen = family.startswith("qwen")
        ours = dp.load_model(checkpoint, dtype="float32", device="cpu", image_size=QWEN_SIZE if is_qwen else None)
        stock = AutoModelForImageTextToText.from_pretrained(checkpoint, dtype=torch.float32).requires_grad_(False)
        blobs = np.random.default_rng(0).integers(0, 256, (5, 4, 4, 3), dtype=np.uint8)
        images = images or [Image.fromarray(blob).resize(ours.image_size) for blob in blobs]
        return cls(family, ours, stock, AutoProcessor.from_pretrained(checkpoint), images)

    def inputs(self, image, message=MESSAGE):
        content = [{"type": "image", "image": image}, {"type": "text", "text": message}]
        whole = {"do_image_splitting": False, "size": {"longest_edge": image.width}}
        return self.processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=whole if self.family == "smolvlm" else {},
        )

    def modules(self, *endings):
        return [module for module in self.stock.modules() if type(module).__name__.endswith(endings)]

    def projectors(self):
        """Each projector with the vision layer that feeds it, by the families' published designs."""
        model, depth = self.stock.model, len(self.modules("EncoderLayer", "VisionBlock"))
        if self.family == "smolvlm":
            return [(model.connector, depth)]
        if not self.family.startswith("qwen"):
            return [(model.multi_modal_projector, depth - (self.family == "llava"))]
        deepstack = getattr(model.visual, "deepstack_merger_list", [])
        return [(model.visual.merger, depth), *((merger, k + 1) for k, merger in enumerate(deepstack))]

    def residual_streams(self, image, message=MESSAGE):
        """Every vision and language layer of one image, from plain hooks, in the model's own order."""
        vision, language = [], []
        blocks, layers = self.modules("EncoderLayer", "VisionBlock"), self.modules("DecoderLayer")
        text_model = getattr(self.stock.model, "language_model", None) or self.stock.model.text_model
        with ExitStack() as hooks:
            for modules, found in ((blocks, vision), ([*layers, text_model.norm], language)):
                for module in modules:
                    hooks.enter_context(
                        module.register_forward_pre_hook(lambda _, args, found=found: found.append(args[0].clone()))
                    )
            hooks.enter_context(blocks[-1].register_forward_hook(lambda _, args, out: vision.append(out.clone())))
            self.stock(**self.inputs(image, message))
        return [states.flatten(0, -2) for states in vision], [states[0] for states in language]

    def sequence_index(self):
        """Where each patch, in raster order, lies in the stock encoder's sequence: found by changing it."""
        side, (width, height) = self.stock.config.vision_config.patch_size, self.images[0].size
        if not self.family.startswith("qwen") and width > 100:
            return torch.arange(width * height // side**2)  # too slow for real weights; small ones show it
        before, index = self.residual_streams(self.images[0])[0][0], []
        for row, col in np.ndindex(height // side, width // side):
            pixels = np.array(self.images[0])
            pixels[row * side : (row + 1) * side, col * side : (col + 1) * side] ^= 0x80
            change = self.residual_streams(Image.fromarray(pixels))[0][0] - before
            index.append(int(change.norm(dim=1).argmax()))
        assert len(set(index)) == len(index)
        return torch.tensor(index)


def assert_close(ours, stock):
    assert ours.shape == stock.shape
    assert (ours - stock).norm() <= 1e-4 * stock.norm()


def states_match_stock_hooks(pair, index):
    ours = pair.ours.hidden_states(pair.images[:2], QUESTION)
    for number, image in enumerate(pair.images[:2]):
        vision, language = pair.residual_streams(image, QUESTION)
        ids = pair.inputs(image, QUESTION)["input_ids"][0]
        on_image = ids == pair.stock.config.image_token_id
        decode = pair.processor.tokenizer.decode
        end = next(end for end in range(len(ids) + 1) if QUESTION in decode(ids[:end]))
        start = next(start for start in range(end, -1, -1) if QUESTION in decode(ids[start:end]))
        expected = {
            "vision": [states[index] for states in vision],
            "lm_image": [states[on_image] for states in language],
            "lm_text": [states[[*range(start, end), -1]] for states in language],
        }
        for component, layers in expected.items():
            for found, stock in zip(ours[component], layers, strict=True):
                assert_close(found[number].flatten(0, -2), stock)


def pixels_land_in_raster_order(pair, index):
    side, (width, height) = pair.stock.config.vision_config.patch_size, pair.ours.image_size
    cells = list(np.ndindex(height // side, width // side))
    images = [pair.images[0]]
    for row, col in cells:
        pixels = np.array(images[0])
        pixels[row * side : (row + 1) * side, col * side : (col + 1) * side] ^= 0x80
        images.append(Image.fromarray(pixels))
    first = pair.ours.hidden_states(images, QUESTION, components=["vision"])["vision"][0]
    changed = (first[1:] - first[0]).norm(dim=-1) > 1e-3
    assert [[tuple(cell) for cell in mask.nonzero().tolist()] for mask in changed] == [[cell] for cell in cells]


def batch_size_changes_nothing(pair, index):
    found = []
    for size in (1, 2, 5):
        pair.ours.batcher.batch_size = size
        found.append((pair.ours.hidden_states(pair.images, QUESTION), pair.ours.answer(pair.images, MESSAGE)))
    pair.ours.batcher.batch_size = None
    for states, answers in found[1:]:
        assert answers == found[0][1]
        for component, layers in states.items():
            for ours, single in zip(layers, found[0][0][component], strict=True):
                assert_close(ours, single)


def stock_answer(pair, image, max_new_tokens):
    inputs = pair.inputs(image)
    ids = pair.stock.generate(**inputs, do_sample=False, max_new_tokens=max_new_tokens)
    return ids[0, inputs["input_ids"].shape[1] :]


def answers_match_stock_generate(pair, index):
    decode = pair.processor.tokenizer.decode
    expected = [decode(stock_answer(pair, image, 12), skip_special_tokens=True).strip() for image in pair.images]
    assert len(set(expected)) > 1, "the image must matter"
    patches = pair.ours.projector_inputs(pair.images)
    prompt = pair.ours.prompt(QUESTION, MESSAGE)
    batches = pair.ours.replies(
        lambda rows: [stream[rows] for stream in patches],
        len(expected),
        prompt,
        choices=CHOICES,
        max_new_tokens=12,
    )
    assert [text for _, replies in batches for text in replies.texts] == expected


def encode(pair, text):
    """The tokens of a text in the middle of a reply."""
    before, after = pair.processor.tokenizer(["7", "7" + text], add_special_tokens=False)["input_ids"]
    return tuple(after[len(before) :])


def first_gap(pair):
    return " " if pair.family in ("smolvlm", "llava") else ""


def continued(pair, image, ids):
    inputs = pair.inputs(image)
    for name, value in {"input_ids": ids, "attention_mask": 1, "token_type_ids": 0, "mm_token_type_ids": 0}.items():
        if name in inputs:
            inputs[name] = torch.cat([inputs[name], torch.tensor(value).long().expand(1, len(ids))], 1)
    return inputs


def stock_scores(pair, image, choices, lead_in, gap):
    """One whole stock pass for each spelling of each wording."""
    tokenizer, seven = pair.processor.tokenizer, pair.processor.tokenizer.encode("7", add_special_tokens=False)
    texts = tokenizer.batch_decode([[*seven, token] for token in range(len(tokenizer))], skip_special_tokens=True)
    ends_word = torch.tensor([not text[1:2].isalnum() for text in texts])
    groups = [[choice] if isinstance(choice, str) else choice for choice in choices]
    spelt = [{encode(pair, gap + text) for w in group for text in (w, w[0].upper() + w[1:])} for group in groups]

    def log_prob(ids):
        steps = pair.stock(**continued(pair, image, lead_in + ids)).logits[0, -len(ids) - 1 :].log_softmax(-1)
        ends = ends_word.clone()
        ends[[other[len(ids)] for other in set().union(*spelt) if other != ids == other[: len(ids)]]] = False
        return steps[range(len(ids)), ids].sum() + steps[-1, ends].logsumexp(0)

    return torch.stack([torch.stack([*map(log_prob, group)]).logsumexp(0) for group in spelt])


def teach(pair, replies):
    """Change both models' heads so that the first images get these replies, each token by a margin of 7 logits."""
    states, boosts, head = [], [], pair.stock.lm_head
    for image, reply in zip(pair.images, replies, strict=False):
        ids = (*encode(pair, first_gap(pair) + reply), pair.stock.generation_config.eos_token_id)
        with head.register_forward_pre_hook(lambda _, args, ids=ids: states.append(args[0][0, -len(ids) :])):
            logits = pair.stock(**continued(pair, image, ids[:-1])).logits[0, -len(ids) :]
        boosts.append((logits.amax(1, keepdim=True) + 7 - logits) * torch.eye(len(head.weight))[list(ids)])
    change = torch.linalg.pinv(torch.cat(states).double()) @ torch.cat(boosts).double()
    weight = torch.nn.Parameter(head.weight + change.T.float(), requires_grad=False)
    head.weight = pair.ours.adapter.network.lm_head.weight = weight


def choice_scores_match_a_full_forward(pair, index):
    patches = pair.ours.projector_inputs(pair.images[:1])
    prompt = pair.ours.prompt(QUESTION, MESSAGE)
    ((_, replies),) = pair.ours.replies(lambda rows: patches, 1, prompt, choices=CHOICES, max_new_tokens=0)
    assert_close(replies.log_probs[0], stock_scores(pair, pair.images[0], CHOICES, (), first_gap(pair)))


def patched_logits(pair, masks):
    patches = pair.ours.projector_inputs(pair.images[:1])
    patched = [mean_patch(stream, mask[None], mask[None]) for stream, mask in zip(patches, masks, strict=True)]
    return Conversation(pair.ours.adapter, pair.ours.prompt(QUESTION, MESSAGE), pair.ours.project(patched)).logits


def patching_matches_a_projector_hook(pair, index):
    projectors = pair.projectors()
    assert pair.ours.adapter.stream_layers() == tuple(layer for _, layer in projectors)
    masks = torch.rand(len(projectors), len(index), generator=torch.Generator().manual_seed(0)) < 0.3
    index = index - int(pair.family == "llava")  # its projector never sees CLS
    inputs = pair.inputs(pair.images[0])
    clean = pair.stock(**inputs).logits[:, -1]

    with ExitStack() as hooks:
        for (projector, _), mask in zip(projectors, masks, strict=True):

            def replace(_, args, mask=mask):
                states = args[0].flatten(0, -2).clone()
                states[index[mask]] = states[index[~mask]].mean(0)
                return (states.view(args[0].shape),)

            hooks.enter_context(projector.register_forward_pre_hook(replace))
        expected = pair.stock(**inputs).logits[:, -1]
    assert (expected - clean).norm() > 1e-2 * clean.norm()
    assert_close(patched_logits(pair, masks), expected)


def an_empty_patch_set_changes_nothing(pair, index):
    masks = torch.zeros(len(pair.projectors()), len(index), dtype=torch.bool)
    assert_close(patched_logits(pair, masks), pair.stock(**pair.inputs(pair.images[0])).logits[:, -1])


CHECKS = [
    states_match_stock_hooks,
    pixels_land_in_raster_order,
    batch_size_changes_nothing,
    answers_match_stock_generate,
    choice_scores_match_a_full_forward,
    patching_matches_a_projector_hook,
    an_empty_patch_set_changes_nothing,
]
