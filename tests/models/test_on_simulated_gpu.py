from functools import partial
from itertools import islice

import numpy as np
import pytest
import torch
from random_models import Size, save_random_model
from simulated_gpu import needs_simulation, on_any_gpu, simulate

import diagram_probe as dp
from diagram_probe.benchmarks import architectures
from diagram_probe.interventions.activation_patching import patch_from_twins, question_region
from diagram_probe.interventions.knockout import knock_out
from diagram_probe.models.memory import batching
from diagram_probe.models.memory import footprints as loads
from diagram_probe.models.self_check import self_check
from diagram_probe.probing.mlp import fit_mlp
from diagram_probe.probing.probe import Examples
from diagram_probe.probing.solvers.adamw import fit_adamw
from diagram_probe.probing.structural import fit_structural

QUESTION, CHOICES = "What color is node A?", ["red", "blue"]
IMAGES = [sample.image for sample in dp.make_dataset("node_color", per_class=1, size=128)[:4]]


def everything(model):
    """Last states, answers, and logits under both interventions."""
    prompt, streams = model.prompt(QUESTION), model.projector_inputs(IMAGES[:2])
    states = [layers[-1] for layers in model.hidden_states(IMAGES[:2], QUESTION).values()]
    ((_, replies),) = model.replies(lambda rows: streams, 2, prompt, choices=CHOICES, max_new_tokens=3)
    base, twin = ([patches[image : image + 1] for patches in streams] for image in (0, 1))
    twins = patch_from_twins(model, prompt, CHOICES, base, twin, [question_region(prompt, 1)], layers=[1])
    region = np.ones((1, model.grid("lm_image").size), bool)
    knockout = knock_out(model, prompt, CHOICES, base, [prompt.answer_mask], [region], [range(1, 3)])
    return replies.texts, [*states, replies.log_probs, twins.patched[:, 1], knockout.blocked]


def assert_agrees(model, expected):
    texts, numbers = everything(model)
    assert texts == expected[0]
    torch.testing.assert_close(numbers, expected[1], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("family", "size"), [("smolvlm", None), ("llava", None), ("qwen2_5", None), ("qwen2_5", 80)], ids=str
)
def test_a_family_agrees_with_the_cpu(tiny, family, size):
    def load(device):
        return dp.load_model(tiny(family), dtype="float32", device=device, image_size=size)  # 80 px: unequal windows

    expected = everything(load("cpu"))
    on_any_gpu(lambda: assert_agrees(load("cuda"), expected))


@needs_simulation
def test_a_model_spread_over_two_gpus_agrees_with_the_cpu(tiny):
    def check(gpu):
        model = dp.load_model(tiny("qwen3"), dtype="float32", device_map="auto")
        assert len(model.batcher.gpus) == 2
        assert not torch.backends.cuda.cudnn_sdp_enabled()
        self_check(model)
        assert_agrees(model, expected)

    expected = everything(dp.load_model(tiny("qwen3"), dtype="float32", device="cpu"))
    simulate(check, count=2)


@needs_simulation
def test_the_simulator_follows_cudas_rules():
    def check(gpu):
        here, there, index = torch.ones(2), torch.ones(2, device="cuda"), torch.tensor([0])
        for misuse in [
            lambda: here + there,
            lambda: there + there.to("cuda:1"),
            lambda: here[index.cuda()],
            lambda: np.asarray(there),
            lambda: there.normal_(generator=torch.Generator()),
        ]:
            with pytest.raises((RuntimeError, TypeError), match=r"device|generator"):
                misuse()
        assert waits(gpu, lambda: there * here[0]) == 0
        for waiting in [lambda: there[index], lambda: there[there > 0], here.cuda, there.tolist, there[0].item]:
            assert waits(gpu, waiting) == 1

    simulate(check, count=2)


def waits(gpu, work):
    gpu.waits.clear()
    work()
    return gpu.waits.total()


@needs_simulation
@pytest.mark.parametrize("family", ["qwen2_5", "llava"])
def test_extraction_waits_once_for_a_block_however_many_batches_it_has(tiny, family):
    def check(gpu):
        model = dp.load_model(checkpoint, dtype="float32", batch_size=1)
        layers = model.extract(IMAGES[:3], allocate=lambda shape, dtype: torch.empty(shape, dtype=dtype, device="cuda"))
        layers = layers.layers(model.prompt(QUESTION), ["vision", "lm_text"])
        counts = [waits(gpu, lambda: next(layers)) for _ in range(10)]
        assert counts[1:4] == counts[6:9] == [1] * 3

    checkpoint = tiny(family)
    simulate(check)


