"""What the pipeline relies on in every rung, and the rungs' arithmetic against plain formulas."""

from dataclasses import asdict

import numpy as np
import pytest
import torch
from safetensors.torch import load, save
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from diagram_probe.errors import UsageError
from diagram_probe.probing import probe as probe_module
from diagram_probe.probing.attention_pooling import fit_attention
from diagram_probe.probing.mlp import fit_mlp
from diagram_probe.probing.pooled import fit_pooled, mean_states
from diagram_probe.probing.structural import fit_structural

RUNGS = ["mlp", "mlp_per_position", "attention", "pooled", "structural"]


def data(images=6, positions=8, width=10):
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(images, positions, width, generator=generator)
    x[..., 0] = 0.3
    masks = torch.rand(images, 3, positions, generator=generator) < 0.4
    masks[..., :3] |= torch.eye(3, dtype=torch.bool)
    upper = torch.randint(3, (images, 3, 3), generator=generator).triu(1)
    return x, torch.arange(images) % 3, masks, upper + torch.tensor([0, 2, 1])[upper].mT


def fit(rung, x, y, masks, links, **options):
    """The probe, and what its `logits` takes after the states."""
    if rung == "pooled":
        places = [masks[:, :1], masks[:, 1:].numpy()]
        return fit_pooled(x, y, places, **options), [places]
    if rung == "structural":
        return fit_structural(x, masks, links, steps=10, **options), [masks]
    if rung == "attention":
        return fit_attention(x, y, heads=2, steps=10, **options), []
    return fit_mlp(x, y, hidden=4, per_position=rung != "mlp", steps=10, **options), []


