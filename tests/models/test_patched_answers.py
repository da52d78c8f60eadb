from contextlib import ExitStack

import family_checks as checks
import numpy as np
import pytest
import torch
from PIL import Image

import diagram_probe as dp

TOKENS = 6


def stock_answer(pair, image, index, replaced, targets):
    def replace(_, args):
        states = args[0].flatten(0, -2).clone()
        states[index[replaced.ravel()]] = states[index[~targets.ravel()]].mean(0)
        return (states.view(args[0].shape),)

    inputs = pair.inputs(image, checks.QUESTION)
    with ExitStack() as hooks:
        for projector, _ in pair.projectors():
            hooks.enter_context(projector.register_forward_pre_hook(replace))
        ids = pair.stock.generate(**inputs, do_sample=False, max_new_tokens=TOKENS, repetition_penalty=1.0)
    return pair.processor.decode(ids[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()


@pytest.mark.parametrize("family", ["smolvlm", "qwen3"])  # the second has several streams, and is not square
def test_patched_answers_equal_stock_generate_under_a_projector_hook(tiny, family):
    pair = checks.Pair.load(family, tiny(family))
    model, images, index = pair.ours, pair.images[:3], pair.sequence_index()
    model.batcher.batch_size = 2
    grid = model.grid("vision")
    masks = np.random.default_rng(0).random((3, grid.rows, grid.cols)) < 0.7
    corner = np.ones((grid.rows, grid.cols), bool)
    corner[0, -1] = False

    found = [model.answer(images, checks.QUESTION, max_new_tokens=TOKENS)]
    for mask, targets in ((masks, None), (masks[0], None), (torch.from_numpy(masks), corner)):
        found.append(
            dp.mean_patched_answers(model, images, checks.QUESTION, mask, targets=targets, max_new_tokens=TOKENS)
        )
        own = np.broadcast_to(mask, masks.shape).copy()
        left_out = own if targets is None else [targets] * 3
        assert found[-1] == [
            stock_answer(pair, *case[:1], index, *case[1:]) for case in zip(images, own, left_out, strict=True)
        ]
    assert len(set(map(tuple, found))) == 4  # or the comparison would not notice a wrong mask


def test_a_mask_that_would_patch_the_wrong_places_is_refused(tiny):
    model = dp.load_model(tiny("smolvlm"))
    images, grid = [Image.new("RGB", model.image_size)] * 2, model.grid("vision")
    nothing = np.zeros((grid.rows, grid.cols), bool)
    for mask in (nothing.astype(int), nothing[:1], nothing[None], nothing.ravel()):
        with pytest.raises(dp.UsageError, match="mask must be a bool mask of shape"):
            dp.mean_patched_answers(model, images, "?", mask)
    with pytest.raises(dp.UsageError, match="every patch of image 1"):
        dp.mean_patched_answers(model, images, "?", np.stack([nothing, ~nothing]))
