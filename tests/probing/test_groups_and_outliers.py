"""Copies among the training images, and patches with a huge norm."""

import numpy as np
import pytest
import torch

import diagram_probe as dp
from diagram_probe.probing.located import Targets, fit_located
from diagram_probe.probing.probe import Examples
from diagram_probe.probing.stats.verdict import refit_p

GROUPS = np.repeat(np.arange(40), 4)
CLASSES = GROUPS % 2


def copies(seed, signal=0.0):
    """Four near copies of each of 40 images."""
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(40, 1, 64, generator=generator)[GROUPS] + 0.05 * torch.randn(160, 1, 64, generator=generator)
    x[:, 0, :8] += signal * torch.from_numpy(CLASSES)[:, None]
    return x


@pytest.mark.parametrize("seed", range(5))
def test_a_group_is_held_out_whole_and_every_class_is_on_both_sides(seed):
    held_out = Examples.of(copies(0), CLASSES, groups=GROUPS).held_out(seed).numpy()
    assert not set(GROUPS[held_out]) & set(GROUPS[~held_out])
    assert np.bincount(CLASSES[held_out]).tolist() == [8, 8]


def test_copies_do_not_pass_for_a_signal_and_a_signal_is_still_found():
    def found(signal, groups):
        probes = (fit_located(copies(seed, signal), Targets(CLASSES, groups=groups)) for seed in range(20))
        return np.mean([refit_p(probe.fits.numpy())[0] <= 0.05 for probe in probes])

    assert found(0, None) == 1  # the fault that groups mend
    assert found(0, GROUPS) <= 0.15 and found(1.5, GROUPS) >= 0.9


def test_copies_do_not_make_the_weakest_penalty_look_best():
    for fit in (
        lambda x, groups: fit_located(x, Targets(CLASSES, groups=groups)),
        lambda x, groups: dp.fit_probe(x[:, 0], CLASSES, groups=groups),
    ):
        leaking, grouped = (
            np.median([fit(copies(seed), own).l2.item() for seed in range(5)]) for own in (None, GROUPS)
        )
        assert grouped >= 100 * leaking


def test_one_huge_patch_in_each_image_costs_the_probe_nothing():
    generator, classes = torch.Generator().manual_seed(0), np.arange(1200) % 4
    x = torch.randn(1200, 64, 24, generator=generator) * torch.logspace(-1, 0, 24)
    x[:, 5, :4] += 0.25 * torch.eye(4)[classes]
    x[:, 5, 4] += 4
    places = np.zeros((1, 400, 64), bool)
    places[..., 5] = True
    spoilt = x[:400].clone()
    spoilt[range(400), torch.randint(6, 64, (400,), generator=generator)] *= 300

    def accuracy(train):
        return (
            fit_located(train, Targets(classes[:400], places=places)).logits(x[400:, 5]).argmax(1).numpy()
            == classes[400:]
        ).mean()

    assert accuracy(spoilt) == pytest.approx(accuracy(x[:400]), abs=0.02) and accuracy(spoilt) > 0.5
