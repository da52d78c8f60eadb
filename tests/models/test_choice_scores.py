"""The choices are scored where a reply gives its answer, against whole stock forward passes."""

from functools import cache

import family_checks as checks
import pytest
import torch
from random_models import BUILDERS

from diagram_probe.errors import UsageError
from diagram_probe.models.answers.wordings import Opening, Wordings
from diagram_probe.models.kernels.precise_head import precise_head
from diagram_probe.models.reruns.choices import ChoiceReader, comparable
from diagram_probe.models.self_check import check_question

CHOICES = [("red", "pink"), "red edge", "1", "10", ("not exist", "not red", "Not exist")]
REPLIES = {"Answer: 10.": "Answer:", "red edge.": "", "What color is pink": "What color is", "Answer: red.": "Answer:"}
each_family = pytest.mark.parametrize("family", BUILDERS)


@pytest.fixture(scope="module")
def taught(tiny):
    @cache
    def load(family):
        pair = checks.Pair.load(family, tiny(family))
        checks.teach(pair, list(REPLIES))
        return pair

    return load


def replies_of(pair, choices):
    streams, prompt = pair.ours.projector_inputs(pair.images[:4]), pair.ours.prompt(checks.QUESTION, checks.MESSAGE)
    ((_, replies),) = pair.ours.replies(lambda rows: streams, 4, prompt, choices=choices)
    return replies


def lead_in(pair, text):
    return checks.encode(pair, checks.first_gap(pair) + text) if text else ()


@each_family
def test_scores_after_each_lead_in_equal_stock_passes(taught, family):
    pair = taught(family)
    replies = replies_of(pair, CHOICES)
    assert replies.texts == list(REPLIES)
    assert replies.lead_ins == [lead_in(pair, text) for text in REPLIES.values()]
    for image, ids, found in zip(pair.images, replies.lead_ins, replies.log_probs, strict=False):
        expected = checks.stock_scores(pair, image, CHOICES, ids, " " if ids else checks.first_gap(pair))
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=2e-3)
    assert replies.log_probs.argmax(1).tolist() == [3, 1, 0, 0], "a longer wording must beat its beginning"
    assert (replies.log_probs.exp().sum(1) < 1).all()


def test_a_reply_that_names_no_choice_is_scored_where_one_was_likeliest(taught):
    pair = taught("qwen3")
    assert replies_of(pair, ["red node", "blue"]).lead_ins[3] == lead_in(pair, "Answer:")


@each_family
def test_the_answer_position_moves_to_the_end_of_the_usual_lead_in(taught, family):
    pair = taught(family)
    prompt = pair.ours.prompt(checks.QUESTION, checks.MESSAGE)
    usual = pair.ours.usual_lead_in(pair.images[:4], prompt, CHOICES, 12)
    assert usual == lead_in(pair, "Answer:")
    assert pair.ours.usual_lead_in(pair.images[:2], prompt, CHOICES, 12) == ()
    assert pair.ours.usual_lead_in(pair.images[:1], prompt, ["10", "2"], 12) == lead_in(pair, "Answer: ")
    moved = prompt.at_answer(usual)
    check_question(pair.ours, moved)
    *_, last = pair.ours.extract(pair.images[:1]).layers(moved, ["lm_text"])
    logits = pair.stock.lm_head(pair.stock.get_decoder().norm(last.states[:, -1]))
    checks.assert_close(logits, pair.stock(**checks.continued(pair, pair.images[0], usual)).logits[:, -1])


@each_family
def test_the_whole_message_can_be_probed(taught, family):
    model = taught(family).ours
    prompt = model.prompt(checks.QUESTION, checks.MESSAGE, whole_message=True)
    check_question(model, prompt)
    ids = prompt.inputs["input_ids"][0, prompt.text_positions[:-1]]
    assert model.processor.decode(ids).strip() == checks.MESSAGE
    assert len(prompt.text_tokens) == len(prompt.text_positions)


@pytest.mark.parametrize(
    ("reply", "before", "gap", "case"),
    [
        ("Does an edge exist? Yes", "Does an edge exist?", " ", None),
        ("It is not red but blue", "It is not red but", " ", None),
        ("Colored (blue)", "Colored (", "", None),
        ("Answer: BLUE", "Answer:", " ", str.upper),
        ("节点是红色的", "节点是", "", None),
        ("It is never red", "", "", None),
    ],
)
def test_an_answer_starts_at_the_first_wording_that_is_asserted(taught, reply, before, gap, case):
    pair = taught("qwen3")
    choices = [("exist", "yes"), "red", "blue", "红色"]
    wordings = Wordings(pair.ours.vocabulary, pair.ours.prompt("Does an edge exist?"), choices)
    ids, red = checks.encode(pair, reply), checks.encode(pair, " red")[0]
    found = wordings.opening(ids, [(0, float(token == red)) for token in ids])
    assert (found.lead_in, found.gap, found.case) == (checks.encode(pair, before), gap, case)


def test_no_tokens_count_for_two_choices(taught):
    pair = taught("qwen3")
    prompt = pair.ours.prompt(checks.QUESTION)
    wordings = Wordings(pair.ours.vocabulary, prompt, [("a", "pet", "b"), ("A", "pet"), "b"])
    found = {spelt.text: spelt.choice for spelt in wordings.tokens(wordings.at_start).values()}
    assert found == {"a": 0, "A": 1, "b": 2, "B": 2}
    with pytest.raises(UsageError, match="empty"):
        Wordings(pair.ours.vocabulary, prompt, ["a", ()])


def test_one_position_is_read_by_the_aliases_that_tell_choices_apart(taught):
    pair = taught("smolvlm")
    model, prompt = pair.ours, pair.ours.prompt(checks.QUESTION)
    (red,), (blue,), (space, one) = (checks.encode(pair, text) for text in (" red", " blue", " 1"))
    states = torch.randn(1, 48, generator=torch.Generator().manual_seed(0))
    logits = pair.stock.lm_head(pair.stock.get_decoder().norm(states))[0]

    def reader(choices, said):
        return ChoiceReader(model, comparable(model, prompt, choices), Opening((), " ", first_token=said))

    digits = [("1", "red"), ("2", "blue")]
    assert reader(digits, space).prompt.length == prompt.length + 1
    assert reader(digits, space).choice_logits(states)[0, 0].item() == pytest.approx(logits[one].item(), abs=1e-5)
    assert reader(digits, red).prompt.length == prompt.length
    phrased, (node,) = [("red", "node A"), ("blue", "edge B")], checks.encode(pair, " node")
    plain = reader(["red", "blue"], blue).choice_logits(states)
    assert torch.equal(reader(phrased, blue).choice_logits(states), plain)
    assert (reader(phrased, node).choice_logits(states) > plain).all()
    assert torch.equal(reader([("red", "node1"), ("blue", "node2")], blue).choice_logits(states), plain)


def test_the_likeliest_logits_are_not_rounded_into_ties():
    head = torch.nn.Linear(2, 100, bias=False, dtype=torch.bfloat16).requires_grad_(False)
    head.weight.zero_()[[3, 7]] = torch.tensor([[32, 0], [32, 1 / 16]], dtype=torch.bfloat16)
    states = torch.ones(1, 2, dtype=torch.bfloat16)
    assert head(states)[0, 3] == head(states)[0, 7]
    with precise_head(torch.bfloat16, 100):
        assert head(states)[0, [3, 7]].tolist() == [32, 32 + 1 / 16]
