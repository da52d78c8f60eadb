import numpy as np
import pytest
from scipy import stats

from diagram_probe.probing import max_accuracy as bootstrap
from diagram_probe.probing import verdict
from diagram_probe.probing.max_accuracy import max_accuracy
from diagram_probe.probing.verdict import ALPHA, DECODABLE, NOT_ENOUGH_DATA, Evidence, PermutationTest, judge


@pytest.fixture(autouse=True)
def fewer_draws(monkeypatch):
    monkeypatch.setattr(verdict, "PERMUTATIONS", 99)
    monkeypatch.setattr(bootstrap, "RESAMPLES", 40)


def evidence_of(codes, labels, *, seed=0, floor=0.5, fewest_train=100):
    """`codes` is (layers, images, positions), for two classes. 2 is ⊥."""
    test = PermutationTest([labels], seed=seed)
    statistics = np.stack([test.statistics([[(layer == c).astype(np.float32) for c in (0, 1)]]) for layer in codes])
    scores = [max_accuracy([((layer == labels[:, None]).astype(np.float32), labels)], seed=seed) for layer in codes]
    return scores, Evidence(
        statistic=statistics[:, 0],
        draws=statistics[:, 1:],
        max_acc=np.array([score.cross_fitted.value for score in scores]),
        ci_low=np.array([score.cross_fitted.low for score in scores]),
        chance=0.5,
        floor=floor,
        fewest_train=fewest_train,
        fewest_test=np.bincount(labels).min(),
        test_images=len(labels),
    )


def right_at(rng, labels, rate, *shape):
    return np.where(rng.random((*shape, len(labels))) < rate, labels, 1 - labels)


def test_guessing_at_1024_positions_fires_at_the_stated_rate_and_is_covered(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 100)
    rng, labels, fired, covered = np.random.default_rng(0), np.arange(200) % 2, [], []
    for seed in range(200):
        scores, evidence = evidence_of(rng.integers(2, size=(2, 200, 1024), dtype=np.uint8), labels, seed=seed)
        fired.append(DECODABLE in judge(evidence)[1])
        covered += [score.cross_fitted.low <= 0.5 <= score.cross_fitted.high for score in scores]
    assert stats.binomtest(sum(fired), len(fired), ALPHA).pvalue > 0.05
    assert 0.92 <= np.mean(covered) <= 0.985


def test_a_planted_signal_is_found_from_its_layer_on():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    codes = rng.integers(3, size=(8, 200, 1024))
    codes[5:, :, 700] = right_at(rng, labels, 0.8, 3)
    p_values, verdicts = judge(evidence_of(codes, labels)[1])
    assert [found == DECODABLE for found in verdicts] == [False] * 5 + [True] * 3
    assert p_values[5] == 0.01 and p_values[:5].min() > ALPHA


def test_the_p_value_of_one_position_is_fishers(monkeypatch):
    monkeypatch.setattr(verdict, "PERMUTATIONS", 9999)
    labels = np.arange(80) % 2
    codes = np.where(np.arange(80) < 47, labels, 1 - labels)
    expected = stats.fisher_exact(stats.contingency.crosstab(labels, codes).count, "greater").pvalue
    assert judge(evidence_of(codes[None, :, None], labels)[1])[0][0] == pytest.approx(expected, abs=0.01)


def test_a_probe_that_has_learnt_only_the_shortcut_is_not_decodable(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 200)
    rng, labels = np.random.default_rng(0), np.arange(200) % 2

    def fires(rate):
        codes = right_at(rng, labels, rate, 6, 4).transpose(0, 2, 1)
        return DECODABLE in judge(evidence_of(codes, labels, floor=0.7)[1])[1]

    assert np.mean([fires(0.7) for _ in range(100)]) <= ALPHA + 0.02
    assert fires(0.85)


@pytest.mark.parametrize("right", [60, 104, 112, 116, 130])
def test_a_significant_probe_that_often_says_absent_must_be_clearly_above_chance(right, monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 2000)
    labels = np.arange(200) % 2
    p_values, verdicts = judge(evidence_of(np.where(np.arange(200) < right, labels, 2)[None, :, None], labels)[1])
    clearly = stats.binomtest(right, 200).proportion_ci(method="wilson").low > 0.5
    assert p_values[0] <= ALPHA and (verdicts == [DECODABLE]) == clearly


@pytest.mark.parametrize(
    ("labels", "fewest_train"), [(np.arange(48) % 2, 100), (np.arange(200) % 2, 9), (1 * (np.arange(200) < 9), 100)]
)
def test_too_little_data_gives_no_verdict_however_perfect_the_probe(labels, fewest_train):
    p_values, verdicts = judge(evidence_of(labels[None, :, None], labels, fewest_train=fewest_train)[1])
    assert verdicts == [NOT_ENOUGH_DATA] and np.isnan(p_values).all()
