import numpy as np
import pytest

import diagram_probe as dp
from diagram_probe.pipeline.config import CONFIG_FOLDER, load_aspect
from diagram_probe.probing.answer_parser import AnswerParser
from diagram_probe.probing.answer_scores import calibrated_choice, contains_label, evidence, rotated, rotations
from diagram_probe.probing.intervals import mean


@pytest.mark.parametrize(
    ("aspect", "answer", "label"),
    [
        ("edge_existence", "not exist", "not exist"),
        ("edge_existence", "It does not exist.", "not exist"),
        ("edge_existence", "It doesn’t exist", "not exist"),
        ("edge_existence", "No edge exists between node A and node B.", "not exist"),
        ("edge_existence", "An edge does not seem to exist.", "not exist"),
        ("edge_existence", "No, there is no edge.", "not exist"),
        ("edge_existence", "Yes, an edge exists.", "exist"),
        ("edge_existence", "**EXIST**", "exist"),
        ("edge_existence", "exist, not exist", None),
        ("edge_existence", "not exist or exist", None),
        ("edge_existence", "no or yes", None),
        ("edge_existence", "Does an edge exist between node A and node B?", None),
        ("edge_existence", "Does an edge exist between node A and node B? No.", "not exist"),
        ("edge_existence", "I do not know whether it exists.", None),
        ("edge_existence", "I cannot tell if an edge exists", None),
        ("multi_hop_path", "There is no path.", "not exist"),
        ("multi_hop_path", "There isn't a path.", "not exist"),
        ("multi_hop_path", "There is a path from A to B.", "exist"),
        ("edge_existence", "I don't think there is an edge.", "not exist"),
        ("multi_hop_path", "Yes, there is a path from node A to node B.", "exist"),
        ("node_color", "It is colored.", None),
        ("node_color", "It is colored blue.", "blue"),
        ("node_color", "Answer: Red. Node A is red.", "red"),
        ("node_color", "red, green, yellow, blue, brown, orange, pink, purple", None),
        ("node_color", "It is not red.", None),
        ("node_color", "Not red but green", "green"),
        ("node_color", "No it is red", "red"),
        ("node_color", "", None),
        ("node_shape", "A heptagon.", "septagon"),
        ("edge_style", "It isn't solid, it is dashed.", "dashed"),
        ("in_degree", "Three.", "3"),
        ("in_degree", "The in-degree is 0.", "0"),
        ("in_degree", "10", None),
        ("in_degree", "1.5", None),
        ("edge_count", "2 or 3", None),
        ("edge_direction", "backward (from B to A).", "backward"),
        ("edge_direction", "It points from node A to node B.", "forward"),
        ("edge_direction", "B -> A", "backward"),
        ("edge_direction", "forward (from B to A)", None),
    ],
)
def test_parsing(aspect, answer, label):
    assert dp.parse_answer(aspect, answer) == label


@pytest.mark.parametrize("name", sorted(file.stem for file in CONFIG_FOLDER.glob("aspect/*.yaml")))
def test_each_choice_names_its_label_and_a_list_of_all_names_none(name):
    choices = load_aspect(name).choices
    for label, text in choices.items():
        assert dp.parse_answer(name, f"Answer: {text.upper()}.") == label
    for turn in range(len(choices)):
        for separator in (", ", " or ", "\n", " / "):
            assert dp.parse_answer(name, separator.join(rotated(list(choices.values()), turn))) is None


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
    assert (calibrated_choice(log_probs, turns) == labels).all()


@pytest.mark.parametrize(
    ("answer", "expected"),
    [("C++", "C++"), (" c#.", "C#"), ("It is C++", None), ("→", "→"), ("-1", "-1"), ("1.", "1"), ("It is 01", "01")],
)
def test_labels_that_differ_only_in_symbols_are_not_confused(answer, expected):
    assert AnswerParser(["C++", "C#", "→", "←", "-1", "1", "01"], {})(answer) == expected


def test_evidence_is_covered_about_95_percent_whatever_the_model_prefers():
    rng, labels, covered = np.random.default_rng(0), np.arange(48) % 8, []
    for _ in range(1000):
        logits = 3 * np.arange(8) + rng.normal(size=(48, 8)) + 0.8 * np.eye(8)[labels]
        found = mean(evidence(logits, labels, np.zeros(48, int)))
        covered.append(found.low <= 0.7 <= found.high)
    assert 0.92 <= np.mean(covered) <= 0.98
