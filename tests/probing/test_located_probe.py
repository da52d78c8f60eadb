import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge as ReferenceRidge
from sklearn.preprocessing import StandardScaler

from diagram_probe.probing.codes import ABSENT_BIT, encode
from diagram_probe.probing.located import Targets, fit_located
from diagram_probe.probing.solvers.ridge import Ridge
from diagram_probe.probing.stats.verdict import refit_p

PENALTIES = (100, 1, 0.01)


@pytest.mark.parametrize(("images", "rows", "width"), [(30, 1, 5), (30, 1, 200), (12, 4, 9), (12, 4, 200)])
def test_weights_and_left_out_predictions_equal_scikit_learns_refits(images, rows, width):
    rng = np.random.default_rng(0)
    x, y = 50 + rng.normal(size=(images, rows, width)) * rng.uniform(0.1, 9, width), rng.normal(size=(images, rows, 2))
    y -= y.mean((0, 1))
    ridge = Ridge(torch.tensor(x))
    weights, left_out = ridge.fit(torch.tensor(y, dtype=torch.float32), PENALTIES)
    scaler = StandardScaler().fit(x.reshape(-1, width))
    z = (x - scaler.mean_) / scaler.scale_
    for l2, weight, guesses in zip(PENALTIES, weights, left_out, strict=True):

        def fit(kept, l2=l2):
            return ReferenceRidge(l2 * images * rows).fit(z[kept].reshape(-1, width), y[kept].reshape(-1, 2))

        np.testing.assert_allclose(weight * torch.tensor(scaler.scale_), fit(slice(None)).coef_, atol=2e-4)
        for image in range(images):
            others = np.arange(images) != image
            expected = fit(others).predict(z[image]) - y[others].mean((0, 1))
            np.testing.assert_allclose(guesses[image], expected, atol=5e-3)


def named(probe, x, labels):
    return encode(probe.logits(x).numpy(), labels=labels)


def nodes(rng, count, *, marked):
    """Five of 20 positions each show a label of their own. The target's also has a mark, or not."""
    places = rng.permuted(np.tile(np.arange(20), (count, 1)), axis=1)[:, :5]
    classes = np.column_stack([np.arange(count) % 4, rng.integers(4, size=(count, 4))])
    x = rng.normal(0, 0.1, (count, 20, 8))
    x[np.arange(count)[:, None], places, classes] += 1
    x[np.arange(count), places[:, 0], 4] += marked
    return torch.tensor(x), Targets(classes[:, 0], classes.T[None, 1:], np.eye(20, dtype=bool)[places[None, :, 0]])


def test_it_names_the_label_on_the_target_and_nothing_elsewhere():
    rng = np.random.default_rng(0)
    probe, (x, truth) = fit_located(*nodes(rng, 200, marked=True)), nodes(rng, 100, marked=True)
    codes = named(probe, x, 4)
    assert (codes[truth.places[0]] == truth.classes).all() and (codes[~truth.places[0]] >= ABSENT_BIT).all()
    assert probe.decoy_z > 5


def test_it_names_nothing_if_nothing_tells_the_target_from_its_decoys():
    rng = np.random.default_rng(0)
    probe = fit_located(*nodes(rng, 200, marked=False))
    assert (named(probe, nodes(rng, 100, marked=False)[0], 4) >= ABSENT_BIT).all() and probe.decoy_z < 3


def test_classes_in_a_row_are_all_named():
    rng, y = np.random.default_rng(0), np.arange(500) % 5
    x, fresh = (torch.tensor(y[:, None, None] + rng.normal(0, 0.1, (500, 1, 6))) for _ in range(2))
    assert (named(fit_located(x, Targets(y), per_position=True), fresh, 5)[:, 0] == y).mean() > 0.99


def test_a_rare_class_counts_as_much_as_a_common_one():
    rng, y = np.random.default_rng(0), 1 * (np.arange(4000) % 10 == 0)
    x, fresh = (torch.tensor(2 * y[:, None, None] + rng.normal(size=(4000, 1, 1))) for _ in range(2))
    found = named(fit_located(x, Targets(y), per_position=True), fresh, 2)[:, 0]
    recalls = [(found[y == label] == label).mean() for label in (0, 1)]
    assert np.mean(recalls) == pytest.approx(0.84, abs=0.03)  # the Bayes rate for even classes


@pytest.mark.parametrize("width", [4, 300])
def test_noise_passes_the_tests_on_the_training_images_at_their_stated_rates(width):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    probes = [
        fit_located(
            torch.tensor(rng.normal(size=(60, 1, width))),
            Targets(y, rng.integers(2, size=(1, 3, 60))),
            per_position=True,
            seed=seed,
        )
        for seed in range(200)
    ]
    assert 0.02 <= np.mean([refit_p(probe.fits.numpy()) <= 0.05 for probe in probes]) <= 0.09
    assert abs(np.mean([probe.decoy_z for probe in probes])) < 1


def test_constant_states_give_one_answer_and_no_evidence():
    x = torch.full((40, 2, 7), 0.1)
    probe = fit_located(x, Targets(np.arange(40) % 2), per_position=True)
    assert len(np.unique(named(probe, x, 2))) == 1 and (refit_p(probe.fits.numpy()) == 1).all()


def test_two_ends_that_each_know_their_own_edges_do_not_pass_for_one_that_knows_the_pair():
    rng, classes = np.random.default_rng(0), np.arange(400) % 8
    decoys = rng.integers(8, size=(2, 1, 400))
    x = torch.tensor(np.eye(8)[classes][:, None] + np.eye(8)[decoys[:, 0].T] + rng.normal(0, 0.1, (400, 2, 8)))
    x, sides = x.repeat(1, 4, 1), np.tile([0, 1], (400, 4))
    together, apart = (fit_located(x, Targets(classes, decoys, sides=own)).decoy_z for own in (None, sides))
    assert together > 5 and apart < 2
