import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import diagram_probe as dp
from diagram_probe.probing.probe import Examples
from diagram_probe.probing.solvers import logistic


def states(seed, images, positions, width, classes, signal=0.4):
    """Correlated features of very different scales and offsets, as in a residual stream."""
    rng = np.random.default_rng(seed)
    y = np.arange(images) % classes
    x = rng.normal(size=(images, positions, width)) + signal * rng.normal(size=(classes, 1, width))[y]
    x = x @ (np.eye(width) + rng.normal(size=(width, width)) / width**0.5)
    return ((x + 10 * rng.normal(size=width)) * np.exp(2 * rng.normal(size=width))).astype(np.float32), y


def sklearn_probabilities(x, y, l2):
    rows = StandardScaler().fit_transform(x.reshape(-1, x.shape[-1]).astype(np.float64))
    # For two classes scikit-learn keeps the difference of our two weight vectors.
    strength = (2 if y.max() == 1 else 1) / (l2 * len(rows))
    model = LogisticRegression(C=strength, tol=1e-9, max_iter=5000).fit(rows, y.repeat(len(rows) // len(y)))
    return model.predict_proba(rows).reshape(*x.shape[:-1], -1)


@pytest.mark.parametrize(
    ("images", "positions", "width", "classes", "l2"),
    [
        (90, 12, 20, 3, 1e-3),
        (200, 1, 16, 2, 1e-2),
        (45, 1, 120, 9, 1e-1),
        (40, 2, 100, 4, 1e-3),
        (60, 40, 8, 5, 1),
    ],
)
def test_matches_scikit_learn(images, positions, width, classes, l2):
    x, y = states(images, images, positions, width, classes)
    expected = sklearn_probabilities(x, y, l2)
    assert np.abs(dp.fit_probe(x, y, l2=l2).logits(x).softmax(-1).numpy() - expected).mean() < 2e-3
    tight = dp.fit_probe(x, y, l2=l2, tolerance=1e-9)
    np.testing.assert_allclose(tight.logits(x).softmax(-1), expected, atol=3e-3)


def test_the_bfloat16_kernel_matches_scikit_learn(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    x, y = states(0, 200, 256, 24, 4)
    x = torch.from_numpy(x).bfloat16()
    assert logistic.LogisticObjective(Examples.of(x, y)).half_precision
    found = dp.fit_probe(x, y, l2=1e-4, tolerance=1e-7).logits(x).softmax(-1).numpy()
    assert np.abs(found - sklearn_probabilities(x.float().numpy(), y, 1e-4)).mean() < 1e-3


def test_probes_fitted_as_a_batch_equal_probes_fitted_alone():
    x, y = states(1, 120, 4, 30, 3)
    x[:, 1] = np.random.default_rng(0).normal(size=x[:, 1].shape)
    together = dp.fit_probe(x, y, per_position=True, tolerance=1e-8)
    assert len(together.l2.unique()) > 1
    for position in range(4):
        alone = dp.fit_probe(x[:, position, None], y, per_position=True, tolerance=1e-8)
        assert alone.l2[0] == together.l2[position]
        np.testing.assert_allclose(
            together.logits(x)[:, position].softmax(-1), alone.logits(x[:, position]).softmax(-1), atol=5e-3
        )


def test_the_chosen_penalty_is_refitted_on_every_image():
    x, y = states(2, 100, 6, 12, 3)
    searched = dp.fit_probe(x, y, tolerance=1e-8)
    fixed = dp.fit_probe(x, y, l2=float(searched.l2), tolerance=1e-8)
    np.testing.assert_allclose(searched.logits(x).softmax(-1), fixed.logits(x).softmax(-1), atol=3e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_signal_planted_at_one_position_is_found_there(seed):
    rng = np.random.default_rng(seed)
    place, directions = rng.integers(64), 2.5 * rng.normal(size=(5, 32))
    directions[4] = 0

    def draw(y):
        x = rng.normal(size=(len(y), 64, 32))
        x[:, place] += directions[y]
        return x

    train, test = np.r_[np.arange(200) % 4, np.full(200, 4)], np.arange(200) % 4  # half of training is ⊥
    accuracy = (dp.fit_probe(draw(train), train).logits(draw(test)).argmax(-1).numpy() == test[:, None]).mean(0)
    assert accuracy[place] > 0.7
    assert np.delete(accuracy, place).max() < 0.05


def test_constant_states_give_the_class_shares():
    y = np.array([0, 1, 2, 2] * 10)
    x = torch.full((40, 3, 5), 0.3).bfloat16()
    probabilities = dp.fit_probe(x, y, per_position=True).logits(x).softmax(-1)
    np.testing.assert_allclose(probabilities, np.broadcast_to([0.25, 0.25, 0.5], (40, 3, 3)), atol=1e-4)


def test_grids_keep_their_shape_and_the_input_is_untouched():
    x, y = states(3, 30, 6, 4, 3)
    grid = torch.from_numpy(x.reshape(30, 2, 3, 4).copy())
    assert dp.fit_probe(grid, y).logits(grid).shape == (30, 2, 3, 3)
    assert np.array_equal(grid.numpy().reshape(x.shape), x)


def test_validation_holds_out_a_stratified_tenth_of_the_images():
    y = np.r_[np.arange(80) % 8, np.full(80, 8)]
    examples = Examples.of(torch.zeros(160, 4, 2), y)
    assert np.bincount(y[examples.held_out(0)]).tolist() == [1] * 8 + [8]
    assert not torch.equal(examples.held_out(0), examples.held_out(1))


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (np.ones((4, 3)), [0, 1, 0], {}, r"\(4, 3\) and \(3,\)"),
        (np.ones((4, 3)), [1, 1, 1, 1], {}, "two or more"),
        (np.ones((4, 3)), [0, -1, 0, 1], {}, "from 0 up"),
        (np.ones((4, 3)), [0.0, 0.5, 1, 1], {}, "integer"),
        (np.ones((4, 3)), [0, 1, 0, 1], {"l2": 0}, "l2 must be positive"),
        (np.full((4, 3), np.nan), [0, 1, 0, 1], {}, "non-finite"),
    ],
)
def test_bad_input_names_its_cause(x, y, options, message):
    with pytest.raises((ValueError, FloatingPointError), match=message):
        dp.fit_probe(x, y, **options)


@pytest.mark.skipif(sys.platform != "linux", reason="about glibc's heap")
def test_memory_does_not_grow_with_the_number_of_chunks():
    script = """
import resource, torch, diagram_probe as dp
from diagram_probe.models.machine import keep_freed_memory
keep_freed_memory()
x, y = torch.empty(400, 1024, 512, dtype=torch.bfloat16).uniform_(), torch.arange(400) % 3
dp.fit_probe(x[:8], y[:8], l2=1)
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
dp.fit_probe(x, y, l2=1).logits(x)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""
    grown_kb = int(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert grown_kb < 150_000  # the states are 420 MB
