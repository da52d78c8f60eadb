from dataclasses import replace

import family_checks as checks
import pytest
import torch

import diagram_probe as dp
from diagram_probe.errors import UsageError
from diagram_probe.models.self_check import SelfCheckError, check_question


@pytest.fixture
def pair(tiny):
    return checks.Pair.load("qwen3", tiny("qwen3"))


def run_out_of_memory_above(module, rows):
    def hook(_, args):
        if args[0].shape[:-1].numel() > rows:
            raise torch.OutOfMemoryError

    module.register_forward_pre_hook(hook)


@pytest.mark.parametrize("stack", ["vision", "language"])
def test_running_out_of_memory_lowers_the_batch_size_and_goes_on(pair, stack):
    model, adapter = pair.ours, pair.ours.adapter
    expected = model.hidden_states(pair.images, checks.QUESTION), model.answer(pair.images, checks.QUESTION)
    length = adapter.patch_grid.size if stack == "vision" else model.prompt(checks.QUESTION).length
    blocks = adapter.vision_blocks if stack == "vision" else adapter.language_model.layers
    run_out_of_memory_above(blocks[2].mlp, 2 * length)
    for component, layers in model.hidden_states(pair.images, checks.QUESTION).items():
        for found, whole in zip(layers, expected[0][component], strict=True):
            checks.assert_close(found, whole)
    assert model.batcher.smallest[stack] == 2
    assert model.answer(pair.images, checks.QUESTION) == expected[1]


def test_no_room_for_one_image_says_what_to_do(pair):
    run_out_of_memory_above(pair.ours.adapter.vision_blocks[0].mlp, 1)
    with pytest.raises(UsageError, match="device_map"):
        pair.ours.answer(pair.images, checks.QUESTION)


def test_only_the_needed_blocks_run(tiny):
    model = dp.load_model(tiny("llava"))
    images, ran = [dp.make_dataset("node_color", per_class=1)[0].image], set()
    watched = {
        "last vision block": model.adapter.vision_blocks[-1].mlp,
        "head": model.adapter.network.lm_head,
    }
    for name, module in (watched | {"language": model.adapter.language_model.layers[0].mlp}).items():
        module.register_forward_hook(lambda *_, name=name: ran.add(name))
    model.hidden_states(images, "Why?", components=["vision"])
    assert ran == {"last vision block"}
    ran.clear()
    model.hidden_states(images, "Why?", components=["lm_text"])
    assert ran == {"language"}


def test_the_order_of_choices_leaves_the_questions_states_alone(pair):
    found = []
    for choices in ("red, blue", "blue, red"):
        prompt = pair.ours.prompt(checks.QUESTION, f"{checks.QUESTION}\n{choices}")
        found.append(list(pair.ours.extract(pair.images).layers(prompt, ["lm_text"]))[-1].states)
    checks.assert_close(found[0][:, :-1], found[1][:, :-1])
    assert not torch.allclose(found[0][:, -1], found[1][:, -1])


def test_misplaced_question_tokens_fail_the_self_check(pair):
    prompt = pair.ours.prompt(checks.QUESTION)
    with pytest.raises(SelfCheckError, match="question tokens"):
        check_question(pair.ours, replace(prompt, text_positions=[at + 1 for at in prompt.text_positions]))


@pytest.mark.parametrize("question", ["user", "A", "¿De qué color es «A»?", "  padded  ", "two\nlines {x}"])
def test_any_question_is_located(pair, question):
    prompt = pair.ours.prompt(question)
    check_question(pair.ours, prompt)
    assert prompt.text_positions[0] == prompt.image_span.stop + 1


@pytest.mark.parametrize(("question", "message"), [("", "empty"), ("Is <|image_pad|> red?", "control token")])
def test_bad_questions_are_refused(pair, question, message):
    with pytest.raises(UsageError, match=message):
        pair.ours.answer(pair.images, question)


@pytest.mark.parametrize(("family", "size"), [("gemma3", 128), ("qwen3", 100), ("smolvlm", (64, 32))])
def test_impossible_image_sizes_are_refused(tiny, family, size):
    with pytest.raises(UsageError, match="image"):
        dp.load_model(tiny(family), image_size=size)
