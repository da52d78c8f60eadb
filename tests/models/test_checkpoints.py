import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec

import family_checks as checks
import peft
import pytest
import torch
from random_models import Size, save_random_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForImageTextToText

import diagram_probe as dp
from diagram_probe.benchmarks import architectures
from diagram_probe.errors import UsageError
from diagram_probe.models.checkpoint import find_checkpoint
from diagram_probe.models.loading import ModelSpec, load, outline
from diagram_probe.models.saved.quantisation import unify_dtype, weight_bytes
from diagram_probe.models.self_check import self_check


def edit_weights(folder, edit):
    weights = {name: weight.clone() for name, weight in load_file(folder / "model.safetensors").items()}
    edit(weights)
    save_file(weights, folder / "model.safetensors")


def shorten_the_head(weights):
    (name,) = (name for name in weights if "lm_head" in name)
    weights[name] = weights[name][1:].clone()


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.fixture
def copy(tiny, tmp_path):
    return shutil.copytree(tiny("llava"), tmp_path / "copy")


def test_identity_follows_contents_not_place_or_dates(tiny, copy):
    before = find_checkpoint(str(copy)).identity
    assert before == find_checkpoint(str(tiny("llava"))).identity
    stat = (copy / "model.safetensors").stat()
    edit_weights(copy, lambda weights: next(iter(weights.values())).mul_(2))
    os.utime(copy / "model.safetensors", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert find_checkpoint(str(copy)).identity != before


def test_identity_covers_the_files_that_loading_reads_and_no_others(copy):
    def identity():
        return find_checkpoint(str(copy)).identity

    seen = [identity()]
    for name in ["notes.txt", "trainer_state.json", "train.py", "optimizer.pt", "._model.safetensors", "._config.json"]:
        (copy / name).write_text("not the model")
    assert identity() == seen[0]
    for name in ["chat_template.jinja", "tokenizer.json", "generation_config.json", "processor_config.json"]:
        (copy / name).write_text((copy / name).read_text() + " ")
        seen.append(identity())
    edit_json(copy / "config.json", auto_map={"AutoConfig": "train.Config"})
    seen.append(identity())
    (copy / "train.py").write_text("now part of the model")
    assert len({*seen, identity()}) == len(seen) + 1


def test_shards_are_all_read_and_all_needed(copy):
    network, weights = AutoModelForImageTextToText.from_pretrained(copy), copy / "model.safetensors"
    network.save_pretrained(copy.parent / "shards", max_shard_size="200KB")
    shutil.copytree(copy.parent / "shards", copy, dirs_exist_ok=True)
    with pytest.raises(UsageError, match=r"left out \(model-00001"):
        find_checkpoint(str(copy))
    weights.unlink()
    torch.testing.assert_close(load(spec_of(copy)).adapter.network.state_dict(), network.state_dict())
    next(copy.glob("model-00002*")).unlink()
    with pytest.raises(UsageError, match="lacks model-00002"):
        find_checkpoint(str(copy))


def spec_of(folder):
    return ModelSpec(find_checkpoint(str(folder)), "float32", "cpu")


@pytest.mark.parametrize("when", ["before", "during"])
def test_weights_saved_over_a_folder_are_not_loaded_under_its_old_identity(copy, lora, when, monkeypatch):
    def save_over():
        edit_weights(copy, lambda weights: next(iter(weights.values())).mul_(2))

    spec, stock = spec_of(copy if when == "during" else lora[0]), AutoModelForImageTextToText.from_pretrained
    outline(spec)
    if when == "before":
        save_over()
    else:
        monkeypatch.setattr(
            AutoModelForImageTextToText, "from_pretrained", lambda *args, **kw: save_over() or stock(*args, **kw)
        )
    with pytest.raises(UsageError, match="changed since this command started"):
        load(spec)


def test_a_loaded_model_keeps_its_weights_when_its_file_is_overwritten(copy):
    network = load(spec_of(copy)).adapter.network
    before = {name: weight.clone() for name, weight in network.state_dict().items()}
    with (copy / "model.safetensors").open("r+b") as file:  # in place, as cp does
        file.write(bytes((copy / "model.safetensors").stat().st_size))
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("lost", ["processor_config.json", "tokenizer.json", "chat_template.jinja"])
def test_a_folder_without_its_whole_processor_is_refused_before_any_load(copy, lost):
    (copy / lost).unlink()
    with pytest.raises(UsageError, match=r"no processor.*save_pretrained"):
        outline(spec_of(copy))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"quant_method": "awq", "bits": 4}, "quantised with awq.*pip install gptqmodel"),
        ({"quant_method": "homemade"}, "quantised with homemade.*Unknown"),
    ],
)
def test_a_quantisation_that_cannot_be_read_is_refused_before_any_load(copy, settings, message):
    if settings["quant_method"] == "awq" and find_spec("gptqmodel"):
        pytest.skip("the library is installed")
    edit_json(copy / "config.json", quantization_config=settings)
    with pytest.raises(UsageError, match=message):
        outline(spec_of(copy))


