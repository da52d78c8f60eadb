"""The paper's four models at their true widths and grids, with random weights and few blocks."""

import subprocess
import sys

import pytest
import torch
from random_models import Size, save_random_model
from safetensors.numpy import load_file

import diagram_probe as dp

pytestmark = pytest.mark.widths

SHALLOW = {"vision_heads": 16, "vision_depth": 2, "depth": 1, "spread": 0.02}
WIDE = SHALLOW | {
    "vision_width": 1152,
    "vision_mlp": 4304,
    "width": 4096,
    "heads": 32,
    "head_width": 128,
    "patch": 14,
}
SIZES = {
    "qwen3": WIDE | {"mlp": 12288, "kv_heads": 8, "patch": 16, "vision_depth": 4, "depth": 4},
    "qwen2_5": WIDE
    | {
        "vision_width": 1280,
        "vision_mlp": 3420,
        "width": 3584,
        "mlp": 18944,
        "heads": 28,
        "kv_heads": 4,
        "window": 112,
    },
    "llava": WIDE | {"vision_width": 1024, "vision_mlp": 4096, "mlp": 11008, "kv_heads": 32, "image": 336},
    "gemma3": WIDE
    | {
        "width": 2560,
        "mlp": 10240,
        "heads": 8,
        "kv_heads": 4,
        "head_width": 256,
        "image": 896,
        "tokens": 256,
        "sliding_window": 1024,
    },
}
GRIDS = {"qwen3": (256, 64), "qwen2_5": (256, 64), "llava": (576, 576), "gemma3": (4096, 256)}
MEMORY_GB = 5


@pytest.mark.parametrize("family", SIZES)
def test_a_small_job_stays_within_memory_gb(family, small_job, tmp_path):
    checkpoint = save_random_model(family, tmp_path / family, Size(**SIZES[family]), dtype=torch.bfloat16)
    changes = [
        f"model.checkpoint={checkpoint}",
        "dtype=bfloat16",
        "data.per_class=2",
        "data.layouts=1",
        "layout=random",
    ]
    settings = small_job(tmp_path / "results", *changes, f"memory_gb={MEMORY_GB}")
    measured = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    script = f"{measured}; from diagram_probe.launch import main; main()"
    done = subprocess.run([sys.executable, "-c", script, *settings], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    peak_gb = int(done.stdout.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
    results = dp.load_results(tmp_path / "results")
    print(f"{family}: peak {peak_gb:.1f} GB, {results.jobs['seconds'][0]:.0f} s")
    assert peak_gb < MEMORY_GB
    assert results.vqa["accuracy"].notna().all()
    grids = [next(tmp_path.glob(f"results/predictions/{name}*")) for name in ("vision", "lm_image")]
    assert tuple(load_file(file)["codes"].shape[2] for file in grids) == GRIDS[family]
