from dataclasses import replace

import numpy as np
import pytest

from diagram_probe.probing.stats.contrasts import beyond_strata
from diagram_probe.probing.stats.intervals import accuracy
from diagram_probe.probing.stats.use import combined_p, judge_use, p_value
from diagram_probe.probing.stats.verdict import Evidence, Sizes, detectable, judge, refit_p, with_joint_strata

ENOUGH = Sizes(fewest_train=100, fewest_test=500, test_images=1000)


def judged(sizes=ENOUGH, **changes):
    passing = {"chance_z": 9, "shuffled_p": 0.005, "decoy_z": 9, "shortcut_z": 9, "ci_low": 0.7} | changes
    layers = max(map(np.size, passing.values()))
    arrays = {name: np.broadcast_to(np.array(value, float), layers) for name, value in passing.items()}
    return judge(Evidence(**arrays, chance=0.5, sizes=sizes))


@pytest.mark.parametrize(
    ("changes", "verdict", "failed"),
    [
        ({}, "decodable", ""),
        ({"decoy_z": np.nan, "shortcut_z": np.nan}, "decodable", ""),
        ({"chance_z": 1, "decoy_z": 0}, "not decodable", "chance"),
        ({"ci_low": 0.478}, "not decodable", "chance"),
        ({"shuffled_p": 0.2}, "confounded", "shuffled"),
        ({"decoy_z": 1}, "confounded", "decoys"),
        ({"decoy_z": 0, "shortcut_z": -1}, "confounded", "decoys, shortcuts"),
    ],
)
def test_each_layer_names_the_tests_that_it_failed(changes, verdict, failed):
    found = judged(**changes)
    assert (found["verdict"].item(), found["failed_test"].item()) == (verdict, failed)


def test_the_controls_allow_for_every_layer_that_beats_chance():
    assert judged(chance_z=[9, 0, 0, 0], decoy_z=2)["verdict"][0] == "decodable"
    assert judged(chance_z=[9, 9, 9, 9], decoy_z=2)["verdict"][0] == "confounded"


def test_a_fit_has_to_beat_the_best_layer_of_each_shuffle():
    assert refit_p(np.array([[3, 0, 0, 0], [9, 4, 0, 0]])).tolist() == [0.5, 0.25]


@pytest.mark.parametrize("change", [{"fewest_train": 9}, {"fewest_test": 9}, {"test_images": 48}, {"perfect_z": 2.5}])
def test_too_little_data_gives_no_verdict_however_good_the_probe(change):
    found = judged(replace(ENOUGH, **change))
    assert found["verdict"].item() == "not enough data" and np.isnan(found["p_value"]).all()


@pytest.mark.parametrize(("labels", "images", "shortcut"), [(2, 1000, 0.5), (2, 200, 0.88), (8, 400, 0.3)])
def test_a_probe_of_the_detectable_accuracy_is_found_and_one_near_chance_is_not(labels, images, shortcut):
    rng, classes = np.random.default_rng(0), np.arange(images) % labels

    def reader(rate):
        return np.where(rng.random(images) < rate, classes, (classes + rng.integers(1, labels, images)) % labels)

    def found(rate):
        named = reader(rate)
        chance_z, shortcut_z = (beyond_strata(np.eye(labels)[named], classes, own).z for own in (0 * strata, strata))
        low = accuracy(named == classes, classes, training=images).low - 1 / labels + 0.5
        return judged(chance_z=[chance_z] + [0] * 30, shortcut_z=shortcut_z, ci_low=low)["verdict"][0] == "decodable"

    strata = reader(shortcut)
    weakest = detectable(classes, [strata], layouts=0, training=images, layers=31)
    assert np.mean([found(weakest) for _ in range(100)]) >= 0.9
    assert np.mean([found(0.75 / labels + 0.25 * weakest) for _ in range(100)]) < 0.3


@pytest.mark.parametrize(
    ("p_values", "verdict"),
    [
        ((0.01, 0.01, 0.01), "used"),
        ((0.3, 0.01, 0.01), "not above floor"),
        ((0.01, 0.5, 0.01), "ignores the question"),
        ((0.01, 0.01, 0.3), "no more than a decoy"),
        ((0.01, np.nan, np.nan), "no decoy"),
    ],
)
def test_the_causal_verdict_names_the_first_step_that_fails(p_values, verdict):
    steps = dict(zip(("floor_p", "question_p", "decoy_p"), p_values, strict=True))
    assert judge_use(steps, enough_data=True) == verdict and judge_use(steps, enough_data=False) == "not enough data"


def test_seeds_combine_as_their_z_scores_do():
    assert combined_p(np.array([p_value(1)] * 4)) == pytest.approx(p_value(2))
    assert np.isnan(combined_p(np.array([0.01, np.nan])))


def test_two_shortcuts_are_held_fixed_together_unless_they_spell_out_the_label():
    first, second, noise = np.random.default_rng(0).integers(2, size=(3, 4000))
    classes = (first + second + noise >= 2).astype(int)
    combining = np.eye(2)[first & second]
    alone, _, together = (
        beyond_strata(combining, classes, own).z for own in with_joint_strata(classes, [first, second])
    )
    assert alone > 10 and abs(together) < 1e-6
    assert len(with_joint_strata(first & second, [first, second])) == 2
