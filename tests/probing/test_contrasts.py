from itertools import permutations, product

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from diagram_probe.data_gen.decoys import NO_LABEL
from diagram_probe.probing.stats.contrasts import beyond_decoys, beyond_strata, class_weights, paired_z


@pytest.mark.parametrize("seed", range(5))
def test_the_stratified_test_has_the_moments_of_all_its_permutations(seed):
    rng, strata = np.random.default_rng(seed), np.array([7, 7, 7, 7, 2, 2, 2, 5])
    classes, votes = rng.permutation([0, 0, 0, 0, 1, 1, 2, 2]), rng.dirichlet(np.ones(3), 8)

    def score(labels):
        return class_weights(labels) @ votes[range(8), labels]

    orders = product(permutations(range(4)), permutations(range(4, 7)))
    scores = [score(classes[[*first, *second, 7]]) for first, second in orders]
    found = beyond_strata(votes, classes, strata)
    assert (found.difference, found.variance) == pytest.approx((score(classes) - np.mean(scores), np.var(scores)))


def test_class_weights_give_balanced_accuracy():
    truth, named = np.random.default_rng(0).choice(3, (2, 90), p=[0.7, 0.2, 0.1])
    assert class_weights(truth) @ (truth == named) == pytest.approx(balanced_accuracy_score(truth, named))
    assert class_weights(np.array([NO_LABEL, 2, 2, 0])).tolist() == [0, 0.25, 0.25, 0.5]


def test_a_shortcut_gains_nothing_and_a_weaker_reader_does():
    rng, classes = np.random.default_rng(0), np.arange(1000) % 2
    shortcut, reader = (np.where(rng.random(1000) < rate, classes, 1 - classes) for rate in (0.85, 0.7))
    assert beyond_strata(np.eye(2)[shortcut], classes, shortcut).z == 0
    assert beyond_strata(np.eye(2)[reader], classes, shortcut).z > 6


def test_naming_any_candidates_label_is_standard_normal_against_decoys():
    rng, classes, scores = np.random.default_rng(0), np.arange(300) % 4, []
    for _ in range(400):
        decoys = np.where(rng.random((1, 3, 300)) < 0.6, rng.integers(4, size=(1, 3, 300)), NO_LABEL)
        candidates = np.vstack([classes, decoys[0]])
        named = candidates[(rng.random(candidates.shape) + (candidates != NO_LABEL)).argmax(0), range(300)]
        scores.append(beyond_decoys(1.0 * (named == classes), classes, 1.0 * (named == decoys), decoys)[0])
    assert abs(np.mean(scores)) < 0.15 and np.std(scores) == pytest.approx(1, abs=0.12)


def test_the_name_with_the_closest_decoys_decides():
    classes = np.arange(200) % 2
    decoys = np.stack([np.arange(200) // 2 % 2, classes])[:, None]
    assert beyond_decoys(np.ones(200), classes, 1.0 * (decoys == classes), decoys) == pytest.approx((0, 1))
    assert beyond_decoys(np.ones(200), classes, 1.0 * (decoys == classes)[:1], decoys[:1])[0] > 10


def test_equal_answers_differ_by_nothing_and_one_more_hit_is_no_evidence():
    classes, wrong = np.arange(100) % 2, np.zeros(100)
    assert paired_z(wrong, wrong, classes) == 0 and 0 < paired_z(np.eye(100)[0], wrong, classes) < 1
