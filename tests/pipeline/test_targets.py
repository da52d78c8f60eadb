"""Which patches each condition replaces, for hand-made predictions on a model with four streams."""

import numpy as np
import pytest

from diagram_probe.pipeline.artefacts import Artefacts, Predictions
from diagram_probe.pipeline.config import compose
from diagram_probe.pipeline.engine import Engine
from diagram_probe.pipeline.evaluation import Evaluation
from diagram_probe.pipeline.files import ResultsFolder
from diagram_probe.pipeline.job import prepare
from diagram_probe.pipeline.keys import Keys
from diagram_probe.probing.positions import ABSENT_BIT


@pytest.fixture
def masks(small_job, tmp_path, monkeypatch):
    """What each condition hands to the model: the replaced positions, and those left out of the mean."""
    job = prepare(compose(small_job(tmp_path, family="qwen3")))
    artefacts = Artefacts(ResultsFolder(tmp_path), Keys(job))
    engine = Engine(job, job.parts, artefacts.folder)
    labels = np.arange(12, dtype=np.uint8)[:, None] % 2
    codes = np.tile(labels + ABSENT_BIT, (5, 1, 256))  # the right label, but ⊥ won
    for layer in range(5):
        codes[layer, :7, 20 * layer : 20 * layer + 10 + layer] = labels[:7]  # 7 of 12: above chance
        codes[layer, :6, 200] = labels[:6, 0]  # exactly chance
    artefacts.save_predictions("vision", 0, Predictions(codes, 16, None, engine.image_size))

    seen, ask = {}, Evaluation._ask
    monkeypatch.setattr(Evaluation, "_ask", lambda self, name, masks: ask(self, name, seen.setdefault(name, masks)))
    Evaluation(engine, artefacts, 0).run([], ["patched", "control", "paper_control"])
    return seen


def test_each_stream_has_its_own_targets_and_each_control_its_own_rule(masks):
    targets = masks["patched"][1]
    for stream, layer in zip(targets, (4, 1, 2, 3), strict=True):
        assert all(np.flatnonzero(image).tolist() == [*range(20 * layer, 21 * layer + 10)] for image in stream)
    for replaced, left_out in masks.values():
        assert (left_out == targets).all() and (replaced.sum(-1) == targets.sum(-1)).all()
    patched, control, paper = (replaced for replaced, _ in masks.values())
    assert (patched == targets).all()
    assert not (control & targets).any() and (control != control[:, :1]).any()
    assert (paper == paper[:, :1]).all() and (paper != targets).any()