def test_what_a_quantised_model_has_not_packed_gets_the_jobs_dtype(copy):
    network = AutoModelForImageTextToText.from_pretrained(copy, dtype=torch.bfloat16)
    packed = network.model.multi_modal_projector.linear_1
    packed.weight = torch.nn.Parameter(torch.zeros(8, 1, dtype=torch.uint8), requires_grad=False)
    packed.scales, packed.compute_dtype = torch.nn.Parameter(torch.ones(1, dtype=torch.float16)), torch.float16
    network.is_quantized = True
    unify_dtype(network, outline(spec_of(copy)).network)
    others = [weight.dtype for weight in network.parameters() if weight.dtype != torch.float32]
    assert (others, packed.compute_dtype) == ([torch.uint8, torch.float16], torch.float32)


def test_a_quantised_model_is_planned_at_its_packed_size():
    network = architectures.build("qwen2_5", "meta", torch.bfloat16).adapter.network

    def gigabytes(settings, on_gpu=True, **options):
        network.config.quantization_config = settings
        return weight_bytes(network, on_gpu=on_gpu, **options) / 1e9

    # By the published shapes: 6.53 G weights in the language blocks, 0.68 G in the encoder, 1.09 G in the embeddings.
    full, nf4, fp8 = 2 * 8.29, {"quant_method": "bitsandbytes", "load_in_4bit": True}, {"quant_method": "fp8"}
    language_only = pytest.approx(6.53 * 4.5 / 8 + 2 * (0.68 + 1.09), rel=0.01)
    assert gigabytes(nf4) == pytest.approx((6.53 + 0.68) * 4.5 / 8 + 2 * 1.09, rel=0.01)
    assert gigabytes(nf4 | {"llm_int8_skip_modules": ["visual"]}) == language_only
    assert gigabytes({"quant_method": "awq", "bits": 4}) == language_only
    assert gigabytes(fp8) == pytest.approx(6.53 * 8.5 / 8 + 2 * (0.68 + 1.09), rel=0.01)
    for size in (gigabytes(None), gigabytes(fp8, on_gpu=False), gigabytes(nf4, random_weights=True)):
        assert size == pytest.approx(full, rel=0.01)


def test_sizes_come_from_the_checkpoint(tmp_path):
    size = Size(vision_width=24, vision_depth=2, width=36, heads=2, depth=3, patch=4, image=48, tokens=9)
    model = dp.load_model(save_random_model("gemma3", tmp_path, size), dtype="float32")
    self_check(model)
    states = model.hidden_states([dp.make_dataset("node_color", per_class=1)[0].image], "Why?")
    assert [tuple(layer.shape) for layer in states["vision"]] == [(1, 12, 12, 24)] * 3
    assert [tuple(layer.shape) for layer in states["lm_image"]] == [(1, 3, 3, 36)] * 4


@pytest.fixture
def lora(copy, tmp_path):
    settings = peft.LoraConfig(target_modules=["q_proj", "linear_1"], init_lora_weights=False)
    adapted = peft.get_peft_model(AutoModelForImageTextToText.from_pretrained(copy), settings)
    adapted.save_pretrained(tmp_path / "lora")
    return tmp_path / "lora", adapted.merge_and_unload().requires_grad_(False)


def test_a_lora_adapter_equals_the_merged_model(copy, lora):
    folder, merged = lora
    pair = checks.Pair.load("llava", copy)
    pair.ours, index = dp.load_model(folder, dtype="float32", device="cpu"), pair.sequence_index()
    with pytest.raises(AssertionError):
        checks.states_match_stock_hooks(pair, index)
    pair.stock = merged
    checks.states_match_stock_hooks(pair, index)
    checks.answers_match_stock_generate(pair, index)
    self_check(pair.ours)


def test_an_adapters_identity_covers_its_base(copy, lora):
    before = find_checkpoint(str(lora[0])).identity
    assert before != find_checkpoint(str(copy)).identity
    edit_weights(copy, lambda weights: next(iter(weights.values())).mul_(2))
    assert find_checkpoint(str(lora[0])).identity != before


def test_an_adapter_that_would_not_be_applied_is_refused(lora):
    file = lora[0] / "adapter_model.safetensors"
    save_file({name.replace("layers", "blocks"): w.clone() for name, w in load_file(file).items()}, file)
    with pytest.raises(UsageError, match="does not match its base"):
        dp.load_model(lora[0])


