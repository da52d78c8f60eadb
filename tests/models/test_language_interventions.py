"""Activation patching and attention knockout against one stock forward pass from pixels per variant."""

from contextlib import ExitStack
from functools import cache, partial
from itertools import product

import family_checks as checks
import numpy as np
import peft
import pytest
import torch
from accelerate import cpu_offload
from random_models import BUILDERS

import diagram_probe as dp
from diagram_probe.errors import UsageError
from diagram_probe.interventions.activation_patching import (
    Region,
    answer_region,
    image_region,
    patch_from_twins,
    question_region,
)
from diagram_probe.interventions.knockout import knock_out
from diagram_probe.models.reruns.choices import ChoiceReader, comparable

WORDS = ["red", "blue", "exist"]
DEPTH = 4
WINDOWS = [range(DEPTH), range(1, 3), range(3, 4)]
each_family = pytest.mark.parametrize("family", BUILDERS)
each_stem = pytest.mark.parametrize("stem", ["", "3 "])


class Case:
    """Two pairs of images, and the stock model's answers to them. `stem` starts every choice."""

    def __init__(self, pair, stem=""):
        self.pair, self.model, self.stem = pair, pair.ours, stem
        self.choices = [stem + word for word in WORDS]
        self.prompt = self.model.prompt(checks.QUESTION, checks.MESSAGE)
        self.base, self.twin = (self.model.projector_inputs(pair.images[n : n + 2]) for n in (0, 2))
        self.blocks = pair.modules("DecoderLayer")
        self.entries = [*self.blocks, pair.stock.get_decoder().norm]
        self.on_image = pair.inputs(pair.images[0])["input_ids"][0] == pair.stock.config.image_token_id
        self.inputs, self.max_new_tokens = cache(self.inputs), 0  # no reply, so no lead-in

    def reply(self, text):
        start = "ASSISTANT: " if self.pair.family in ("smolvlm", "llava") else ""
        encode = self.pair.processor.tokenizer.encode
        return encode(start + text, add_special_tokens=False)[len(encode(start.strip(), add_special_tokens=False)) :]

    def inputs(self, image):
        inputs, ids = self.pair.inputs(self.pair.images[image]), self.reply(self.stem.strip()) if self.stem else []
        for name, value in {"input_ids": ids, "attention_mask": 1, "token_type_ids": 0, "mm_token_type_ids": 0}.items():
            if name in inputs:
                inputs[name] = torch.cat([inputs[name], torch.tensor(value).long().expand(1, len(ids))], 1)
        return inputs

    def padded(self, mask, value):
        return torch.cat([mask, torch.full([self.inputs(0)["input_ids"].shape[1] - len(mask)], bool(value))])

    def stock(self, image, hooks=()):
        with ExitStack() as stack:
            for module, hook in hooks:
                stack.enter_context(module.register_forward_pre_hook(hook, with_kwargs=True))
            logits = self.pair.stock(**self.inputs(image)).logits[0]
        after, choices = len(logits) - len(self.on_image), [self.stem + word for word in WORDS]
        tokens = [{self.reply(text)[after] for text in (choice, choice.capitalize())} for choice in choices]
        return torch.stack([logits[-1, list(spelt)].logsumexp(0) for spelt in tokens])

    def stock_patched(self, number, modules, rows):
        """The base image's pass, with these rows of the modules' inputs taken from its twin's."""
        donors = {}

        def keep(module, args, kwargs):
            donors[module] = args[0].flatten(0, -2).clone()

        def replace(module, args, kwargs):
            states = args[0].flatten(0, -2).clone()
            states[rows] = donors[module][rows]
            return (states.view(args[0].shape), *args[1:]), kwargs

        self.stock(number + 2, [(module, keep) for module in modules])
        return self.stock(number, [(module, replace) for module in modules])

    def stock_blocked(self, image, source, region, window):
        queries, keys = self.padded(source, source[-1]), self.padded(self.on_image, False).nonzero()[region, 0]

        def block(module, args, kwargs):
            mask = kwargs["attention_mask"]
            mask = torch.ones(1, 1, len(queries), len(queries)).tril().bool() if mask is None else mask.clone()
            mask[0, 0, queries.nonzero(), keys] = False
            return args, kwargs | {"attention_mask": mask}

        return self.stock(image, [(self.blocks[index], block) for index in window])

    def token_masks(self):
        """For each of two images: scattered tokens, and some late ones that earlier tokens see only in Gemma."""
        size = self.model.grid("lm_image").size
        scattered = torch.rand(2, size, generator=torch.Generator().manual_seed(0)) < 0.4
        return [scattered, torch.arange(size) >= torch.tensor([[size - 3], [size // 2]])]

    def regions(self):
        images = [image_region(self.model, self.prompt, mask.numpy()) for mask in self.token_masks()]
        return [*images, question_region(self.prompt, 2), answer_region(self.prompt, 2)]

    def uniform(self, value):
        sizes = self.prompt.length, self.model.grid("vision").size
        return Region(*(torch.full((2, size), value) for size in sizes))

    def sources(self):
        return [self.prompt.question_mask, self.prompt.answer_mask, ~self.on_image]

    def patch(self, regions, **options):
        options = {"max_new_tokens": self.max_new_tokens} | options
        return patch_from_twins(self.model, self.prompt, self.choices, self.base, self.twin, regions, **options)

    def knock_out(self, sources, regions, windows, **options):
        options = {"max_new_tokens": self.max_new_tokens} | options
        return knock_out(self.model, self.prompt, self.choices, self.base, sources, regions, windows, **options)

    def sweep(self):
        blocked = self.knock_out(self.sources(), self.token_masks(), WINDOWS).blocked
        return torch.cat([self.patch(self.regions()).patched.flatten(), blocked.flatten()])


@pytest.fixture(scope="module")
def cases(tiny):
    load = cache(lambda family: checks.Pair.load(family, tiny(family)))
    return cache(lambda family, stem="": Case(load(family), stem))


def assert_close(ours, stock):
    torch.testing.assert_close(ours, stock, rtol=0, atol=5e-5, equal_nan=True)


def recovered(logits):
    """The share of the first two choices' logit difference, as (pairs, sites, regions)."""
    base, twin, patched = (found[..., 0] - found[..., 1] for found in (logits.base, logits.twin, logits.patched))
    assert (twin - base).abs().min() > 5e-3, "the image must matter"
    return (patched - base[:, None, None]) / (twin - base)[:, None, None]


@each_stem
@each_family
def test_patching_a_language_layer_equals_a_stock_hook(cases, family, stem):
    case, number = cases(family, stem), len(stem) // 2  # each stem checks one of the pairs
    regions, layers = case.regions(), [3, 0, 4, 1] if stem else range(DEPTH + 1)
    found = case.patch(regions, layers=layers if stem else None)
    assert_close(found.base[number], case.stock(number))
    assert_close(found.twin[number], case.stock(number + 2))
    assert found.patched.shape == (2, 1 + len(layers), len(regions), len(WORDS))
    for (site, layer), (index, region) in product(enumerate(layers, 1), enumerate(regions)):
        positions = case.padded(region.positions[number], region.positions[number, -1])
        assert_close(found.patched[number, site, index], case.stock_patched(number, [case.entries[layer]], positions))
    assert ((found.patched[number, 1:] - found.base[number]).abs().amax((0, 2)) > 1e-3).all()


@each_family
def test_patching_the_projector_equals_a_stock_hook(cases, family):
    case = cases(family)
    order = case.pair.sequence_index() - int(family == "llava")  # its projector never sees CLS
    ragged = torch.rand(2, len(order), generator=torch.Generator().manual_seed(0)) < 0.1
    regions = [image_region(case.model, case.prompt, case.token_masks()[1], ragged), *case.regions()]
    found = case.patch(regions, layers=[]).patched[:, 0]
    projectors = [projector for projector, _ in case.pair.projectors()]
    for number, index in product(range(2), range(3)):
        expected = case.stock_patched(number, projectors, order[regions[index].patches[number]])
        assert_close(found[number, index], expected)
    assert found[:, 3:].isnan().all()


@pytest.mark.parametrize("family", ["smolvlm", "qwen2_5", "llava", "gemma3"])
def test_a_regions_default_patches_are_those_that_make_its_tokens(cases, family):
    case = cases(family)
    found = case.patch(case.regions()[:2], layers=[0])
    assert_close(found.patched[:, 0], found.patched[:, 1])


@each_family
def test_the_text_masks_select_the_question_and_the_last_position(cases, family):
    case = cases(family)
    ids = case.inputs(0)["input_ids"][0]
    assert case.pair.processor.decode(ids[case.prompt.question_mask]).strip() == checks.QUESTION
    assert case.prompt.answer_mask.nonzero().tolist() == [[len(ids) - 1]]
    assert torch.equal(case.prompt.image_mask, case.on_image)


@each_stem
@each_family
def test_patching_everything_recovers_all_and_nothing_recovers_none(cases, family, stem):
    case = cases(family, stem)
    found = case.patch([case.uniform(True), case.uniform(False)])
    everything, nothing = recovered(found).unbind(-1)
    assert (nothing == 0).all()
    # Qwen3 goes on to add the base image's streams after blocks 0 to 2.
    early = torch.tensor([False, *(family.startswith("qwen3") and layer < 3 for layer in range(DEPTH + 1))])
    assert (everything[:, ~early] - 1).abs().max() < 1e-3
    assert ((everything[:, early] - 1).abs() > 2e-3).all()


@each_family
def test_changing_nothing_is_exact_in_bfloat16(tiny, cases, family):
    case = Case(cases(family).pair)
    case.model = dp.load_model(tiny(family), dtype="bfloat16", image_size=case.model.image_size)
    case.base = case.model.projector_inputs(case.pair.images[:2])
    case.twin = [torch.stack([stream[1], stream[1]]) for stream in case.base]  # the second image is its own twin
    case.prompt = case.model.prompt(checks.QUESTION, checks.MESSAGE)
    found = case.patch([case.uniform(False), case.uniform(True)])
    assert (found.patched[0, :, 0] == found.base[0]).all()
    assert (found.patched[1] == found.base[1]).all()
    assert (found.patched[0, :, 1] != found.base[0]).all()
    assert not torch.equal(found.base, found.base.bfloat16().float())
    knocked = case.knock_out(case.sources(), [torch.zeros_like(case.token_masks()[0])], WINDOWS)
    assert (knocked.blocked == found.base[:, None, None, None]).all()


@each_stem
@each_family
def test_knockout_equals_explicit_stock_masks(cases, family, stem):
    case, image = cases(family, stem), len(stem) // 2
    axes = case.sources(), case.token_masks(), WINDOWS
    found = case.knock_out(*axes)
    assert_close(found.clean[image], case.stock(image))
    expected = [case.stock_blocked(image, source, region[image], window) for source, region, window in product(*axes)]
    assert_close(found.blocked[image], torch.stack(expected).view(3, 2, 3, len(WORDS)))
    assert ((found.blocked[image, :, :, 0] - found.clean[image]).abs().amax(-1) > 1e-3).all()


@each_stem
@each_family
def test_blocking_all_text_at_every_layer_hides_the_image(cases, family, stem):
    case = cases(family, stem)
    whole = torch.ones_like(case.token_masks()[0])
    found = case.knock_out([~case.prompt.image_mask], [whole], [range(DEPTH), range(1, DEPTH), range(DEPTH - 1)])
    hidden, *leaking = (found.blocked[0, 0, 0] - found.blocked[1, 0, 0]).abs().amax(-1)
    assert hidden < 1e-5
    assert min(*leaking, (found.clean[0] - found.clean[1]).abs().max()) > 1e-3


@each_family
def test_both_instruments_read_after_the_base_images_own_lead_in(tiny, family):
    pair = checks.Pair.load(family, tiny(family))
    checks.teach(pair, ["Answer: blue.", "red", "What color exist"])
    case, plain = Case(pair, "Answer: "), Case(pair)  # the stock side takes the lead-in as a stem
    case.choices, case.max_new_tokens = WORDS, 8
    regions, axes = case.regions(), ([case.prompt.answer_mask], case.token_masks()[:1], WINDOWS[:1])
    twins, knocked = case.patch(regions, layers=[2]), case.knock_out(*axes)
    assert_near = partial(torch.testing.assert_close, rtol=0, atol=2e-3)

    def after(lead_in, image, read):
        """The stock logits of the words' first tokens, which follow a space unless they start the reply."""
        gap, found = " " if lead_in else checks.first_gap(pair), []
        with pair.stock.lm_head.register_forward_hook(lambda _, args, out: found.append(out[0, -1])):
            read(image)
        tokens = [{checks.encode(pair, gap + text)[0] for text in (word, word.capitalize())} for word in WORDS]
        return torch.stack([found[-1][list(spelt)].logsumexp(0) for spelt in tokens]), found[-1].logsumexp(0)

    expected, total = after(True, 0, case.stock)
    assert_near(twins.base[0], expected)
    assert_near(twins.choice_mass[0], (expected - total).exp().sum())
    assert_near(knocked.choice_mass, twins.choice_mass)
    assert_near(twins.twin[0], after(True, 2, case.stock)[0])
    assert_near(twins.base[1], after(False, 1, plain.stock)[0])
    answer = case.padded(case.prompt.answer_mask, True)
    assert_near(twins.patched[0, 1, 3], after(True, 0, lambda n: case.stock_patched(n, [case.entries[2]], answer))[0])
    blocked = partial(case.stock_blocked, source=axes[0][0], region=axes[1][0][0], window=WINDOWS[0])
    assert_near(knocked.blocked[0, 0, 0, 0], after(True, 0, blocked)[0])


@each_family
def test_batch_size_changes_nothing(cases, family, monkeypatch):
    case = cases(family)
    expected = case.sweep()
    for size in (1, 4):
        monkeypatch.setattr(case.model.batcher, "batch_size", size)
        assert_close(case.sweep(), expected)


def test_running_out_of_memory_lowers_the_batch_size_and_goes_on(tiny):
    case = Case(checks.Pair.load("qwen3", tiny("qwen3")))
    expected = case.sweep()

    def refuse(module, args):
        if len(args[0]) > 2:
            raise torch.OutOfMemoryError

    case.model.adapter.language_model.layers[2].mlp.register_forward_pre_hook(refuse)
    assert_close(case.sweep(), expected)
    assert case.model.batcher.smallest["reruns"] <= 2


def test_a_variant_runs_only_the_blocks_and_positions_that_it_can_change(cases):
    case, seen, done = cases("smolvlm"), [], []
    with ExitStack() as hooks:
        for block in case.model.adapter.language_model.layers:
            hooks.enter_context(block.mlp.register_forward_pre_hook(lambda _, args: seen.append(args[0].shape[:2])))
        case.patch([question_region(case.prompt, 2)], layers=[0, 1, 2], advance=done.append)
    length = case.prompt.length
    tail = length - case.prompt.text_positions[0]
    assert seen == 2 * ([(1, length)] * 3 * DEPTH + [(1, tail), (2, tail), (2, 1)])
    assert done == [1, 1]


def test_offloaded_weights_give_the_same_results(tiny):
    case = Case(checks.Pair.load("smolvlm", tiny("smolvlm")))
    expected, adapter = case.sweep(), case.model.adapter
    for module in (adapter.network.lm_head, adapter.language_model.norm, *adapter.language_model.layers[2:]):
        cpu_offload(module, execution_device="cpu")
    assert adapter.network.lm_head.weight.is_meta
    assert_close(case.sweep(), expected)


@pytest.mark.parametrize(
    "options", [{}, {"use_dora": True}, {"target_modules": ["k_proj"], "modules_to_save": ["lm_head"]}]
)
def test_an_adapter_on_the_head_is_applied(tiny, tmp_path, options):
    pair = checks.Pair.load("llava", tiny("llava"))
    before = Case(pair).stock(0)
    torch.manual_seed(0)
    settings = peft.LoraConfig(**{"target_modules": ["k_proj", "lm_head"], "init_lora_weights": False} | options)
    adapted = peft.get_peft_model(pair.stock, settings)
    for weight in adapted.parameters():
        if weight.requires_grad:
            weight.data.mul_(1.5)
    adapted.save_pretrained(tmp_path, save_embedding_layers=False)
    pair.stock = adapted.merge_and_unload().requires_grad_(False)
    pair.ours = dp.load_model(tmp_path, dtype="float32", device="cpu")
    case = Case(pair)
    assert (case.stock(0) - before).abs().max() > 0.1
    assert_close(case.patch([]).base[0], case.stock(0))


def test_a_tied_head_and_a_configured_soft_cap_follow_the_stock_model(tiny):
    """Gemma's text-only class caps its logits, but the class that takes images does not."""
    pair = checks.Pair.load("gemma3", tiny("gemma3"))
    for network in (pair.stock, pair.ours.adapter.network):
        network.config.text_config.final_logit_softcapping = 0.5
        network.lm_head.weight = network.get_input_embeddings().weight
    case = Case(pair)
    assert_close(case.patch([]).base[0], case.stock(0))


@pytest.mark.parametrize("family", ["smolvlm", "llava"])
def test_digits_are_read_after_their_space(cases, family):
    case, digits = cases(family), ["1", "2", "3"]
    wordings = comparable(case.model, case.prompt, digits)
    assert ChoiceReader(case.model, wordings, wordings.at_start).prompt.length == case.prompt.length + 1
    found = knock_out(case.model, case.prompt, digits, case.base, [], [], [], max_new_tokens=0)
    space, _ = case.reply("1")
    tokens = [case.reply(digit)[1] for digit in digits]
    logits = case.pair.stock(**checks.continued(case.pair, case.pair.images[0], (space,))).logits[0]
    assert_close(found.clean[0], logits[-1, tokens])
    mass = logits[-2].softmax(0)[space] * logits[-1].softmax(0)[tokens].sum()
    assert float(found.choice_mass[0]) == pytest.approx(float(mass), rel=1e-3)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        (["red", "not exist", "not red"], "'not exist' and 'not red' start with the same token"),
        (["1", "10"], "'1' and '10'"),
        (["red", "red"], "distinct"),
        (["red"], "two or more"),
        (["red", ""], "empty"),
    ],
)
def test_choices_that_no_logit_tells_apart_are_refused(cases, choices, message):
    case = cases("smolvlm")
    with pytest.raises(UsageError, match=message):
        comparable(case.model, case.prompt, choices)


def test_bad_masks_layers_and_streams_are_refused(cases):
    case = cases("qwen3")
    model, prompt, sources, tokens = case.model, case.prompt, case.sources(), case.token_masks()
    for message, call in {
        r"layers are 0 to 4, got \[-1\]": lambda: case.patch([], layers=[-1]),
        r"layers are 0 to 4, got \[5\]": lambda: case.patch([], layers=[5]),
        r"positions must be .* shape \(2,": lambda: case.patch([answer_region(prompt, 1)]),
        "patches must be": lambda: case.patch([image_region(model, prompt, tokens[0], tokens[0])]),
        "tokens must be a bool mask": lambda: image_region(model, prompt, tokens[0].numpy().astype(np.uint8)),
        "4 stream": lambda: patch_from_twins(model, prompt, WORDS, case.base, case.twin[:1], []),
        "equally many": lambda: patch_from_twins(model, prompt, WORDS, case.base, [s[:1] for s in case.twin], []),
        r"0 to 3, got range\(2, 5\)": lambda: case.knock_out(sources, tokens, [range(2, 5)]),
        r"got range\(2, 2\)": lambda: case.knock_out(sources, tokens, [range(2, 2)]),
        "is an image token": lambda: case.knock_out([prompt.image_mask], tokens, WINDOWS),
        "a region must be": lambda: case.knock_out(sources, [tokens[0][0]], WINDOWS),
    }.items():
        with pytest.raises(UsageError, match=message):
            call()


def test_non_finite_activations_are_not_mistaken_for_a_missing_site(cases):
    case = cases("smolvlm")
    with pytest.raises(FloatingPointError):
        patch_from_twins(case.model, case.prompt, WORDS, case.base, [case.twin[0] * torch.nan], [])
