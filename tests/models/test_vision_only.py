"""A model that is loaded without its language model's weights, against the full load."""

import shutil
from dataclasses import replace

import peft
import pytest
import torch
from PIL import Image
from random_models import BUILDERS
from test_checkpoints import edit_json, edit_weights, shorten_the_head
from test_families import TRAPS
from test_saved_adapters import lora, spec_of, train, without

from diagram_probe.errors import UsageError
from diagram_probe.models.families.gemma3 import Gemma3
from diagram_probe.models.loading import for_vision, load, outline
from diagram_probe.models.passes.blocks import BlockStack
from diagram_probe.models.self_check import SelfCheckError, vision_self_check
from diagram_probe.models.vision_only import vision_weight_bytes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")

IMAGES = [Image.radial_gradient("L").convert("RGB"), Image.linear_gradient("L").convert("RGB")]


class OwnFamily(Gemma3):
    pass


def assert_same_vision(spec):
    whole, part = load(spec), load(for_vision(spec))
    found, expected = (model.hidden_states(IMAGES, "Why?", components=["vision"]) for model in (part, whole))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert all(weight.is_meta for weight in part.adapter.language_model.parameters())
    return part


@pytest.mark.parametrize("family", BUILDERS)
def test_it_gives_the_same_states_from_the_planned_bytes(tiny, family):
    spec = replace(spec_of(tiny(family)), dtype="bfloat16")
    model = assert_same_vision(spec)
    vision_self_check(model)
    held = sum(weight.nbytes for weight in model.adapter.network.parameters() if not weight.is_meta)
    assert held == vision_weight_bytes(outline(spec))
    with pytest.raises(RuntimeError, match="only the vision encoder is loaded"):
        model.answer(IMAGES, "Why?")


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("qwen3_moe", lora(target_modules=["qkv", "q_proj"], target_parameters=["experts.down_proj"])),
        ("gemma3", lora(use_dora=True)),
        ("smolvlm", lora(modules_to_save=["lm_head", "fc1"], trainable_token_indices=[1, 40])),
        ("llava", peft.IA3Config(target_modules=["k_proj", "down_proj"], feedforward_modules=["down_proj"])),
        ("llava", peft.LoHaConfig(target_modules=["q_proj"])),
        ("llava", peft.LoKrConfig(target_modules=["q_proj"])),
        ("llava", peft.OFTConfig(target_modules=["q_proj"], r=0, oft_block_size=4)),
    ],
    ids=lambda value: value if isinstance(value, str) else value.peft_type.value,
)
def test_an_adapter_gives_the_same_states(tiny, tmp_path, family, config):
    _, extra = train(tiny(family), tmp_path, config, ["patch_embed", "language_model.norm"])
    torch.save(extra, tmp_path / "non_lora_trainables.bin")
    assert_same_vision(spec_of(tmp_path))


def test_tied_embeddings_are_left_out_too(tiny, tmp_path):
    folder = shutil.copytree(tiny("gemma3"), tmp_path / "tied")
    edit_json(folder / "config.json", tie_word_embeddings=True)
    edit_weights(folder, lambda found: found.pop(next(name for name in found if "lm_head" in name)))
    assert assert_same_vision(spec_of(folder)).adapter.network.lm_head.weight.is_meta


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda found: found.pop(next(name for name in found if "fc1" in name)), "lacks 1 weights"),
        (lambda found: found.pop(next(name for name in found if "up_proj" in name)), "lacks 1 weights"),
        (lambda found: found.update(stray=torch.ones(1)), "no place for"),
        (shorten_the_head, "no place for"),
    ],
)
def test_a_damaged_checkpoint_is_still_refused(tiny, tmp_path, damage, message):
    folder = shutil.copytree(tiny("llava"), tmp_path / "copy")
    edit_weights(folder, damage)
    with pytest.raises(UsageError, match=message):
        load(for_vision(spec_of(folder)))


def test_a_damaged_adapter_is_still_refused(tiny, tmp_path):
    train(tiny("llava"), tmp_path, lora())
    without("encoder.layers.2.self_attn.q_proj.lora_B")(tmp_path)
    with pytest.raises(UsageError, match=r"missing.*lora_B"):
        load(for_vision(spec_of(tmp_path)))


def test_what_is_not_known_to_give_the_same_states_is_loaded_whole(tiny, tmp_path, monkeypatch):
    spec, quantised = spec_of(tiny("gemma3")), shutil.copytree(tiny("gemma3"), tmp_path / "quantised")
    edit_json(quantised / "config.json", quantization_config={"quant_method": "awq", "bits": 4})
    monkeypatch.setattr("diagram_probe.models.loading.check_quantisation", lambda *args: None)
    own_family = spec_of(tiny("gemma3"), family=f"{__name__}.OwnFamily")
    for whole in (replace(spec, random_seed=0), replace(spec, trust_remote_code=True), own_family, spec_of(quantised)):
        assert for_vision(whole) == whole


@pytest.mark.parametrize(
    "config",
    [
        lora(init_lora_weights="pissa"),
        peft.AdaLoraConfig(target_modules=["q_proj"], total_step=1),
        peft.VeraConfig(target_modules=["q_proj"], r=4),
    ],
)
def test_an_adapter_that_needs_every_weight_is_loaded_whole(tiny, tmp_path, config):
    train(tiny("llava"), tmp_path, config)
    assert not for_vision(spec_of(tmp_path)).vision_only


@pytest.mark.parametrize("trap", ["last block", "norm", "Gemma's norm", "merger order", "flat batch"])
def test_a_fault_in_the_vision_path_fails_the_self_check(tiny, trap, monkeypatch):
    family, owner, name, fault, *_ = TRAPS[trap]
    model = load(for_vision(replace(spec_of(tiny(family)), dtype="bfloat16")))
    monkeypatch.setattr(owner, name, fault)
    with pytest.raises(SelfCheckError, match="stock features"):
        vision_self_check(model)


def test_images_that_leak_into_each_other_fail_the_self_check(tiny, monkeypatch):
    model, run = load(for_vision(spec_of(tiny("qwen3")))), BlockStack.run
    monkeypatch.setattr(BlockStack, "run", lambda self, block, x: run(self, block, x + 0.01 * x.flip(0)))
    with pytest.raises(SelfCheckError, match="stock features"):
        vision_self_check(model)
