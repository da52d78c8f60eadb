import random

import pytest

import diagram_probe as dp
from diagram_probe.data_gen import Question
from diagram_probe.pipeline.config.schema import CONFIG_FOLDER
from diagram_probe.pipeline.launching.composing import load_aspect
from diagram_probe.probing.answers.parser import AnswerParser
from diagram_probe.probing.answers.scores import rotated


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
        ("edge_direction", "A→B", "forward"),
        ("edge_direction", "It goes from A to C", None),
        ("edge_existence", "I have no idea", None),
        ("edge_existence", "There is no way to tell.", None),
        ("edge_existence", "There is not enough information.", None),
        ("edge_existence", "There is no node A.", None),
        ("edge_existence", "No comment", None),
        ("edge_existence", "No, I can't tell.", None),
        ("edge_existence", "I'm not sure it exists.", None),
        ("edge_existence", "It is unclear that an edge exists.", None),
        ("edge_existence", "It is not true that no edge exists.", None),
        ("edge_existence", "Is it true that an edge exists?", None),
        ("edge_existence", "None exists", "not exist"),
        ("edge_existence", "No such edge.", "not exist"),
        ("edge_existence", "No there isn't", "not exist"),
        ("edge_existence", "not_exist", "not exist"),
        ("edge_existence", "There is no direct edge between A and B.", "not exist"),
        ("edge_existence", "There is no connection between them.", "not exist"),
        ("edge_existence", "There are no edges between A and B.", "not exist"),
        ("edge_existence", "There is no doubt that it exists.", "exist"),
        ("multi_hop_path", "Yes. There is no direct edge but A reaches B via C.", "exist"),
        ("multi_hop_path", "There is no direct edge.", None),
        ("node_color", "Red is not the colour.", None),
        ("node_color", "Anything other than red", None),
        ("node_color", "Blue rather than red", "blue"),
        ("node_color", "non-red", None),
        ("node_color", "A red-colored circle", "red"),
        ("node_color", "Is it red? No, it is blue.", "blue"),
        ("in_degree", "The slope is -2", None),
        ("in_degree", "minus two", None),
        ("in_degree", "2-7", None),
        ("in_degree", "1/8", None),
        ("in_degree", "It is .3", None),
        ("in_degree", "3%", None),
        ("in_degree", "2nd", None),
        ("in_degree", "More than 2", None),
        ("in_degree", "twenty-one", None),
        ("in_degree", "It is the one on the left.", None),
        ("in_degree", "in-degree=2", "2"),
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


@pytest.mark.parametrize(
    ("answer", "expected"),
    [("C++", "C++"), (" c#.", "C#"), ("It is C++", "C++"), ("→", "→"), ("-1", "-1"), ("1.", "1"), ("It is 01", "01")],
)
def test_labels_that_differ_only_in_symbols_are_not_confused(answer, expected):
    assert AnswerParser(["C++", "C#", "→", "←", "-1", "1", "01"], {})(answer) == expected


@pytest.mark.parametrize(
    ("labels", "answer", "expected"),
    [
        ("A B C", "It is a diamond", None),
        ("A B C", "A diamond.", None),
        ("A B C", "A points to B", None),
        ("A B C", "B is a source", "B"),
        ("A B C", "A is a source", "A"),
        ("A B C", "B is not a source", None),
        ("A B C", "It is node A since nothing enters it", "A"),
        ("A B C", "Answer: a.", "A"),
        ("H I J", "I see nothing", None),
        ("H I J", "I'm lost", None),
        ("a A", "A", "A"),
        ("→ ←", "points to the left", None),
        ("→ ←", "It is ←.", "←"),
        ("-2 2", "The slope is -2", "-2"),
        ("C D", "It is C++", None),
        ("+ -", "A well-known sign", None),
        ("红色 蓝色", "节点A是红色的。", "红色"),
        ("红色 蓝色", "节点A不是红色。", None),
        ("红色 蓝色", "不是红色而是蓝色", "蓝色"),
        ("红色 蓝色", "红色或蓝色", None),
        ("红色 蓝色", "是红色吗", None),
        ("存在 不存在", "这条边不存在", "不存在"),
        ("存在 不存在", "没有边存在", "不存在"),
        ("存在 不存在", "我不知道它是否存在", None),
        ("是 否", "是的，有一条边。", "是"),
        ("是 否", "不是", None),
        ("是 否", "这是一张图", None),
        ("二 三", "有十二个三角形", None),
        ("2 3", "图中有3个节点", "3"),
        ("赤色 青色", "赤色ではありません", None),
    ],
)
def test_labels_that_are_also_words_signs_or_unspaced(labels, answer, expected):
    assert AnswerParser(labels.split(), {})(answer) == expected


def test_choices_that_differ_only_in_their_note_stay_apart():
    settings = ["+aspect.choices={solid:'line (whole)',dashed:'line (broken)'}"]
    aspect = dp.make_aspect("edge_style", overrides=settings)
    assert aspect.wordings["solid"] == ("line (whole)", "solid", "continuous")
    assert [dp.parse_answer(aspect, text) for text in ("A line (broken).", "line")] == ["dashed", None]
    assert load_aspect("edge_direction").wordings["forward"][:2] == ("forward", "forwards")


def test_an_alias_of_two_labels_names_neither():
    question = Question(name="q", question="Which?", labels=["cat", "dog"], aliases={"cat": ["pet"], "dog": ["pet"]})
    assert dp.parse_answer(question, "A pet") is None


def test_generated_replies_give_the_label_that_they_assert_and_no_other():
    rng = random.Random(0)
    pool = ["red", "red circle", "dark red", "1", "10", "-1", "1.5", "B", "C", "C++", "→", "top left", "红色", "café"]
    asserting = ["{}", "Answer: {}.", "It is {}.", "**{}**", "I think it is ({})", 'The answer is "{}"!']
    empty = ["It is not {}.", "It isn't {}.", "Is it {}?", "{} is wrong.", "Ask whether it is {}.", "Never {}."]
    filler = ["", "Let me look. ", "There is no legend. ", "It points to a diamond.\n"]
    for _ in range(1000):
        labels = rng.sample(pool, rng.randint(2, 8))
        parse, (said, other) = AnswerParser(labels, {}), rng.sample(labels, 2)
        case, start = rng.choice([str, str.upper, str.lower]), rng.choice(filler)
        claim, aside = rng.choice(asserting).format(case(said)), rng.choice(empty).format(case(other))
        assert parse(start + claim) == said
        assert parse(f"{start}{aside} {claim}") == said
        assert parse(start + aside) is None
        assert parse(start + rng.choice(asserting).format(f"{said} or {other}")) is None


@pytest.mark.parametrize("name", ["edge_existence", "node_shape", "edge_direction"])
def test_whatever_is_parsed_as_a_label_is_scored_as_one(name):
    aspect = dp.make_aspect(name)
    assert all(label in aspect.wordings[label] and dp.parse_answer(aspect, label) == label for label in aspect.labels)
