"""Each rung reads a signal that every simpler rung misses, and reads nothing from shuffled labels."""

import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score

from diagram_probe.probing.attention_pooling import fit_attention
from diagram_probe.probing.linear import fit_probe
from diagram_probe.probing.mlp import fit_mlp
from diagram_probe.probing.pooled import fit_pooled
from diagram_probe.probing.structural import fit_structural

IMAGES, WIDTH = 1200, 24
TRAIN, TEST = slice(0, 600), slice(600, None)
EVERY = np.arange(IMAGES)
FOUND, ABOVE_CHANCE = 0.9, 0.09  # the best of many positions is up to three standard errors above chance


def disguised(rng, x):
    """As in a residual stream: mixed features of any scale, with outlier dimensions, constants and an outlier token."""
    x = (x + 0.2 * rng.normal(size=x.shape)) @ np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0]
    x = (x + rng.normal(size=WIDTH)) * np.exp(2 * rng.normal(size=WIDTH))
    extra = rng.normal(size=(*x.shape[:2], 4)) * [0, 0, 8, 1] + [0, 0.3, 1000, 0]
    extra[:, -1, 3] += 5000
    return torch.tensor(np.concatenate([x, extra], 2)).bfloat16()


def slots(positions, *members):
    masks = np.zeros((IMAGES, len(members), positions), bool)
    for slot, member in enumerate(members):
        masks[:, slot, member] = True
    return masks


def xor(rng):
    y, x = EVERY % 2, np.zeros((IMAGES, 6, WIDTH))
    x[..., :2] = rng.choice([-1, 1], size=(IMAGES, 6, 2))
    x[:, :2, 1] = x[:, :2, 0] * (2 * y[:, None] - 1)
    x[:, :2, 2] = 2  # what sets these patches apart from those whose signs mean nothing
    return disguised(rng, x), y


def split(rng):
    """Position 0 holds the label under a mask, and position 1 holds the mask."""
    y, x = EVERY % 2, np.zeros((IMAGES, 6, WIDTH))
    x[..., 0] = 8 * rng.normal(size=(IMAGES, 6))
    x[:, 0, 0] = x[:, 1, 0] + 2 * y - 1
    x[..., 1:] = rng.normal(size=(IMAGES, 6, WIDTH - 1))
    x = x + 0.1 * rng.normal(size=x.shape)
    return torch.tensor(x * np.exp(rng.normal(size=WIDTH)) + 5).float(), y


def marked(rng, positions=32):
    """Every image holds each class once, somewhere. A mark says which of them is the label."""
    y, x = EVERY % 3, np.zeros((IMAGES, positions, WIDTH))
    places = rng.random((IMAGES, positions)).argsort(1)[:, :3]
    x[EVERY[:, None], places, np.arange(3)] = 3
    x[EVERY, places[EVERY, y], 3] = 3
    return disguised(rng, x), y