@needs_simulation
def test_answering_waits_once_for_a_token_and_reruns_not_for_a_variant(tiny):
    def check(gpu):
        model = dp.load_model(checkpoint, dtype="float32")
        prompt, streams = model.prompt(QUESTION), model.projector_inputs(IMAGES)
        base, twin = ([patches[image : image + 1] for patches in streams] for image in (0, 1))

        def answer(**options):
            return waits(gpu, lambda: list(model.replies(lambda rows: streams, 4, prompt, **options)))

        def rerun(layers):
            regions = [question_region(prompt, 1)]
            return waits(gpu, lambda: patch_from_twins(model, prompt, CHOICES, base, twin, regions, layers=layers))

        assert (
            answer(max_new_tokens=4, choices=["not exist", "backward"]) == answer(max_new_tokens=1, choices=["red"]) + 3
        )
        assert rerun([1, 2, 3]) == rerun([1])

    checkpoint = tiny("qwen3")
    simulate(check)


@needs_simulation
def test_training_does_not_wait_at_a_step():
    def check(gpu):
        x, y = torch.randn(20, 4, 6, generator=torch.Generator().manual_seed(0)).cuda(), torch.arange(20) % 2
        nodes, links = torch.eye(4, dtype=torch.bool).expand(20, -1, -1), torch.zeros(20, 4, 4, dtype=torch.int64)
        for fit in [
            lambda steps: fit_adamw(Examples.of(x, y), [50], epochs=steps, trials=1, seed=0),
            lambda steps: fit_mlp(x, y, hidden=2, steps=steps),
            lambda steps: fit_structural(x, nodes, links, steps=steps),
        ]:
            assert waits(gpu, partial(fit, 5)) == waits(gpu, partial(fit, 7))

    simulate(check)


@pytest.mark.parametrize(
    ("family", "published"),
    [("qwen3", 8_767_123_696), ("qwen2_5", 8_292_166_656), ("llava", 7_063_427_072), ("gemma3", 4_300_079_472)],
)
def test_the_benchmarks_architectures_have_their_checkpoints_parameter_counts(family, published):
    network = architectures.build(family, "meta", torch.bfloat16).adapter.network
    assert sum(weight.numel() for weight in network.parameters()) == published


def test_batches_are_powers_of_two_that_fit_the_fullest_gpu(monkeypatch):
    driver, cached = {0: 70_000, 1: 0}, 0
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: (driver[gpu.index], 80_000))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda gpu: 5000 + cached)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda gpu: 5000)
    batcher, load = batching.Batcher([torch.device("cuda", gpu) for gpu in driver]), loads.Load("vision", 256, 100)
    for free, size in [(0, 1), (1599, 4), (1600, 8), (3100, 8), (70_000, batching.MAX_GPU_BATCH_TOKENS // 256)]:
        driver[1], cached = free // 2, free - free // 2
        assert batcher.size(load) == size
    batcher.batch_size = 3
    assert batcher.size(load) == 3


def test_a_byte_limit_lowers_a_given_batch_size_on_a_cpu():
    batcher, load = batching.Batcher([], 100_000), loads.Load("vision", 256, 100)
    assert batcher.size(load) == 100_000
    for limit, size in [(-5, 1), (0, 1), (1599, 4), (1600, 8), (3100, 8), (2e7, 100_000), (float("inf"), 100_000)]:
        batcher.cpu_bytes = limit
        assert batcher.size(load) == size
    batcher.batch_size, batcher.cpu_bytes = None, 0
    assert batcher.size(load) == batching.CPU_BATCH_TOKENS // 256


@needs_simulation
def test_the_estimates_are_close_to_the_memory_that_a_batch_takes(tmp_path):
    def check(gpu):
        model = dp.load_model(checkpoint, dtype="bfloat16", batch_size=4)
        prompt, streams = model.prompt(QUESTION), model.projector_inputs(IMAGES)
        layers = model.extract(IMAGES).layers(prompt, ["vision", "lm_text"])
        replies = model.replies(lambda rows: streams, 4, prompt, choices=CHOICES, max_new_tokens=2)
        for load, work in [
            (loads.vision_load(model.adapter), islice(layers, 5)),
            (loads.language_load(model.adapter, prompt.length), layers),
            (loads.answer_load(model.adapter, prompt.length, 2), replies),
        ]:
            before = gpu.peak = gpu.used[0]
            list(work)
            assert 0.5 < (gpu.peak - before) / (4 * load.bytes) < 1.5, (load, gpu.peak - before)

        model.batcher.batch_size, gpu.capacity = None, gpu.used[0] + 5 * load.bytes
        batches = model.replies(lambda rows: [patches[rows] for patches in streams], 4, prompt, max_new_tokens=2)
        assert [rows for rows, _ in batches] == [slice(0, 2), slice(2, 4)]

    size = Size(vision_width=256, vision_mlp=1024, width=256, mlp=768, head_width=64, depth=8, patch=4)
    checkpoint = save_random_model("qwen3", tmp_path, size)
    simulate(check)
