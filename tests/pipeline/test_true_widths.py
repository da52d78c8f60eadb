"""The paper's four models at their true widths and grids, with random weights and few blocks."""

import subprocess
import sys

import pytest
import torch
from random_models import Size, save_random_model
from safetensors.numpy import load_file

import diagram_probe as dp
from diagram_probe.benchmarks.architectures import SIZES

pytestmark = pytest.mark.widths

SHALLOW = {family: size | {"vision_depth": 2, "depth": 1} for family, size in SIZES.items()}
SHALLOW["qwen3"] |= {"vision_depth": 4, "depth": 4}  # room for its inner streams
GRIDS = {"qwen3": (256, 64), "qwen2_5": (256, 64), "llava": (576, 576), "gemma3": (4096, 256)}
MEMORY_GB = 5


@pytest.mark.parametrize("family", SIZES)
def test_a_small_job_stays_within_memory_gb(family, small_job, tmp_path):
    checkpoint = save_random_model(family, tmp_path / family, Size(**SHALLOW[family]), dtype=torch.bfloat16)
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
