"""An adapter's folder against the peft model that was saved into it."""

import json
import re
import shutil
from dataclasses import replace

import peft
import pytest
import torch
import transformers as tf
from PIL import Image
from random_models import BUILDERS
from safetensors.torch import load_file, save_file
from simulated_gpu import needs_simulation, simulate

from diagram_probe.errors import UsageError
from diagram_probe.models.checkpoint import find_checkpoint
from diagram_probe.models.loading import ModelSpec, load, outline
from diagram_probe.models.passes.conversation import Conversation
from diagram_probe.models.prompts import stock_inputs
from diagram_probe.models.self_check import self_check

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")

PROJECTORS = {"smolvlm": "connector", "llava": "multi_modal_projector", "gemma3": "multi_modal_projector"}
# As adapters that those versions of transformers saved have them.
RENAMES = {
    "today": [],
    "4.57": [(r"vision_tower", "vision_tower.vision_model")],
    "4.49": [
        (r"^model\.language_model", "language_model.model"),
        (r"^lm_head", "language_model.lm_head"),
        (r"^model\.vision_tower", "vision_tower.vision_model"),
        (r"^model\.multi_modal", "multi_modal"),
    ],
    "4.49 qwen": [(r"^model\.language_model", "model"), (r"^model\.visual", "visual")],
}
OLD = [("llava", "4.57"), ("llava", "4.49"), ("gemma3", "4.57"), ("gemma3", "4.49"), ("qwen2_5", "4.49 qwen")]


def renamed(name, version):
    prefix = "base_model.model." if name.startswith("base_model.") else ""
    name = name.removeprefix(prefix)
    for pattern, replacement in RENAMES[version]:
        name = re.sub(pattern, replacement, name)
    return prefix + name


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def edit_adapter(folder, edit):
    file = folder / "adapter_model.safetensors"
    save_file(edit({name: weight.clone() for name, weight in load_file(file).items()}), file)


@torch.no_grad()
def train(base, folder, config, extra=()):
    """Saves an adapter whose every tensor has moved. Also gives the `extra` ones, which peft does not save."""
    torch.manual_seed(0)
    model = peft.get_peft_model(tf.AutoModelForImageTextToText.from_pretrained(base), config).eval()
    others = {name: weight for name, weight in model.named_parameters() if any(part in name for part in extra)}
    for name, weight in model.named_parameters():
        if weight.requires_grad or name in others:
            weight.add_(torch.randn_like(weight), alpha=0.1)
    model.save_pretrained(folder)
    return model, others


def lora(**options):
    return peft.LoraConfig(**{"r": 2, "target_modules": ["q_proj"]} | options)


def spec_of(folder, **options):
    return ModelSpec(find_checkpoint(str(folder), **options), "float32", "cpu")


@torch.no_grad()
def assert_same_logits(saved, folder, **options):
    model = load(spec_of(folder, **options))
    image = Image.radial_gradient("L").convert("RGB").resize(model.image_size)
    inputs = stock_inputs(model.processor, image, "Why?")
    torch.testing.assert_close(model.adapter.network(**inputs).logits, saved(**inputs).logits)
    return model


@pytest.mark.parametrize(("family", "version"), [*((family, "today") for family in BUILDERS), *OLD])
def test_an_adapter_gives_the_logits_of_the_model_that_was_saved(tiny, tmp_path, family, version):
    """Its config names modules in full, so that it must be translated as the keys are."""
    names = [name for name, _ in outline(spec_of(tiny(family))).network.named_modules()]
    targets = [name for name in names if re.search(r"\.[01]\..*\.(v_proj|qkv)$", name)]
    whole = ["lm_head", next(name for name in names if name.endswith(PROJECTORS.get(family, "merger")))]

    def settings(version):
        old = [renamed(name, version) for name in targets]
        return {
            "target_modules": "|".join(old),
            "modules_to_save": [renamed(name, version) for name in whole],
            "rank_pattern": {old[0]: 3},
            "alpha_pattern": {old[1]: 40, old[-1]: 1},
        }

    parts = ["embed_tokens", "patch_embed", "v_proj.base_layer"]
    saved, extra = train(tiny(family), tmp_path, lora(**settings("today")), parts)
    edit_json(tmp_path / "adapter_config.json", **settings(version))
    edit_adapter(tmp_path, lambda found: {renamed(name, version): weight for name, weight in found.items()})
    file = "non_lora_state_dict.bin" if "qwen" in family else "non_lora_trainables.bin"
    torch.save({renamed(name, version): weight.data for name, weight in extra.items()}, tmp_path / file)
    model = assert_same_logits(saved, tmp_path)
    if version.startswith("4.49"):
        self_check(model)


