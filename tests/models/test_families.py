from functools import cache

import family_checks as checks
import pytest
import torch
from random_models import BUILDERS
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AttentionInterface, DynamicCache

from diagram_probe.models import prompts
from diagram_probe.models.adapter import Adapter
from diagram_probe.models.families.gemma3 import Gemma3
from diagram_probe.models.families.llava import Llava
from diagram_probe.models.families.qwen import QwenVl
from diagram_probe.models.families.qwen2_5 import Qwen25Vl
from diagram_probe.models.families.qwen3 import Qwen3Vl
from diagram_probe.models.families.smolvlm import SmolVlm
from diagram_probe.models.kernels import attention, float32_linear, fused_mlp
from diagram_probe.models.passes import conversation
from diagram_probe.models.self_check import SelfCheckError, self_check


@pytest.fixture(scope="module")
def loaded(tiny):
    @cache
    def load(family):
        pair = checks.Pair.load(family, tiny(family))
        return pair, pair.sequence_index()

    return load


@pytest.mark.parametrize("check", checks.CHECKS)
@pytest.mark.parametrize("family", BUILDERS)
def test_family(loaded, family, check):
    check(*loaded(family))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("family", BUILDERS)
def test_self_check_passes_and_runs_the_stock_forward(tiny, family, dtype):
    model = checks.dp.load_model(tiny(family), dtype=dtype)
    seen = []
    model.adapter.network.register_forward_pre_hook(lambda _, args, kwargs: seen.append(kwargs), with_kwargs=True)
    self_check(model)
    assert any("pixel_values" in kwargs for kwargs in seen)


@pytest.mark.parametrize("family", BUILDERS)
def test_finished_answers_leave_the_batch_without_disturbing_the_rest(loaded, family, monkeypatch):
    pair, _ = loaded(family)
    end = [int(checks.stock_answer(pair, pair.images[n], 12)[at]) for n, at in ((0, 1), (2, 6))]
    for network in (pair.stock, pair.ours.adapter.network):
        monkeypatch.setattr(network.generation_config, "eos_token_id", end)
    generated = [checks.stock_answer(pair, image, 12).tolist() for image in pair.images]
    assert len({len(ids) for ids in generated}) > 1
    expected = [[token for token in ids if token not in end] for ids in generated]
    texts = pair.processor.tokenizer.batch_decode(expected, skip_special_tokens=True)
    assert pair.ours.answer(pair.images, checks.MESSAGE, max_new_tokens=12) == [text.strip() for text in texts]


real_batch, real_stock_inputs = prompts.Prompt.batch, prompts.stock_inputs


def without_token_types(self, count):
    return {name: value for name, value in real_batch(self, count).items() if name != "token_type_ids"}


def counting_positions(self, count, offset, length):
    return (self.length + offset + torch.arange(length)).expand(count, -1)


def templated_twice(processor, image, message):
    text = processor.apply_chat_template([prompts.user_turn(image, message)], add_generation_prompt=True)
    return processor(text=text, images=[image], return_tensors="pt")


def batch_major_tokens(self, stream, patches):
    tokens = self.merger(stream)(patches[:, self.block_order].flatten(0, 1))
    return tokens.view(self.token_grid.size, len(patches), -1).transpose(0, 1)


def unordered_patches(self, stream, patches):
    return self.merger(stream)(patches.flatten(0, 1)).view(len(patches), self.token_grid.size, -1)


# Each trap: the family, what is put back, the check that must then fail, and the self-check that must too.
TRAPS = {
    "merge blocks": (
        "qwen3",
        QwenVl,
        "raster_order",
        Adapter.raster_order,
        checks.pixels_land_in_raster_order,
        "stock logits",
    ),
    "windows": (
        "qwen2_5",
        Qwen25Vl,
        "raster_order",
        QwenVl.raster_order,
        checks.pixels_land_in_raster_order,
        "stock logits",
    ),
    "CLS": (
        "llava",
        Llava,
        "raster_order",
        Adapter.raster_order,
        checks.pixels_land_in_raster_order,
        "stock logits",
    ),
    "deepstack": (
        "qwen3",
        Qwen3Vl,
        "injected_stream",
        Adapter.injected_stream,
        checks.states_match_stock_hooks,
        "stock logits",
    ),
    "deepstack layers": (
        "qwen3",
        Qwen3Vl,
        "stream_layers",
        lambda _: (4, 0, 1, 2),
        checks.answers_match_stock_generate,
        "stock logits",
    ),
    "last block": (
        "llava",
        Llava,
        "stream_layers",
        Adapter.stream_layers,
        checks.an_empty_patch_set_changes_nothing,
        "stock logits",
    ),
    "norm": (
        "smolvlm",
        SmolVlm,
        "projector_input",
        Adapter.projector_input,
        checks.patching_matches_a_projector_hook,
        "stock logits",
    ),
    "Gemma's norm": (
        "gemma3",
        Gemma3,
        "projector_input",
        Adapter.projector_input,
        checks.patching_matches_a_projector_hook,
        "stock logits",
    ),
    "token types": (
        "gemma3",
        prompts.Prompt,
        "batch",
        without_token_types,
        checks.states_match_stock_hooks,
        "stock logits",
    ),
    "two BOS": (
        "gemma3",
        prompts,
        "stock_inputs",
        templated_twice,
        checks.states_match_stock_hooks,
        "stock logits",
    ),
    "M-RoPE": (
        "qwen2_5",
        QwenVl,
        "position_ids",
        Adapter.position_ids,
        checks.states_match_stock_hooks,
        "stock logits",
    ),
    "merger order": (
        "qwen3",
        QwenVl,
        "project",
        unordered_patches,
        checks.patching_matches_a_projector_hook,
        "stock logits",
    ),
    "flat batch": (
        "qwen2_5",
        QwenVl,
        "project",
        batch_major_tokens,
        checks.batch_size_changes_nothing,
        "stock logits",
    ),
    "stale offsets": (
        "qwen3",
        prompts.Prompt,
        "following_positions",
        counting_positions,
        checks.answers_match_stock_generate,
        "cached steps",
    ),
    "stale choice offsets": (
        "qwen3",
        prompts.Prompt,
        "following_positions",
        counting_positions,
        checks.choice_scores_match_a_full_forward,
        "cached steps",
    ),
}


