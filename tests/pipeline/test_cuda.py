"""The GPU against the CPU. Without a GPU, these run on a simulated one."""

from functools import partial
from itertools import cycle

import pandas as pd
import pytest
import torch
from simulated_gpu import on_any_gpu

import diagram_probe as dp
from diagram_probe.pipeline.session import workspace
from diagram_probe.probing.attention_pooling import fit_attention
from diagram_probe.probing.located import Targets, fit_located
from diagram_probe.probing.mlp import fit_mlp
from diagram_probe.probing.pooled import fit_pooled
from diagram_probe.probing.probe import Examples
from diagram_probe.probing.solvers.adamw import fit_adamw
from diagram_probe.probing.structural import fit_structural

HAS_GPU = torch.cuda.is_available()
SMALL = ("data.per_class=2", "data.layouts=1", "probe.l2=0.01")


def keep_states(monkeypatch, *on_gpu):
    """Let the tensors that a job holds fit on the GPU, or not, by turns."""
    allocate, turns = workspace.allocate_on_gpu, cycle(on_gpu)
    monkeypatch.setattr(workspace, "allocate_on_gpu", lambda *request: allocate(*request) if next(turns) else None)


@pytest.mark.parametrize("states_on_gpu", [True, False])
@pytest.mark.parametrize("family", ["smolvlm", "qwen3", "qwen2_5", "llava", "gemma3"])
def test_a_job_agrees_with_the_cpu(small_job, tmp_path, monkeypatch, family, states_on_gpu):
    def run(device):
        return dp.run(small_job(tmp_path / device, f"device={device}", "layout=random", *SMALL, family=family))

    def check():
        gpu = run("cuda")
        pd.testing.assert_series_equal(cpu.answers["text"], gpu.answers["text"])
        assert (cpu.positions["accuracy"] - gpu.positions["accuracy"]).abs().mean() < 0.01

    cpu = run("cpu")
    keep_states(monkeypatch, states_on_gpu)
    on_any_gpu(check)


def test_twins_agree_with_the_cpu_when_only_some_inputs_fit_on_the_gpu(small_job, tmp_path, monkeypatch):
    def run(device):
        settings = f"device={device}", "stages=[twins]", "twins.pairs=2", "twins.layer_step=4", *SMALL
        return dp.run(small_job(tmp_path / device, *settings, family="qwen3")).twins.select_dtypes("number")

    cpu = run("cpu")
    keep_states(monkeypatch, *[True] * 5, *[False] * 5)  # a pass holds one layer and four streams
    on_any_gpu(lambda: pd.testing.assert_frame_equal(run("cuda"), cpu, rtol=0.01, atol=0.01))


def test_bfloat16_runs(small_job, tmp_path):
    def check():
        results = dp.run(small_job(tmp_path, "device=cuda", "dtype=bfloat16", "component=vision", *SMALL))
        assert results.layers["max_acc"].between(0, 1).all()

    on_any_gpu(check)


@pytest.mark.parametrize("recipe", ["located", "linear", "paper", "mlp", "attention", "pooled", "structural"])
def test_a_probe_agrees_with_the_cpu_wherever_its_states_are(recipe):
    generator, y = torch.Generator().manual_seed(0), torch.arange(30) % 3
    x = torch.randn(30, 100, 6, generator=generator) + torch.eye(6)[y, None]
    nodes = torch.eye(100, dtype=torch.bool)[:2].expand(30, -1, -1)
    links = torch.tensor([[[0, 0], [0, 0]], [[0, 1], [2, 0]], [[0, 2], [1, 0]]])[y]

    def paper(x, device):
        return fit_adamw(Examples.of(x, y, device=device), [1000], epochs=2, trials=1, seed=0)

    fit, *known = {
        "located": [partial(fit_located, known=Targets(y.numpy()), l2=0.01)],
        "linear": [partial(dp.fit_probe, y=y, l2=0.01)],
        "paper": [paper],
        "mlp": [partial(fit_mlp, y=y, hidden=4, steps=5)],
        "attention": [partial(fit_attention, y=y, heads=2, steps=5)],
        "pooled": [partial(fit_pooled, y=y, places=[nodes], l2=0.01), [nodes]],
        "structural": [partial(fit_structural, nodes=nodes, links=links, steps=5), nodes],
    }[recipe]
    expected = fit(x, device="cpu").logits(x, *known)

    def check():
        # The last is what a job does when the solver runs out of memory.
        for held, device in [("cuda", "cuda"), ("cpu", "cuda"), ("cuda", "cpu")]:
            found = fit(x.to(held), device=device).logits(x.to(held), *known).cpu()
            assert found.shape == expected.shape and found.isfinite().all()
            # A real GPU may find eigenvectors of other signs, from which the non-convex probes start elsewhere.
            if recipe in ("located", "linear", "paper", "pooled") or not HAS_GPU:
                torch.testing.assert_close(found, expected, rtol=0.02, atol=0.02)

    on_any_gpu(check)