def test_an_old_pattern_that_leaves_the_encoder_out_still_does(tiny, tmp_path):
    saved, _ = train(tiny("llava"), tmp_path, lora(target_modules=r"(?!.*vision_tower).*q_proj"))
    edit_json(tmp_path / "adapter_config.json", target_modules=r"(?!.*vision_model).*q_proj")
    assert_same_logits(saved, tmp_path)


@pytest.mark.parametrize(
    ("config", "extra"),
    [
        (lora(modules_to_save=["lm_head"]), []),
        (lora(modules_to_save=["embed_tokens"]), []),
        (lora(modules_to_save=["embed_tokens"], ensure_weight_tying=True), []),
        (lora(target_modules=["embed_tokens", "q_proj"], ensure_weight_tying=True), []),
        (lora(trainable_token_indices=[1, 40]), []),
        (lora(), ["embed_tokens"]),
    ],
)
def test_tied_embeddings_stay_tied_or_part_as_they_did_in_training(tiny, tmp_path, config, extra):
    base = shutil.copytree(tiny("gemma3"), tmp_path / "base")
    edit_json(base / "config.json", tie_word_embeddings=True)
    weights = {name: w.clone() for name, w in load_file(base / "model.safetensors").items() if "lm_head" not in name}
    save_file(weights, base / "model.safetensors")
    saved, others = train(base, tmp_path / "lora", config, extra)
    torch.save(others, tmp_path / "lora" / "non_lora_trainables.bin")
    assert_same_logits(saved, tmp_path / "lora")


@pytest.mark.parametrize(
    "config",
    [
        lora(target_modules="all-linear", use_dora=True, task_type="CAUSAL_LM"),
        lora(bias="all", layers_to_transform=[1], modules_to_save=["vision_tower"]),
        peft.AdaLoraConfig(target_modules=["q_proj"], total_step=1),
        peft.IA3Config(target_modules=["k_proj", "down_proj"], feedforward_modules=["down_proj"]),
        peft.LoHaConfig(target_modules=["q_proj"]),
        peft.LoKrConfig(target_modules=["q_proj"]),
        peft.OFTConfig(target_modules=["q_proj"], oft_block_size=4),
        peft.VeraConfig(target_modules=["q_proj"], r=4),
    ],
    ids=lambda config: config.peft_type.value,
)
def test_each_supported_kind_of_adapter_is_applied(tiny, tmp_path, config):
    assert_same_logits(train(tiny("llava"), tmp_path, config)[0], tmp_path)


def test_an_adapter_on_the_experts_is_applied(tiny, tmp_path):
    config = lora(target_parameters=["experts.gate_up_proj", "experts.down_proj"])
    assert_same_logits(train(tiny("qwen3_moe"), tmp_path, config)[0], tmp_path)


@pytest.fixture(scope="module")
def trained(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lora")
    return train(tiny("llava"), folder, lora(modules_to_save=["linear_2"]))[0], folder


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained[1], tmp_path / "lora")