def test_a_model_spread_by_accelerate_gives_the_same_results(tiny):
    from accelerate import dispatch_model

    pair = checks.Pair.load("qwen3", tiny("qwen3"))
    network = pair.ours.adapter.network
    towers = {"model.visual": network.model.visual, "model.language_model": network.model.language_model}
    parts = [f"{path}.{name}" for path, tower in towers.items() for name, _ in tower.named_children()]
    blocks = [f"{part}.{number}" for part in parts if part.endswith(("blocks", "layers")) for number in range(4)]
    places = ["lm_head", *blocks, *(part for part in parts if not part.endswith(("blocks", "layers")))]
    dispatch_model(network, dict.fromkeys(places, "cpu"), force_hooks=True)
    assert hasattr(pair.ours.adapter.vision_blocks[1], "_hf_hook")
    checks.states_match_stock_hooks(pair, pair.sequence_index())
    self_check(pair.ours)
    self_check(dp.load_model(tiny("qwen3"), device_map="auto"))


def test_remote_code_stays_off(copy, tmp_path):
    (copy / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "custom.Config", "AutoModelForImageTextToText": "custom.Model"}
    edit_json(copy / "config.json", auto_map=classes)
    self_check(dp.load_model(copy))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda folder: edit_json(folder / "config.json", model_type="paligemma"),
            "'paligemma'.*add a family",
        ),
        (
            lambda folder: edit_json(folder / "config.json", vision_feature_select_strategy="full"),
            "LLaVA-1.5's design",
        ),
        (lambda folder: (folder / "config.json").unlink(), "not a transformers checkpoint"),
        (lambda folder: (folder / "model.safetensors").unlink(), "no .safetensors weights"),
        (lambda folder: os.truncate(folder / "model.safetensors", 5000), "cannot read the weights"),
        (lambda folder: edit_weights(folder, dict.popitem), "lacks 1 weights"),
        (lambda folder: edit_weights(folder, lambda found: found.update(value_head=torch.ones(2))), "out: value_head"),
        (lambda folder: edit_weights(folder, shorten_the_head), "left out: lm_head.weight"),
        (lambda folder: torch.save({}, folder / "mm_projector.bin"), r"left out \(mm_projector.bin\)"),
        (lambda folder: (folder / "processor_config.json").unlink(), "no processor"),
    ],
)
def test_a_bad_folder_says_what_is_wrong(copy, damage, message):
    damage(copy)
    with pytest.raises(UsageError, match=message):
        dp.load_model(copy)


class RefusingHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        refusals = {"gated": (401, "GatedRepo"), "old": (404, "RevisionNotFound"), "absent": (404, "RepoNotFound")}
        status, code = next(refusal for name, refusal in refusals.items() if f"someone/{name}" in self.path)
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.end_headers()

    do_GET = do_HEAD

    def log_message(self, *args):
        pass


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("someone/gated", "accept its terms"),
        ("someone/absent", "check model.checkpoint"),
        ("someone/old", "model.revision"),
    ],
)
def test_hub_refusals_say_what_to_do(name, advice, tmp_path):
    with HTTPServer(("127.0.0.1", 0), RefusingHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_OFFLINE": "0",
        }
        command = [sys.executable, "-m", "diagram_probe.launch", f"model.checkpoint={name}", "dtype=float32"]
        done = subprocess.run(command, env=os.environ | hub, cwd=tmp_path, capture_output=True, text=True)
        server.shutdown()
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert name in line and advice in line


@pytest.mark.parametrize(
    ("weight", "place"),
    [
        ("encoder.layers.1.mlp.fc2.bias", "vision layer 2"),
        ("layers.2.mlp.up_proj.weight", "language layer 3"),
    ],
)
def test_non_finite_activations_stop_the_job_and_name_the_layer(copy, small_job, tmp_path, weight, place):
    edit_weights(copy, lambda found: next(w for name, w in found.items() if name.endswith(weight)).fill_(torch.inf))
    with pytest.raises(RuntimeError, match=f"non-finite activations at {place}"):
        dp.run(small_job(tmp_path / "results", f"model.checkpoint={copy}"))
    assert dp.load_results(tmp_path / "results").jobs.empty


def test_a_model_that_ignores_the_image_fails_the_self_check(copy, small_job, tmp_path):
    edit_weights(copy, lambda found: [w.zero_() for name, w in found.items() if name.endswith("o_proj.weight")])
    with pytest.raises(RuntimeError, match="self-check 'patching' failed"):
        dp.run(small_job(tmp_path / "results", f"model.checkpoint={copy}"))


def test_a_checkpoint_with_tied_embeddings_loads(tiny, tmp_path):
    folder = shutil.copytree(tiny("gemma3"), tmp_path / "tied")
    edit_json(folder / "config.json", tie_word_embeddings=True)
    edit_weights(folder, lambda found: found.pop(next(name for name in found if "lm_head" in name)))
    model = dp.load_model(folder, dtype="float32")
    assert model.adapter.network.lm_head.weight is model.adapter.language_model.embed_tokens.weight
    self_check(model)


def test_a_checkpoint_that_reasons_first_is_refused(copy):
    template = copy / "chat_template.jinja"
    template.write_text(template.read_text() + "<think>\n")
    with pytest.raises(UsageError, match="Instruct"):
        self_check(dp.load_model(copy))
