import numpy as np
import pytest

from diagram_probe.probing.answers.scores import calibrated, contains_label, evidence, rotated, rotations
from diagram_probe.probing.stats.intervals import mean


def test_the_papers_rule_keeps_its_faults():
    assert contains_label("Not exist", "exist") and contains_label("colored", "red")
    assert not contains_label("blue", "red")


@pytest.mark.parametrize("classes", [2, 5, 8])
@pytest.mark.parametrize("per_class", [2, 3, 25, 40])
def test_the_right_answer_falls_in_each_slot_equally_often(classes, per_class):
    labels = np.arange(classes * per_class) % classes
    slots = np.zeros((classes, classes), int)
    for subset in range(classes):
        turns = rotations(labels, classes, subset=subset)
        here = [rotated(range(classes), turn).index(label) for label, turn in zip(labels, turns, strict=True)]
        assert np.bincount(here).tolist() == [per_class] * classes
        assert len({tuple(sorted(turns[labels == label])) for label in range(classes)}) == 1
        np.add.at(slots, (labels, here), 1)
    assert (slots == per_class).all()


def test_calibration_removes_a_favourite_answer_and_a_favourite_slot():
    labels = np.arange(36) % 3
    turns = rotations(labels, 3, subset=0)
    log_probs = 0.3 * np.eye(3)[labels] + [5, 0, -5] + np.eye(3)[turns]
    assert (log_probs.argmax(1) == 0).all()
    assert (calibrated(log_probs, labels, turns).argmax(1) == labels).all()


@pytest.mark.parametrize("sizes", [(900, 100), (97, 2, 1)])
def test_calibration_does_not_spoil_right_answers_on_uneven_classes(sizes):
    rng, labels = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    log_probs = 6 * np.eye(len(sizes))[labels] + rng.normal(size=(len(labels), len(sizes)))
    turns = rotations(labels, len(sizes), subset=0)
    assert (calibrated(log_probs, labels, turns).argmax(1) == labels).mean() >= 0.99


def test_evidence_is_covered_about_95_percent_whatever_the_model_prefers():
    rng, labels, covered = np.random.default_rng(0), np.arange(48) % 8, []
    for _ in range(1000):
        logits = 3 * np.arange(8) + rng.normal(size=(48, 8)) + 0.8 * np.eye(8)[labels]
        found = mean(evidence(logits, labels, np.zeros(48, int)))
        covered.append(found.low <= 0.7 <= found.high)
    assert 0.92 <= np.mean(covered) <= 0.98