def test_a_trainers_folder_with_a_pickled_adapter_is_applied(trained, folder):
    torch.save(load_file(folder / "adapter_model.safetensors"), folder / "adapter_model.bin")
    (folder / "adapter_model.safetensors").unlink()
    for name in ["optimizer.pt", "scheduler.pt", "rng_state_0.pth", "training_args.bin"]:
        (folder / name).write_text("never read")
    trained[0].config.save_pretrained(folder)
    edit_json(folder / "config.json", use_cache=False, dtype="bfloat16")
    assert_same_logits(trained[0], folder)


@needs_simulation
def test_an_adapter_is_applied_to_a_model_that_is_spread_over_gpus(trained):
    def answer_logits(model):
        streams = model.projector_inputs([Image.radial_gradient("L").convert("RGB")])
        return Conversation(model.adapter, model.prompt("Why?"), model.project(streams)).logits.cpu()

    def check(gpu):
        model = load(replace(spec, device="cuda", device_map="auto"))
        assert len(model.batcher.gpus) == 2
        torch.testing.assert_close(answer_logits(model), expected, rtol=1e-3, atol=1e-3)

    spec, expected = spec_of(trained[1]), answer_logits(assert_same_logits(*trained))
    simulate(check, count=2)


def test_an_adapter_on_offloaded_blocks_is_refused(trained, tmp_path, monkeypatch):
    def offloading(*args, **options):
        blocks = {f"model.language_model.layers.{block}": "disk" if block else "cpu" for block in range(4)}
        rest = [f"model.language_model.{part}" for part in ("embed_tokens", "norm", "rotary_emb")]
        places = dict.fromkeys([*rest, "model.vision_tower", "model.multi_modal_projector", "lm_head"], "cpu")
        return stock(*args, **options | {"device_map": places | blocks, "offload_folder": tmp_path})

    stock = tf.AutoModelForImageTextToText.from_pretrained
    monkeypatch.setattr(tf.AutoModelForImageTextToText, "from_pretrained", offloading)
    with pytest.raises(UsageError, match="offloaded"):
        load(spec_of(trained[1]))


def extra_file(tensors):
    return lambda folder: torch.save(tensors, folder / "non_lora_trainables.bin")


def without(part):
    return lambda folder: edit_adapter(folder, lambda found: {k: v for k, v in found.items() if part not in k})


def base_of(folder):
    return json.loads((folder / "adapter_config.json").read_text())["base_model_name_or_path"]


def prompt_tuning(folder):
    peft.PromptTuningConfig(base_model_name_or_path=base_of(folder), num_virtual_tokens=2).save_pretrained(folder)


def changed_config(folder):
    tf.AutoConfig.from_pretrained(base_of(folder), vision_feature_layer=-1).save_pretrained(folder)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (extra_file({"model.mm_projector.0.weight": torch.ones(1)}), "no place for model.mm_projector.0.weight in non"),
        (extra_file({"lm_head.weight": torch.ones(3, 48)}), r"lm_head.weight in non.* is \(3, 48\)"),
        (extra_file({"multi_modal_projector.linear_2.bias": torch.ones(48)}), "two values for one tensor"),
        (extra_file({"code": print}), "objects other than tensors"),
        (extra_file([torch.ones(1)]), "not a dictionary"),
        (lambda folder: (folder / "non_lora_trainables.bin").write_bytes(b""), "cannot read"),
        (lambda folder: (folder / "projector.pt").touch(), r"left out \(projector.pt\).*non_lora_trainables.pt"),
        (lambda folder: (folder / "pytorch_model.bin").touch(), r"left out \(pytorch_model.bin\)"),
        (lambda folder: (folder / "model.safetensors").touch(), "both a whole model and an adapter"),
        (without("language_model.layers.2"), "targets model.language_model.layers.2.self_attn.q_proj, for which"),
        (without("linear_2.bias"), "modules_to_save include model.multi_modal_projector.linear_2.bias"),
        (lambda folder: edit_json(folder / "adapter_config.json", target_modules=["k_proj"]), "does not match"),
        (lambda folder: edit_json(folder / "adapter_config.json", alora_invocation_tokens=[5]), "activated LoRA"),
        (prompt_tuning, "PROMPT_TUNING"),
        (changed_config, "differs from the base model's in vision_feature_layer"),
        (lambda folder: (folder / "chat_template.jinja").write_text("{{ 'a' + messages[0].content }}"), "on an image"),
    ],
)
def test_what_would_be_left_out_is_named_before_any_load(folder, damage, message):
    damage(folder)
    with pytest.raises(UsageError, match=message):
        outline(spec_of(folder))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (without("layers.2.self_attn.q_proj.lora_B"), r"missing.*layers\.2\.self_attn\.q_proj\.lora_B"),
        (lambda folder: edit_json(folder / "adapter_config.json", layers_to_transform=[0]), "unexpected.*q_proj"),
    ],
)
def test_what_peft_would_only_warn_about_is_refused(folder, damage, message):
    damage(folder)
    with pytest.raises(UsageError, match=message):
        load(spec_of(folder))


