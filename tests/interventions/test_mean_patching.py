import numpy as np
import pytest
import torch
from PIL import Image

from diagram_probe.interventions import controls
from diagram_probe.interventions.mean_patching import mean_patch


def test_a_control_uses_the_mean_outside_the_targets():
    patches = torch.tensor([[[1.0], [2], [6], [100]], [[0], [0], [3], [50]]])
    targets, other = torch.eye(4, dtype=torch.bool)[[3, 3]], torch.eye(4, dtype=torch.bool)[[0, 1]]
    assert mean_patch(patches, targets, targets)[..., 0].tolist() == [[1, 2, 6, 3], [0, 0, 3, 1]]
    assert mean_patch(patches, other, targets)[..., 0].tolist() == [[3, 2, 6, 100], [0, 1, 3, 50]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_an_empty_set_leaves_every_bit(dtype):
    patches, nothing = torch.randn(3, 8, 4).to(dtype), torch.zeros(3, 8, dtype=torch.bool)
    assert torch.equal(mean_patch(patches, nothing, nothing), patches)


@pytest.mark.parametrize("seed", range(10))
def test_controls_patch_as_many_positions(seed):
    rng = np.random.default_rng(seed)
    targets = np.stack([np.tile(rng.permutation(64) < count, (20, 1)) for count in (rng.integers(4, 30), 32, 0)])
    ink = rng.random((20, 64)) * (rng.random((20, 64)) < 0.3)
    matched, paper = controls.matched_control(targets, ink, rng), controls.paper_control(targets, rng)
    for control in (matched, paper):
        assert (control.sum(-1) == targets.sum(-1)).all()
    assert not (matched & targets).any()
    assert len(np.unique(matched[0], axis=0)) > 1
    assert len(np.unique(paper[0], axis=0)) == 1
    assert (paper & targets).any()


def test_the_control_matches_ink_where_it_can():
    ink = np.array([[1, 1, 0.1, 0, 1, 0.5, 0.1, 0, 0, 0, 0, 0]])
    targets = (np.arange(12) < 4)[None, None]
    chosen = controls.matched_control(targets, ink, np.random.default_rng(0))[0]
    assert sorted(ink[chosen]) == [0, 0.1, 0.5, 1]


def test_ink_is_in_raster_order():
    image = Image.new("RGB", (40, 20), "white")
    image.paste("yellow", (30, 0, 40, 10))
    image.paste("blue", (0, 10, 5, 20))
    np.testing.assert_allclose(controls.ink_shares([image], 2, 4), [[0, 0, 0, 1, 0.5, 0, 0, 0]], atol=0.01)


@pytest.mark.parametrize(
    ("count", "refused"), [(5, []), (6, ["control"]), (10, ["patched", "control", "paper_control"])]
)
def test_conditions_that_cannot_be_run(count, refused):
    targets = np.stack([np.zeros((2, 10), bool), np.tile(np.arange(10) < count, (2, 1))])
    conditions = ["patched", "control", "paper_control"]
    assert [name for name in conditions if controls.why_too_many(targets, name)] == refused