@pytest.mark.parametrize("trap", TRAPS)
def test_checks_fail_with_their_trap_put_back(loaded, trap, monkeypatch):
    family, owner, name, fault, check, failed_self_check = TRAPS[trap]
    pair, index = loaded(family)
    monkeypatch.setattr(owner, name, fault)
    monkeypatch.setattr(pair.ours.batcher, "batch_size", None)
    with pytest.raises(AssertionError):
        check(pair, index)
    pair.ours.batcher.batch_size = None
    if failed_self_check:
        with pytest.raises(SelfCheckError, match=failed_self_check):
            self_check(pair.ours)


def branch_from_another_image(self, keys, values, layer, *args, **kwargs):
    return [torch.cat([kept.flip(0), new], 2) for kept, new in zip(self._layers[layer], (keys, values), strict=True)]


def keeping_the_first_rows(self, kept):
    self.batch_select_indices(torch.arange(len(kept)))


def step_without_the_prompt(module, query, key, value, mask, **options):
    return attention.sdpa_attention_forward(module, query, key[:, :, -1:], value[:, :, -1:], None, **options)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("breakage", "failure"),
    [
        (lambda patch: patch.setattr(conversation._Branch, "update", branch_from_another_image), "choice-scoring"),
        (lambda patch: patch.setattr(DynamicCache, "reorder_cache", keeping_the_first_rows), "image 2.*decoding"),
        (
            lambda patch: patch.setitem(AttentionInterface._global_mapping, attention.STEP, step_without_the_prompt),
            "decoding",
        ),
    ],
)
def test_a_fault_after_the_first_token_fails_the_self_check(tiny, dtype, breakage, failure, monkeypatch):
    model = checks.dp.load_model(tiny("llava"), dtype=dtype, batch_size=1)
    breakage(monkeypatch)
    with pytest.raises(SelfCheckError, match=f"cached steps.*{failure}"):
        self_check(model)
    assert model.batcher.batch_size == 1


@pytest.mark.parametrize("family", ["qwen2_5", "qwen3"])
def test_qwens_patches_are_embedded_without_a_convolution(loaded, family):
    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            seen.add(func.overloadpacket)
            return func(*args, **kwargs or {})

    pair, _ = loaded(family)
    prompt, states = pair.ours.prompt("Why?"), []
    for stock in (False, True):
        seen = set()
        with Recorder():
            states.append(next(pair.ours.extract(pair.images, stock_kernels=stock).layers(prompt, ["vision"])).states)
        assert (torch.ops.aten.convolution in seen) == stock
    torch.testing.assert_close(*states, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("shape", [(16,), (0, 16), (3, 16), (2, 3, 4, 16)])
def test_the_float32_kernel_equals_the_stock_one_whatever_the_strides(shape):
    generator = torch.Generator().manual_seed(0)
    x, weight, bias = (torch.randn(size, generator=generator)[..., ::2] for size in (shape, (5, 16), (10,)))
    for arguments in ((x, weight), (x, weight, bias), (x.contiguous(), weight.T.contiguous().T, bias)):
        with float32_linear.fast_linear(torch.device("cpu"), torch.float32):
            found = torch.nn.functional.linear(*arguments)
        torch.testing.assert_close(found, torch.nn.functional.linear(*arguments))


def test_a_faulty_fast_kernel_fails_the_self_check(tiny, monkeypatch):
    model = checks.dp.load_model(tiny("smolvlm"), dtype="float32")
    stock = attention.sdpa_attention_forward

    def mixing_images(module, query, key, value, *args, **options):
        return stock(module, query, key, value if module.is_causal else value.flip(0), *args, **options)

    monkeypatch.setattr(attention, "sdpa_attention_forward", mixing_images)
    with pytest.raises(SelfCheckError, match="fast kernels"):
        self_check(model)


@pytest.mark.parametrize("family", BUILDERS)
def test_the_cpu_kernels_are_as_close_to_float32_as_the_stock_ones(loaded, tiny, family, monkeypatch):
    pair, _ = loaded(family)
    (exact, *_) = pair.ours.projector_inputs(pair.images)
    model = checks.dp.load_model(tiny(family), dtype="bfloat16", device="cpu", image_size=pair.ours.image_size)
    with monkeypatch.context() as stock_mlp:
        stock_mlp.setattr(fused_mlp, "_suits", lambda weight: False)
        (stock, *_) = model.projector_inputs(pair.images)
    monkeypatch.setattr(attention, "MIN_LENGTH", 1)
    (tiled, *_) = model.projector_inputs(pair.images)
    assert not torch.equal(tiled, stock)
    assert (tiled - exact).norm() < 1.5 * (stock - exact).norm()
