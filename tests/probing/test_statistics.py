import numpy as np
import pytest
from scipy import stats

from diagram_probe.probing import max_accuracy as module
from diagram_probe.probing.intervals import mean, paired_difference, proportion, ratio_of_sums, t_interval
from diagram_probe.probing.max_accuracy import max_accuracy
from diagram_probe.probing.positions import encode, outcomes, pool

REPEATS = 400


def simulate(rng, truth, images, correlation):
    """Hits at positions with these true accuracies. Easy images are easy at many positions."""
    ease = correlation**0.5 * rng.normal(size=(images, 1))
    noise = ease + (1 - correlation) ** 0.5 * rng.normal(size=(images, len(truth)))
    return (noise < stats.norm.ppf(truth)).astype(np.float32), np.arange(images) % 2


def accuracy_of_picks(scores, labels, truth):
    order = np.argsort(labels, kind="stable")
    means = [scores[order[half::2]].mean(0) for half in (0, 1)]
    return np.mean([truth[mean == mean.max()].mean() for mean in means])


@pytest.mark.parametrize(
    ("truth", "images", "layouts", "correlation"),
    [
        ([0.5] * 128, 200, 1, 0),
        ([0.5] * 2, 200, 1, 0),
        ([0.8] + [0.5] * 63, 200, 1, 0.5),
        ([0.6, 0.58, 0.55, 0.5] + [0.05] * 28, 80, 3, 0.3),
        ([0.97] + [0.1] * 15, 100, 2, 0),
    ],
    ids=["noise", "two tied", "planted", "near ties", "near 100%"],
)
def test_max_acc_intervals_cover_about_95_percent(truth, images, layouts, correlation, monkeypatch):
    monkeypatch.setattr(module, "RESAMPLES", 300)
    rng, truth, covered = np.random.default_rng(0), np.array(truth), []
    for seed in range(REPEATS):
        data = [simulate(rng, truth, images, correlation) for _ in range(layouts)]
        found = max_accuracy(data, seed=seed).cross_fitted
        covered.append(found.low <= np.mean([accuracy_of_picks(*layout, truth) for layout in data]) <= found.high)
    assert 0.92 <= np.mean(covered) <= 0.985


def test_guessing_scores_chance_unless_picked_and_scored_on_the_same_images(monkeypatch):
    monkeypatch.setattr(module, "RESAMPLES", 10)
    rng = np.random.default_rng(0)
    found = [max_accuracy([simulate(rng, np.full(1024, 0.5), 200, 0)]) for _ in range(100)]
    assert np.mean([one.cross_fitted.value for one in found]) == pytest.approx(0.5, abs=0.015)
    assert np.mean([one.paper for one in found]) == pytest.approx(0.61, abs=0.01)


@pytest.mark.parametrize("charts", [12, 13])
def test_one_chart_drawn_for_both_classes_stays_in_one_half(charts, monkeypatch):
    monkeypatch.setattr(module, "RESAMPLES", 10)
    rng, labels, groups = np.random.default_rng(0), np.arange(2 * charts) % 2, np.arange(2 * charts) // 2
    scores = (rng.integers(2, size=(charts, 256))[groups] == labels[:, None]).astype(np.float32)  # blind to the label
    assert max_accuracy([(scores, labels)], groups=[groups]).cross_fitted.value == pytest.approx(0.5)
    assert module.cross_fitted_scores(scores, labels, groups).mean() == pytest.approx(0.5)


def test_a_perfect_probe_against_answers_that_are_all_wrong():
    assert paired_difference(np.full(30, 1 + 1e-15), np.zeros(30)).value == pytest.approx(1)


def test_a_small_case_by_hand():
    # The halves are images {0, 1} and {2, 3}. The first picks position 0; the second ties 1 and 2.
    scores = np.array([[1, 0, 1], [1, 0, 0], [1, 1, 1], [0, 1, 1]], np.float32)
    found = max_accuracy([(scores, np.array([0, 1, 0, 1]))])
    assert found.cross_fitted.value == pytest.approx((0.5 + 0.25) / 2)
    assert (found.paper, found.across_layouts) == (0.75, None)