@pytest.mark.parametrize("rung", RUNGS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_two_images_per_class_give_a_probe_that_survives_storage(rung, dtype):
    x, *rest = data()
    probe, known = fit(rung, x.to(dtype), *rest, seed=0, device="cpu")
    tensors = vars(probe)
    assert all(tensor.dtype == torch.float32 and not tensor.requires_grad for tensor in tensors.values())
    logits = type(probe)(**load(save(tensors))).logits(x.to(dtype), *known)
    assert logits.shape[1:] == {"attention": (1, 3), "pooled": (2, 3), "structural": (3, 3, 3)}.get(rung, (8, 3))
    assert logits.isfinite().all() and torch.equal(logits, probe.logits(x.to(dtype), *known))

    constant, _ = fit(rung, torch.ones_like(x, dtype=dtype), *rest)  # as the text tokens are at layer 0
    assert {name: part.shape for name, part in vars(constant).items()} == {k: v.shape for k, v in tensors.items()}
    assert torch.equal(constant.logits(x, *known), constant.logits(2 * x, *known))


@pytest.mark.parametrize("rung", RUNGS)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_fit_depends_on_the_values_and_the_seed_alone(rung, mode):
    x, *rest = data(images=12, positions=100 if rung in ("mlp", "attention") else 8)
    before, state = x.clone(), torch.get_rng_state()
    expected, _ = fit(rung, x, *rest, seed=3)
    with mode():
        view = torch.cat([x, x], 1)[:, : x.shape[1]]
        probe, _ = fit(rung, view, *(part.clone() for part in rest), seed=3)
    torch.testing.assert_close(asdict(probe), asdict(expected))
    assert torch.equal(x, before) and torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("rung", ["mlp", "attention", "structural"])
def test_the_seed_matters(rung):
    x, *rest = data()
    first, second = (probe.logits(x, *known) for probe, known in (fit(rung, x, *rest, seed=seed) for seed in (0, 1)))
    assert not torch.equal(first, second)


@pytest.mark.parametrize("rung", RUNGS)
def test_bad_states_are_refused(rung):
    x, *rest = data()
    probe, known = fit(rung, x, *rest)
    with pytest.raises(UsageError, match=r"\(images, positions, 10\), got \(6, 8, 9\)"):
        probe.logits(x[..., 1:], *known)
    x[2, 1, 4] = torch.nan
    with pytest.raises(FloatingPointError, match="non-finite"):
        fit(rung, x, *rest)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(probe_module, "CPU_CHUNK_VALUES", 400)


@pytest.mark.parametrize("rung", ["mlp", "mlp_per_position"])
def test_mlp_logits_follow_the_formula(rung, small_chunks):
    x, *rest = data(images=12)
    probe, _ = fit(rung, x, *rest)
    probe.readout.add_(torch.arange(probe.readout.numel()).view_as(probe.readout).sin())
    for position in range(8):
        weight, bias, readout, mean = (part[position % len(part)] for part in vars(probe).values())
        first = (x[:, position] - mean) @ weight.T + bias
        torch.testing.assert_close(probe.logits(x)[:, position], first[:, :4].relu() @ readout.T + first[:, 4:])


def test_attention_logits_match_torch_attention(small_chunks):
    x, *rest = data(images=12)
    probe, _ = fit("attention", x, *rest)
    centred = x - probe.mean
    pooled = torch.nn.functional.scaled_dot_product_attention(probe.query.expand(12, -1, -1), centred, centred, scale=1)
    torch.testing.assert_close(
        probe.logits(x)[:, 0], torch.einsum("ihw,hcw->ic", pooled, probe.readout) / 2 + probe.bias
    )


def test_pooled_matches_scikit_learn(small_chunks):
    x, y, masks, links = data(images=60)
    probe, (places,) = fit("pooled", x, y, masks, links, l2=0.1)
    for index, place in enumerate(places):
        means = np.array([np.concatenate([x[i].double()[slot].mean(0) for slot in place[i]]) for i in range(60)])
        model = make_pipeline(StandardScaler(), LogisticRegression(C=1 / (0.1 * 60), tol=1e-9)).fit(means, y)
        np.testing.assert_allclose(probe.logits(x, places)[:, index].softmax(1), model.predict_proba(means), atol=5e-3)


def test_a_constant_feature_does_not_give_away_the_size_of_a_mask():
    x, _, masks, _ = data(positions=100)
    assert (mean_states(x, masks, None)[..., 0] == x[0, 0, 0]).all()


def test_structural_logits_follow_the_formula_and_swap_exactly(small_chunks):
    x, _, nodes, links = data(images=12)
    nodes[0, 2] = False
    probe = fit_structural(x, nodes, links, steps=10)
    logits = probe.logits(x, nodes)
    assert torch.equal(logits.transpose(1, 2), logits[..., [0, 2, 1]])
    assert not logits[0, 2].any() and not logits.diagonal(0, 1, 2).any()
    a, b = (x[1, nodes[1, node]].mean(0) - probe.mean for node in (0, 2))
    expected = (probe.source @ a) @ (probe.target @ b) + probe.linear[0] @ a + probe.linear[1] @ b + probe.bias[0]
    torch.testing.assert_close(logits[1, 0, 2, 1], expected)

    links[0, 0, 2], links[0, 2, 0] = (0, 0) if links[0, 0, 2] else (1, 2)  # a missing node's links are not learnt
    torch.testing.assert_close(asdict(fit_structural(x, nodes, links, steps=10)), asdict(probe), rtol=0, atol=0)


def test_bad_options_masks_and_links_are_refused():
    x, y, masks, links = data()
    emptied = masks.clone()
    emptied[4, 1] = False
    for call, message in [
        (lambda: fit_mlp(x, y, hidden=0), "hidden .* got 0"),
        (lambda: fit_attention(x, y, heads=2.0), "heads .* got 2.0"),
        (lambda: fit("mlp_per_position", x, y, masks, links)[0].logits(x[:, :3]), r"\(images, 8, 10\)"),
        (lambda: fit_pooled(x, y, []), "at least one place"),
        (lambda: fit_pooled(x, y, [masks, emptied]), "slot 1 of place 1 holds no position in image 4"),
        (lambda: fit_pooled(x, y, [masks[..., 1:]]), r"place 0 .* \(6, 3, 7\)"),
        (lambda: fit_pooled(x, y, [masks]).logits(x, [masks[:, :1]]), r"\[3\] slots.* got \[1\]"),
        (lambda: fit_structural(x, masks.int(), links), "nodes must be boolean"),
        (lambda: fit_structural(x, masks, links[1:]), r"\(6, 3, 3\), got \(5, 3, 3\)"),
        (lambda: fit_structural(x, masks, links + 1), "0, 1 and 2"),
        (lambda: fit_structural(x, masks, links.triu()), "swap 1 and 2"),
        (lambda: fit_structural(x, masks & False, links), "two or more nodes, got 0"),
    ]:
        with pytest.raises(UsageError, match=message):
            call()
