import pandas as pd
import pytest
import torch

import diagram_probe as dp
from diagram_probe.pipeline import memory

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("states_on_gpu", [True, False])
@pytest.mark.parametrize("family", ["smolvlm", "qwen3", "qwen2_5", "llava", "gemma3"])
def test_a_job_on_the_gpu_agrees_with_the_cpu(small_job, tmp_path, monkeypatch, family, states_on_gpu):
    if not states_on_gpu:
        monkeypatch.setattr(memory, "GPU_HEADROOM", 10**15)
    cpu, gpu = (
        dp.run(small_job(tmp_path / device, f"device={device}", "layout=random", "probe.l2=0.01", family=family))
        for device in ("cpu", "cuda")
    )
    pd.testing.assert_series_equal(cpu.answers["text"], gpu.answers["text"])
    assert (cpu.positions["accuracy"] - gpu.positions["accuracy"]).abs().mean() < 0.01


@pytest.mark.parametrize("probe", [["probe=linear"], ["probe=paper", "probe.epochs=2"]])
def test_bfloat16_runs_with_each_recipe(small_job, tmp_path, probe):
    results = dp.run(small_job(tmp_path, "device=cuda", "dtype=bfloat16", *probe, family="qwen3"))
    assert results.layers["max_acc"].between(0, 1).all()
