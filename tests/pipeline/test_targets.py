"""Which patches each condition replaces, for hand-made predictions on a model with four streams."""

import numpy as np
import pytest
from job_helpers import plan_of

import diagram_probe as dp
from diagram_probe.data_gen.places import node_masks
from diagram_probe.pipeline.measuring.answers import PatchedAnswers
from diagram_probe.pipeline.measuring.schedule import measure
from diagram_probe.pipeline.store.artefacts import Artefact
from diagram_probe.probing.codes import ABSENT_BIT


@pytest.fixture
def masks(small_job, tmp_path, monkeypatch, conditions):
    """What each condition hands to the model: the replaced positions, and those left out of the mean."""
    plan = plan_of(small_job(tmp_path, "data.layouts=1", family="qwen3"))
    known = plan.stages["intervene"].conditions(plan.job)
    for share in (0.02, 0.125):
        known |= {f"{name}@{share}": own for name, own in plan.stages["dose"].conditions(plan.job, share).items()}
    labels = np.arange(12, dtype=np.uint8)[:, None] % 2
    codes = np.tile(labels + ABSENT_BIT, (5, 1, 256))  # the right label, but ⊥ won
    for layer in range(5):
        codes[layer, :7, 20 * layer : 20 * layer + 10 + layer] = labels[:7]  # 7 of 12: above chance
        codes[layer, :6, 200] = labels[:6, 0]  # exactly chance
    for name in ("patched", "paper_patched"):
        plan.job.store.put(known[name].chooser.key(plan.job, 0), Artefact({"codes": codes}, {"cols": 16}))

    seen, replaced = {}, PatchedAnswers.replaced

    def watched(self, patches, targets, job):
        return seen.setdefault(self.label, (replaced(self, patches, targets, job), targets))[0]

    monkeypatch.setattr(PatchedAnswers, "replaced", watched)
    measure(plan.job, [known[name] for name in conditions])
    return seen


@pytest.mark.parametrize("conditions", [["paper_patched", "paper_control"]])
def test_by_the_papers_rule_each_stream_has_its_own_targets_and_the_control_may_overlap_them(masks):
    (patched, targets), (control, left_out) = masks.values()
    for stream, layer in zip(targets, (4, 1, 2, 3), strict=True):
        assert all(np.flatnonzero(image).tolist() == [*range(20 * layer, 21 * layer + 10)] for image in stream)
    assert (patched == targets).all() and (left_out == targets).all() and (control.sum(-1) == targets.sum(-1)).all()
    assert (control == control[:, :1]).all() and (control != targets).any()


@pytest.mark.parametrize("conditions", [["patched", "control", "decoy"]])
def test_where_probes_find_nothing_clear_the_targets_region_is_patched_and_a_decoy_covers_another_node(masks):
    data = dp.make_dataset("edge_style", split="test", per_class=6, layouts=1)
    (patched, targets), (control, _), (decoy, _) = masks.values()
    assert (targets == [np.isin(sample.regions(16, 16).ravel(), (0, 2)) for sample in data]).all()
    for replaced, left_out in masks.values():
        assert (left_out == targets).all() and (replaced.sum(-1) == targets.sum(-1)).all()
    assert (patched == targets).all() and not ((control | decoy) & targets).any()
    for sample, hidden in zip(data, decoy[0] | targets[0], strict=True):
        covered = [node for node in (2, 3, 4) if hidden[node_masks(sample.diagram, 16, 16)[node]].all()]
        assert any(sample.diagram.edge_between(end, node) for end in (0, 1) for node in covered)


@pytest.mark.parametrize("conditions", [["patched@0.02", "patched@0.125", "control@0.125"]])
def test_a_dose_takes_each_streams_best_positions_and_larger_doses_hold_smaller_ones(masks):
    few, many, control = (replaced for replaced, _ in masks.values())
    assert (few.sum(-1) == 5).all() and (many.sum(-1) == 32).all() and (control.sum(-1) == 32).all()
    assert (many >= few).all() and not (control & many).any()
    for small, large, layer in zip(few[:, 0], many[:, 0], (4, 1, 2, 3), strict=True):
        best = set(range(20 * layer, 21 * layer + 10))
        assert set(np.flatnonzero(small)) <= best and best | {200} <= set(np.flatnonzero(large))