def matching(rng):
    """Five nodes in a random cycle. Each holds a random key, and the key of the node that it points at."""
    order = rng.random((IMAGES, 5)).argsort(1)
    sources, targets = (EVERY[:, None], order), np.roll(order, 1, 1)
    links = np.zeros((IMAGES, 5, 5), int)
    links[(*sources, targets)], links[EVERY[:, None], targets, order] = 1, 2
    keys = rng.choice([-1.0, 1.0], size=(IMAGES, 5, WIDTH // 2))
    x = np.concatenate([keys, (links == 1) @ keys], 2).repeat(2, 1)
    return disguised(rng, x), links


def best(logits, y):
    return max(balanced_accuracy_score(y[TEST], guesses) for guesses in logits.argmax(2).T)


def linear(x, y):
    return fit_probe(x[TRAIN], y[TRAIN]).logits(x[TEST])


def mlp(x, y):
    return fit_mlp(x[TRAIN], y[TRAIN], hidden=32).logits(x[TEST])


def linear_per_position(x, y):
    return fit_probe(x[TRAIN], y[TRAIN], per_position=True).logits(x[TEST])


def mlp_per_position(x, y):
    return fit_mlp(x[TRAIN], y[TRAIN], hidden=32, per_position=True).logits(x[TEST])


def pooled(x, y):
    positions = x.shape[1]
    places = [slots(positions, slice(None)), slots(positions, 0, 1), slots(positions, [0, 1], [2, 3])]
    probe = fit_pooled(x[TRAIN], y[TRAIN], [place[TRAIN] for place in places])
    return probe.logits(x[TEST], [place[TEST] for place in places])


def attention(x, y):
    return fit_attention(x[TRAIN], y[TRAIN], heads=4).logits(x[TEST])


def shuffled(rng, y):
    return np.concatenate([rng.permutation(y[TRAIN]), y[TEST]])


@pytest.mark.parametrize(
    ("signal", "rung", "simpler"),
    [
        (xor, mlp, [linear]),
        (xor, mlp_per_position, [linear_per_position]),
        (split, pooled, [linear, mlp]),
        (marked, attention, [linear, mlp, pooled]),
    ],
)
def test_a_rung_finds_what_the_simpler_ones_miss(signal, rung, simpler):
    rng = np.random.default_rng(0)
    x, y = signal(rng)
    assert best(rung(x, y), y) > FOUND
    for other in simpler:
        assert best(other(x, y), y) < 1 / (y.max() + 1) + ABOVE_CHANCE, other.__name__


@pytest.mark.parametrize(
    ("signal", "rung"), [(xor, mlp), (xor, mlp_per_position), (split, pooled), (marked, attention)]
)
def test_shuffled_labels_score_chance(signal, rung):
    """With one clean signal, chance alignment decides a single shuffle, so several are averaged."""
    rng = np.random.default_rng(1)
    x, y = signal(rng)
    accuracy = np.mean([(rung(x, shuffled(rng, y)).argmax(2).numpy() == y[TEST, None]).mean() for _ in range(3)])
    assert accuracy == pytest.approx(1 / (y.max() + 1), abs=ABOVE_CHANCE)


def test_only_the_structural_probe_reads_a_match_between_nodes():
    rng = np.random.default_rng(0)
    x, links = matching(rng)
    nodes = slots(10, *np.arange(10).reshape(5, 2))
    y = links[:, 0, 1]

    def first_pair(links):
        return fit_structural(x[TRAIN], nodes[TRAIN], links[TRAIN]).logits(x[TEST], nodes[TEST])[:, 0, 1:2]

    assert best(first_pair(links), y) > FOUND
    assert best(first_pair(shuffled(rng, links)), y) == pytest.approx(1 / 3, abs=ABOVE_CHANCE)
    for other in (linear, mlp, pooled, attention):
        assert best(other(x, y), y) < 1 / 3 + ABOVE_CHANCE, other.__name__


def test_attention_trained_on_samples_of_the_positions_reads_them_all():
    x, y = marked(np.random.default_rng(0), positions=200)
    assert best(attention(x, y), y) > FOUND


def test_the_mlp_names_the_colour_only_on_the_node_that_is_asked_about():
    """Three patches in a hundred lie on node A, and half of the images have none (⊥)."""
    rng = np.random.default_rng(0)
    colours, places = rng.random((IMAGES, 4)).argsort(1)[:, :2], rng.random((IMAGES, 33)).argsort(1)[:, :2]
    y, x = np.where(EVERY % 2, colours[:, 0], 4), np.zeros((IMAGES, 33, WIDTH))
    x[EVERY[:, None], places, colours] = 3
    x[EVERY, places[:, 0], 4] = 3 * (y < 4)
    guesses = mlp(disguised(rng, x), y).argmax(2).numpy()
    on_a, on_other = np.take_along_axis(guesses, places[TEST], 1)[y[TEST] < 4].T
    assert (on_a == y[TEST][y[TEST] < 4]).mean() > FOUND
    assert (on_other == 4).mean() > FOUND


@pytest.mark.parametrize(
    ("rung", "simpler", "faint"), [(mlp, linear, 1), (mlp_per_position, linear_per_position, 0.02)]
)
def test_the_mlp_keeps_up_where_the_signal_is_linear(rung, simpler, faint):
    """The signal is the difference of two features, under a much larger part that they share."""
    rng = np.random.default_rng(0)
    y, x = EVERY % 2, rng.normal(size=(IMAGES, 4, WIDTH))
    x[..., 0] = x[..., 1] + 0.3 * faint * (x[..., 0] + 2 * y[:, None])
    x = torch.tensor(x).float()
    expected = best(simpler(x, y), y)
    assert expected > 0.75
    assert best(rung(x, y), y) > expected - 0.03
