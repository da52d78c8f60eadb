import numpy as np
import pytest
import torch
from job_helpers import EAGER, artefact_stamps, assert_same_tables
from PIL import Image

import diagram_probe as dp
from diagram_probe.models import loading
from diagram_probe.models.checkpoint import find_checkpoint

QUESTION = "What style is the edge between node A and node B?"
LABELS = ["solid", "dashed", None]
EVERY_BASELINE = "baselines=[shuffled,pixels,random_weights,no_absent,blank]"


def data(**options):
    samples = dp.make_dataset("edge_style", per_class=6, size=64, **options)
    return [sample.image for sample in samples], np.array([LABELS.index(sample.label) for sample in samples])


@pytest.fixture(scope="module")
def results(small_job, tmp_path_factory):
    return dp.run(small_job(tmp_path_factory.mktemp("baselines"), EVERY_BASELINE, "probe=linear", "probe.l2=0.01"))


@pytest.fixture(scope="module")
def eager(small_job, tmp_path_factory):
    """Its shared probes never say ⊥, which would hide what they have learnt."""
    baselines = "baselines=[shuffled,pixels,random_weights]"
    return dp.run(small_job(tmp_path_factory.mktemp("eager"), baselines, EAGER, "probe.l2=0.01", "component=vision"))


def paper_accuracy(results, baseline, layer):
    rows = results.baseline_positions.query("baseline == @baseline and component == 'vision' and layer == @layer")
    return rows["paper_accuracy"].to_numpy().reshape(2, 64)


def recomputed(train, y, test):
    predicted = dp.fit_probe(train, y, l2=0.01).logits(test)[..., :2].argmax(-1).numpy().reshape(24, 64)
    return (predicted == data(split="test", layouts=2)[1][:, None]).reshape(2, 12, 64).mean(1)


def states_of(model):
    return (model.hidden_states(images, QUESTION)["vision"][3] for images, _ in (data(), data(split="test", layouts=2)))


def test_baselines_have_their_own_frame(results):
    assert len(results.layers) == 15
    assert results.baselines.groupby("baseline").size().to_dict() == {
        **dict.fromkeys(("shuffled", "random_weights", "no_absent"), 15),
        "pixels": 2,
    }
    assert results.jobs["baselines"].item() == "shuffled,pixels,random_weights,no_absent,blank"


def test_shuffling_keeps_absent_and_the_ablation_drops_it(results, eager, tiny):
    train, test = states_of(dp.load_model(tiny("smolvlm"), dtype="float32", device="cpu"))
    y = data()[1]
    np.testing.assert_allclose(paper_accuracy(results, "no_absent", 3), recomputed(train[:12], y[:12], test))
    assert not results.baseline_positions.query("baseline == 'no_absent'")["absent_rate"].any()
    shuffled = np.concatenate([y[np.random.default_rng([0, *b"shuffled"]).permutation(12)], y[12:]])
    assert (shuffled != y).any()
    np.testing.assert_allclose(paper_accuracy(eager, "shuffled", 3), recomputed(train, shuffled, test))


def test_the_pixel_baseline_reads_each_patchs_own_pixels(eager):
    def patches(images):
        boxes = [(8 * col, 8 * row, 8 * col + 8, 8 * row + 8) for row in range(8) for col in range(8)]
        return np.array([[np.ravel(image.crop(box)) for box in boxes] for image in images], np.float32)

    expected = recomputed(patches(data()[0]), data()[1], patches(data(split="test", layouts=2)[0]))
    np.testing.assert_allclose(paper_accuracy(eager, "pixels", 0), expected)


def random_model(folder, seed):
    return loading.load(loading.ModelSpec(find_checkpoint(str(folder)), "float32", "cpu", random_seed=seed))


def test_the_random_weights_baseline_uses_the_seeds_own_weights(eager, tiny):
    train, test = states_of(random_model(tiny("smolvlm"), 0))
    np.testing.assert_allclose(paper_accuracy(eager, "random_weights", 3), recomputed(train, data()[1], test))


@pytest.mark.parametrize("family", ["smolvlm", "qwen3", "qwen2_5", "llava", "gemma3"])
def test_random_weights_repeat_with_their_seed_and_pass_the_image_on(tiny, family):
    images, folder, before = data()[0][:2], tiny(family), torch.get_rng_state()
    first, again, other, stored = (
        random_model(folder, seed).hidden_states(images, QUESTION)["lm_text"][-1] for seed in (5, 5, 6, None)
    )
    assert torch.equal(first, again) and torch.equal(before, torch.get_rng_state())
    for different in (other[0], stored[0], first[1]):
        assert not torch.allclose(first[0], different)


def test_blank_answers_are_the_models_answers_to_white(results, tiny):
    model = dp.load_model(tiny("smolvlm"), dtype="float32", device="cpu")
    messages = [f"{QUESTION}\nChoose from the choices: {order}." for order in ("solid, dashed", "dashed, solid")]
    said = [model.answer([Image.new("RGB", (64, 64), "white")], text, max_new_tokens=3)[0] for text in messages]
    blank = results.answers.query("condition == 'blank'")
    assert blank["text"].tolist() == [said[number // 2 % 2] for number in range(24)]
    [row] = results.vqa.query("condition == 'blank'").itertuples()
    assert (row.forced_choice, row.calibrated, row.note) == (0.5, 0.5, "")


def test_a_baseline_added_later_joins_the_job_and_changes_nothing_else(reference, small_job, tmp_path):
    dp.run(small_job(tmp_path))
    before = artefact_stamps(tmp_path)
    dp.run(small_job(tmp_path, "baselines=[shuffled]"))
    assert before.items() < artefact_stamps(tmp_path).items()
    found = dp.load_results(tmp_path)
    assert_same_tables(found, reference)
    assert len(found.jobs) == 1 and len(found.baselines) == 15
