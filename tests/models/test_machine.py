import os
import subprocess
import sys

import pytest
import torch

from diagram_probe.errors import UsageError
from diagram_probe.models.machine import check_gpu_runs, choose_device, choose_dtype


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """A machine where CUDA does not work. Its nvidia-smi, if it has one, prints `says`."""

    def build(says=None, status=0, counted=0):
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: counted)
        if says is not None:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{says}'\nexit {status}\n")
            (tmp_path / "nvidia-smi").chmod(0o755)

    return build


@pytest.mark.parametrize(
    ("facts", "named"),
    [
        ({"says": "NVIDIA RTX A6000, 535.104", "counted": 1}, "A6000, driver 535.104"),
        ({"says": "NVIDIA RTX A6000, 580.65"}, "A6000"),  # a build of torch for the CPU counts none
        ({"says": "Failed to initialize NVML: Driver/library version mismatch", "status": 18}, "restarted"),
        ({"counted": 1}, "unknown model"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_refused_with_the_cure(machine, facts, named, monkeypatch):
    machine(**facts)
    for requested in (None, "cuda", "cuda:0"):
        with pytest.raises(UsageError, match=f"{named}.*cannot use it.*pytorch.org.*device=cpu"):
            choose_device(requested)
    assert choose_device("cpu", needs_gpu=True) == "cpu"
    assert choose_dtype(None, None) == choose_dtype(None, "cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_device(None) == "cpu"


@pytest.mark.parametrize("facts", [{}, {"says": "No devices were found", "status": 6}])
def test_without_a_gpu_the_cpu_is_used_unless_one_is_needed(machine, facts):
    machine(**facts)
    assert choose_device(None) == "cpu"
    with pytest.raises(UsageError, match="asked for a GPU"):
        choose_device(None, needs_gpu=True)
    with pytest.raises(UsageError, match="has 0 CUDA devices"):
        choose_device("cuda")


def test_a_gpu_that_torch_has_no_kernels_for_is_refused(monkeypatch):
    def fail(*args, **kwargs):
        raise torch.AcceleratorError("CUDA error: no kernel image is available for execution on the device\nHints")

    monkeypatch.setattr(torch, "ones", fail)
    check_gpu_runs("cpu")
    with pytest.raises(UsageError, match=r"no kernel image.*device\): install the build"):
        check_gpu_runs("cuda")


def test_finding_a_checkpoint_and_a_device_imports_no_heavy_library():
    script = (
        "import sys, diagram_probe.models.checkpoint, diagram_probe.models.machine; "
        "sys.exit(bool({'torch', 'transformers'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], env=os.environ).returncode == 0
