"""Every benchmark at a toy size, for its agreement with its peer and never for its time."""

from dataclasses import asdict, replace
from importlib.util import find_spec

import pytest
import torch

from diagram_probe.benchmarks import architectures, conditions, end_to_end, features, gpu, processes, run
from diagram_probe.benchmarks.bench import Bench, Settings
from diagram_probe.data_gen import Question

needs_nnsight = pytest.mark.skipif(find_spec("nnsight") is None, reason="needs the bench extra")


@pytest.fixture(scope="module")
def bench(tiny, tmp_path_factory):
    settings = Settings(
        checkpoint=str(tiny("smolvlm")),
        dtype="float32",
        peer_batch=2,
        images=3,
        per_class=3,
        layouts=1,
        probe_per_class=2,
        layer=2,
        keep_states=str(tmp_path_factory.mktemp("states")),
        drawn_per_class=1,
        pairs=1,
    )
    return Bench(settings)


def assert_agreement(results):
    checks = [check for result in results for check in result.checks]
    assert checks and all(check.passed for check in checks), list(map(str, checks))


def options(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in asdict(settings).items()]


@pytest.mark.parametrize("row", ["image_probe", "text_probes", "answers", pytest.param("states", marks=needs_nnsight)])
def test_a_row_agrees_with_its_peer(row, bench):
    assert_agreement(run.ROWS[row](bench))


@needs_nnsight
def test_a_whole_job_agrees_with_the_peers(bench):
    (result,) = end_to_end.measure(bench, "audit.min_train=0", "audit.min_test=0", "prompt.max_new_tokens=3")
    assert_agreement([result])
    assert "6 clean, 6 paper_patched, 6 paper_control" in " ".join(result.notes)


@needs_nnsight
def test_patching_agrees_with_its_peer(bench, tmp_path):
    built = architectures.build("smolvlm", "cpu", torch.float32, tiny=True)  # its colours are one token each
    built.adapter.network.save_pretrained(tmp_path)
    built.processor.save_pretrained(tmp_path)
    bench = replace(bench, settings=replace(bench.settings, checkpoint=str(tmp_path)))
    assert_agreement(run.ROWS["patching"](bench))


def test_the_command_prints_its_table_and_fails_if_outputs_differ(bench, monkeypatch, capsys):
    monkeypatch.setattr(conditions, "mean_patch", lambda patches, replaced, targets: patches)
    with pytest.raises(SystemExit, match=r"outputs differ.*: Clean, patched and both control answers$"):
        run.main(["answers", "drawing", *options(replace(bench.settings, images=1))])
    printed = capsys.readouterr().out
    assert "ok: clean" in printed and "FAILED: patched" in printed and "11 aspects × 2 splits" in printed
    answers, drawing = printed.splitlines()[-2:]
    assert answers.endswith("DIFFER") and drawing.startswith("Sampling and drawing")


def test_the_features_are_timed_at_two_sizes(tiny, capsys):
    toy = [f"model.checkpoint={tiny('smolvlm')}", "dtype=float32", "prompt.max_new_tokens=1", "wandb.mode=disabled"]
    features.main(["export_data", "--scale=0.03", *(f"--set={setting}" for setting in toy)])
    header, small, large = capsys.readouterr().out.splitlines()
    assert header.startswith("Work") and "112 images" in small and "168 images" in large


def test_a_commands_memory_is_its_peak_without_mapped_files(tmp_path):
    (tmp_path / "file").write_bytes(bytes(10**8))
    mapped = "import mmap, sys; file = open(sys.argv[1], 'r+b'); kept = mmap.mmap(file.fileno(), 0); kept[::4096]"
    script = f"{mapped}; held = b'x' * 10**8; import time; time.sleep(0.5); del held; time.sleep(0.1)"
    assert 1e8 < processes.run_python(["-c", script, str(tmp_path / "file")]).memory < 1.5e8
    with pytest.raises(SystemExit, match=r"status 1:\s+the reason"):
        processes.run_python(["-c", "raise SystemExit('the reason')"])


def test_the_gpu_benchmark_runs_on_toy_models(capsys):
    gpu.main(["--device=cpu", "--tiny", "--per-class=1"])
    lines = capsys.readouterr().out.splitlines()
    assert list(architectures.SIZES) in [line.split() for line in lines]
    assert any(line.startswith("PROJECTED: 11 aspects") and "none" not in line for line in lines)


def test_the_gpu_benchmark_refuses_without_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(SystemExit, match="needs a CUDA GPU"):
        gpu.main([])


def test_the_projection_counts_the_papers_images():
    measured = Question(name="measured", question="Which colour?", labels=["a", "b", "c"])
    aspect = Question(name="longer", question="Is there an edge at A?", labels=["a", "b"])
    speed = gpu.Speed(
        images=100,
        per_image=0.1,
        per_answer=0.01,
        fit={"vision": 2, "lm_text": 1},
        located={"vision": 1, "lm_text": 0.5},
        predict={"vision": 0.5, "lm_text": 0},
        layers={"vision": 3, "lm_text": 5},
    )
    # 400 training and 1,000 test images, seven conditions, and twice as many text positions.
    passes, answers, vision, text = 140, 70, 3 * (8 + 4 + 2 * 5), 5 * 2 * (4 + 2)
    assert gpu.projected_seconds(speed, measured, [aspect]) == pytest.approx(passes + answers + vision + text)


@pytest.mark.parametrize(("family", "billions"), {"qwen3": 8.77, "qwen2_5": 8.29, "llava": 7.06, "gemma3": 4.3}.items())
def test_a_full_size_architecture_has_its_published_parameter_count(family, billions):
    network = architectures.build(family, "meta", torch.bfloat16).adapter.network
    assert network.num_parameters() / 1e9 == pytest.approx(billions, abs=0.005)
