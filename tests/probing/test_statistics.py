import numpy as np
import pytest
from scipy import stats

from diagram_probe.probing.codes import credit, encode, pool, without_absent
from diagram_probe.probing.stats.intervals import accuracy, mean, paired_difference, ratio_of_sums, t_interval
from diagram_probe.probing.stats.max_accuracy import BestPositions, second_half

REPEATS = 400


def simulate(rng, truth, images, correlation):
    """Hits at positions with these true accuracies. Easy images are easy at many positions."""
    ease = correlation**0.5 * rng.normal(size=(images, 1))
    noise = ease + (1 - correlation) ** 0.5 * rng.normal(size=(images, len(truth)))
    return (noise < stats.norm.ppf(truth)).astype(np.float32), np.arange(images) % 2


def best_score(scores, labels, groups=None):
    halves = [second_half(labels, np.arange(len(labels)) if groups is None else groups)]
    return BestPositions([scores], [labels], halves, shared=False).read([scores]).mean()


@pytest.mark.parametrize("layouts", [1, 2, 5, 20])
@pytest.mark.parametrize(
    ("truth", "layout_spread", "training_spread"), [(0.5, 0, 0), (0.6, 0.1, 0.03), (0.9, 0.04, 0.02)]
)
def test_intervals_cover_the_mean_over_layouts_and_training_sets(layouts, truth, layout_spread, training_spread):
    rng, classes, where = np.random.default_rng(0), np.arange(200 * layouts) % 2, np.arange(200 * layouts) // 200
    covered = []
    for _ in range(REPEATS):
        rates = truth + rng.normal(0, training_spread) + rng.normal(0, layout_spread, layouts)
        found = accuracy(rng.random(len(where)) < rates[where], classes, where, training=200)
        covered.append(found.low <= truth <= found.high)
    assert np.mean(covered) >= 0.9


def test_guessing_scores_chance_at_the_best_of_1024_positions():
    rng = np.random.default_rng(0)
    layouts = [simulate(rng, np.full(1024, 0.5), 200, 0) for _ in range(100)]
    assert np.mean([best_score(*layout) for layout in layouts]) == pytest.approx(0.5, abs=0.015)
    assert np.mean([scores.mean(0).max() for scores, _ in layouts]) == pytest.approx(0.61, abs=0.01)


@pytest.mark.parametrize("charts", [12, 13])
def test_one_chart_drawn_for_both_classes_stays_in_one_half(charts):
    rng, labels, groups = np.random.default_rng(0), np.arange(2 * charts) % 2, np.arange(2 * charts) // 2
    scores = (rng.integers(2, size=(charts, 256))[groups] == labels[:, None]).astype(np.float32)  # blind to the label
    assert best_score(scores, labels, groups) == pytest.approx(0.5)


def test_a_perfect_probe_against_answers_that_are_all_wrong():
    assert paired_difference(np.full(30, 1 + 1e-15), np.zeros(30), np.arange(30) % 2).value == pytest.approx(1)


def test_a_small_case_by_hand():
    # The halves are images {0, 1} and {2, 3}. The first picks position 0; the second ties 1 and 2.
    scores = np.array([[1, 0, 1], [1, 0, 0], [1, 1, 1], [0, 1, 1]], np.float32)
    assert best_score(scores, np.array([0, 1, 0, 1])) == pytest.approx((0.5 + 0.25) / 2)


def test_test_sets_pick_together_only_where_a_position_means_the_same():
    scores, labels = [np.tile(np.eye(2, dtype=np.float32)[at], (4, 1)) for at in (0, 0, 1)], np.arange(4) % 2
    apart, together = (BestPositions(scores, [labels] * 3, [np.arange(4) > 1] * 3, shared=s) for s in (False, True))
    assert apart.read(scores).tolist() == [1] * 12 and together.read(scores).tolist() == [1] * 8 + [0] * 4


@pytest.mark.parametrize("value", [0, 1])
def test_a_few_unanimous_images_still_leave_doubt(value):
    hits, classes = np.full(8, bool(value)), np.arange(8) % 2
    found, same = accuracy(hits, classes), paired_difference(hits, hits, classes)
    assert found.value == value and found.high - found.low > 0.3
    assert same.low < same.value == 0 < same.high


def test_the_t_interval_matches_scipy():
    shares = np.array([0.4, 0.5, 0.6, 0.5, 0.7])
    found = t_interval(shares)
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(shares, 0).confidence_interval())


@pytest.mark.parametrize(("hits", "count"), [(0, 10), (3, 10), (90, 100), (8, 8)])
def test_independent_images_of_even_classes_get_wilsons_interval(hits, count):
    found = accuracy(np.arange(count) < hits, np.arange(count) % 2)
    assert (found.low, found.high) == pytest.approx(stats.binomtest(hits, count).proportion_ci(method="wilson"))


def test_always_naming_the_common_class_scores_chance():
    classes = 1 * (np.arange(100) >= 90)
    assert accuracy(classes == 0, classes).value == pytest.approx(0.5)
    assert paired_difference(np.ones(100), classes == 0, classes).value == pytest.approx(0.5)
    assert mean(1.0 * classes, classes).value == pytest.approx(0.5)


def test_answer_intervals_cover_about_95_percent():
    rng, single, paired = np.random.default_rng(0), [], []
    for seed in range(REPEATS):
        first, second = simulate(rng, np.array([0.45, 0.3]), 200, 0.7)[0].T.astype(bool)
        classes = np.arange(200) % 2
        right, drop = accuracy(first, classes), paired_difference(first, second, classes, seed=seed)
        single.append(right.low <= 0.45 <= right.high)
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


def test_absent_earns_what_it_is_given_and_keeps_the_best_label():
    codes = encode(np.array([[[3, 1, 0], [3, 1, 5], [1, 3, 0], [2, 2, 2]]], float), labels=2)
    assert credit(codes, np.array([0]), absent=0.5).tolist() == [[1, 0.5, 0, 0.5]]
    assert credit(without_absent(codes), np.array([0]), absent=0.5).tolist() == [[1, 1, 0, 1]]


def test_regions_average_over_the_images_that_have_them():
    pooled = pool(np.array([[1.0, 0, 1], [1, 1, 0]]), np.array([[0, 0, 1], [0, 0, 0]], np.uint8), 2)
    np.testing.assert_allclose(pooled, [[0.5, 1], [2 / 3, np.nan]])
