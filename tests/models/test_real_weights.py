"""SmolVLM-256M from the hub, in float32, against stock transformers."""

import os
import subprocess
import sys

import family_checks as checks
import pytest
import torch
from PIL import Image, ImageDraw

import diagram_probe as dp
from diagram_probe.models.kernels.attention import tiled_attention
from diagram_probe.models.self_check import self_check


@pytest.fixture(scope="module")
def pair():
    images = [sample.image for sample in dp.make_dataset("node_color", per_class=1)[:2]]
    return checks.Pair.load("smolvlm", "HuggingFaceTB/SmolVLM-256M-Instruct", images)


def test_states_equal_stock_hooks(pair):
    checks.states_match_stock_hooks(pair, pair.sequence_index())


def test_answers_equal_stock_generate_at_any_batch_size(pair):
    images = [Image.new("RGB", (512, 512), "white") for _ in range(2)]
    for image, color in zip(images, ("red", "blue"), strict=True):
        ImageDraw.Draw(image).ellipse((100, 100, 400, 400), fill=color)
    question, expected = "What color is the circle?", []
    for image in images:
        inputs = pair.inputs(image, question)
        ids = pair.stock.generate(**inputs, do_sample=False, max_new_tokens=32)[0, inputs["input_ids"].shape[1] :]
        expected.append(pair.processor.decode(ids, skip_special_tokens=True).strip())
    assert [dp.parse_answer("node_color", text) for text in expected] == ["red", "blue"]
    for size in (1, 2):
        pair.ours.batcher.batch_size = size
        assert pair.ours.answer(images, question) == expected


def test_the_self_check_passes_on_the_preset():
    model = dp.load_model("smolvlm", image_size=128, device="cpu")
    self_check(model)
    assert model.prompt("What color is node A?").text_tokens == (
        "What",
        " color",
        " is",
        " node",
        " A",
        "?",
        "<answer>",
    )


def test_the_tiled_kernel_is_as_exact_as_bfloat16_allows():
    query, key, value = (
        torch.randn(3, 2, 600, 3, 72, generator=torch.Generator().manual_seed(0)).bfloat16().transpose(2, 3)
    )
    expected = torch.nn.functional.scaled_dot_product_attention(query.float(), key.float(), value.float(), scale=0.11)
    found, _ = tiled_attention(torch.nn.Identity(), query, key, value, None, scaling=0.11, is_causal=False)
    assert (found - expected.transpose(1, 2)).norm() < 0.01 * expected.norm()


def test_a_hub_model_is_found_from_an_empty_cache_and_then_offline(tmp_path):
    command = [sys.executable, "-m", "diagram_probe.launch", "dry_run=true"]
    for offline in ("0", "1"):
        hub = {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": offline}
        done = subprocess.run(command, env=os.environ | hub, cwd=tmp_path, capture_output=True, text=True)
        assert "5,600" in done.stdout, done.stderr
    assert not list(tmp_path.rglob("*.safetensors"))