@pytest.mark.parametrize("value", [0, 1])
def test_a_few_unanimous_images_still_leave_doubt(value):
    found = max_accuracy([(np.full((8, 3), value, np.float32), np.arange(8) % 2)]).cross_fitted
    assert found.value == value and found.high - found.low > 0.3
    same = paired_difference(np.full(8, bool(value)), np.full(8, bool(value)))
    assert same.low < same.value == 0 < same.high


def test_one_stray_hit_among_tied_positions_does_not_narrow_the_interval():
    scores = np.zeros((24, 64), np.float32)
    none = max_accuracy([(scores, np.arange(24) % 2)]).cross_fitted
    scores[0, 0] = 1
    assert max_accuracy([(scores, np.arange(24) % 2)]).cross_fitted.high >= none.high


def test_five_layouts_add_a_t_interval():
    shares = np.array([0.4, 0.5, 0.6, 0.5, 0.7])
    layouts = [((np.arange(20) < 20 * share).astype(np.float32)[:, None], np.zeros(20, int)) for share in shares]
    expected = stats.ttest_1samp(shares, 0).confidence_interval()
    for found in (max_accuracy(layouts).across_layouts, t_interval(shares)):
        assert (found.low, found.high) == pytest.approx(expected)


@pytest.mark.parametrize(("hits", "count"), [(0, 10), (3, 10), (90, 100), (7, 7)])
def test_proportions_match_scipy(hits, count):
    found = proportion(np.arange(count) < hits)
    assert (found.low, found.high) == pytest.approx(stats.binomtest(hits, count).proportion_ci(method="wilson"))


def test_answer_intervals_cover_about_95_percent():
    rng, single, paired = np.random.default_rng(0), [], []
    for seed in range(REPEATS):
        first, second = simulate(rng, np.array([0.45, 0.3]), 200, 0.7)[0].T.astype(bool)
        accuracy, drop = proportion(first), paired_difference(first, second, seed=seed)
        single.append(accuracy.low <= 0.45 <= accuracy.high)
        paired.append(drop.low <= 0.15 <= drop.high)
    assert 0.92 <= np.mean(single) <= 0.98
    assert 0.92 <= np.mean(paired) <= 0.98


def test_means_and_recovered_shares_are_covered_about_95_percent():
    rng, means, shares = np.random.default_rng(0), [], []
    for _ in range(1000):
        wholes = 0.1 + rng.exponential(size=40)
        parts = wholes * rng.normal(0.6, 0.2, 40) + rng.normal(0, 0.1, 40)
        average, share = mean(wholes), ratio_of_sums(parts, wholes)
        means.append(average.low <= 1.1 <= average.high)
        shares.append(share.low <= 0.6 <= share.high)
    assert 0.92 <= np.mean(means) <= 0.98
    assert 0.92 <= np.mean(shares) <= 0.98


def test_absent_counts_as_wrong_but_keeps_the_best_label():
    logits = np.array([[[3, 1, 0], [3, 1, 5], [1, 3, 0], [2, 2, 2]]], float)
    found = outcomes(encode(logits, labels=2), np.array([0]))
    assert found.correct.tolist() == [[1, 0, 0, 0]]
    assert found.label_correct.tolist() == [[1, 1, 0, 1]]
    assert found.absent.tolist() == [[0, 1, 0, 1]]


def test_regions_average_over_the_images_that_have_them():
    found = outcomes(np.array([[0, 1, 0], [0, 0, 1]], np.uint8), np.array([0, 0]))
    pooled = pool(found.correct, np.array([[0, 0, 1], [0, 0, 0]], np.uint8), 2)
    np.testing.assert_allclose(pooled, [[0.5, 1], [2 / 3, np.nan]])
    np.testing.assert_allclose(module.mean_score(pooled), [7 / 12, 1])