def test_identity_covers_the_extra_trained_file(folder):
    identities = set()
    for value in (0, 1):
        extra_file({"model.multi_modal_projector.linear_1.bias": torch.full([48], value)})(folder)
        identities.add(find_checkpoint(str(folder)).identity)
    assert len(identities) == 2


def test_a_base_that_is_elsewhere_can_be_named(tiny, trained, folder):
    edit_json(folder / "adapter_config.json", revision="of-a-hub-model")
    assert find_checkpoint(str(folder)).base.folder == tiny("llava")
    edit_json(folder / "adapter_config.json", base_model_name_or_path="/on/another/machine")
    with pytest.raises(UsageError, match=r"adapter_config.json.*/on/another/machine.*model.base=$") as refusal:
        find_checkpoint(str(folder))
    assert "model.checkpoint" not in str(refusal.value)
    assert_same_logits(trained[0], folder, base=str(tiny("llava")))
    with pytest.raises(UsageError, match="itself an adapter"):
        find_checkpoint(str(folder), base=str(folder))
    with pytest.raises(UsageError, match="is for an adapter"):
        find_checkpoint(str(tiny("llava")), base=str(tiny("llava")))


@pytest.mark.parametrize("file", ["chat_template.jinja", "chat_template.json", "tokenizer_config.json"])
def test_an_adapters_own_chat_template_is_used(tiny, folder, file):
    template = (tiny("llava") / "chat_template.jinja").read_text().replace("USER: ", "PUPIL: ")
    inherited = json.loads((tiny("llava") / file).read_text()) if file.startswith("tokenizer") else {}
    (folder / file).write_text(template if "jinja" in file else json.dumps(inherited | {"chat_template": template}))
    assert load(spec_of(folder)).prompt("Why?").chat.startswith("PUPIL: <image>")


def test_a_saved_tokenizers_copy_of_the_bases_text_template_is_not_the_adapters_own(tiny, folder, tmp_path):
    base = shutil.copytree(tiny("llava"), tmp_path / "base")
    (base / "chat_template.json").write_text(json.dumps({"chat_template": (base / "chat_template.jinja").read_text()}))
    (base / "chat_template.jinja").write_text("for plain text")
    tf.AutoTokenizer.from_pretrained(base).save_pretrained(folder)
    assert load(spec_of(folder, base=str(base))).prompt("Why?").chat.startswith("USER: <image>")


def test_an_adapters_own_tokenizer_image_settings_and_end_token_are_used(tiny, folder):
    processor = tf.AutoProcessor.from_pretrained(tiny("llava"))
    processor.tokenizer.add_tokens(["<node>"])
    processor.tokenizer.save_pretrained(folder)
    processor.image_processor.image_mean = [0.25] * 3
    processor.image_processor.save_pretrained(folder)
    tf.GenerationConfig(eos_token_id=[2, 7]).save_pretrained(folder)
    model = load(spec_of(folder))
    assert "<node>" in model.processor.tokenizer.get_vocab()
    assert list(model.processor.image_processor.image_mean) == [0.25] * 3
    assert model.adapter.network.generation_config.eos_token_id == [2, 7]
