import numpy as np
import pandas as pd
import pytest
from job_helpers import plan_of, scoring_of

from diagram_probe.pipeline.measuring.answers import Answers
from diagram_probe.pipeline.store.artefacts import Artefact

RIGHT, WRONG = [[0.0, -1], [-1, 0]] * 2, [[-1.0, 0], [0, -1]] * 2


def said(texts, log_probs, ratio=0.25):
    arrays = {"log_probs": np.array(log_probs), "rotation": np.array([0, 0, 1, 1]), "patched_ratio": np.full(4, ratio)}
    return Artefact(arrays, {"text": texts})


def refused(reason):
    return Artefact.not_applicable(reason, patched_ratio=np.full(4, 0.75))


@pytest.fixture(scope="module")
def vqa(small_job, tmp_path_factory):
    settings = small_job(tmp_path_factory.mktemp("answers"), "aspect=edge_existence", "data.per_class=2")
    scoring, stages = scoring_of(settings), plan_of(settings).stages
    assert [sample.label for sample in scoring.tests[0]] == ["exist", "not exist"] * 2
    biased = np.array(RIGHT) - [0, 5]
    raw = {
        "clean": [said(["Yes", "No", "not exist", "exist or not exist"], biased, 0)] * 2,
        "patched": [said(["no"] * 4, WRONG), said(["yes", "no"] * 2, RIGHT)],
        "control": [said(["yes", "no"] * 2, RIGHT), refused("too many")],
        **{name: [refused("all")] * 2 for name in ("decoy", "other_question", "paper_patched", "paper_control")},
    }
    for condition, measurement in ({"clean": Answers()} | stages["intervene"].conditions(scoring.job)).items():
        for subset, answers in enumerate(raw[condition]):
            scoring.job.store.put(measurement.key(scoring.job, subset), answers)
    return pd.concat(stages[name].tabulate(scoring)["vqa"] for name in ("vqa", "intervene")).set_index("condition")


def test_each_score(vqa):
    scores = ["accuracy", "invalid_rate", "forced_choice", "calibrated", "paper_accuracy", "images"]
    assert vqa.loc["clean", scores].tolist() == [0.5, 0.25, 0.5, 1, 0.5, 8]
    assert vqa.loc["patched", ["accuracy", "drop", "calibrated_drop", "patched_ratio"]].tolist() == [
        0.75,
        -0.25,
        0.5,
        0.25,
    ]


def test_answers_that_change_are_counted_and_so_few_give_no_verdict(vqa):
    assert vqa.loc[["patched", "control"], "changed"].tolist() == [2 + 2, 2]
    assert vqa["verdict"].dropna().to_dict() == {"patched": "not enough data"}
    assert vqa.loc["patched", "choice_mass"] == 1


def test_a_partly_applicable_control_is_compared_on_its_own_images(vqa):
    control = vqa.loc["control"]
    assert control[["images", "drop", "excess_drop", "calibrated_excess_drop"]].tolist() == [4, -0.5, 0.5, 1]
    assert control["note"] == "leaves out 1 of 2 layouts, where too many"


def test_an_inapplicable_condition_has_a_reason_and_no_score(vqa):
    row = vqa.loc["paper_control"]
    assert (row["note"], row["images"], row["patched_ratio"]) == ("all", 0, 0.75)
    assert row[["accuracy", "calibrated", "drop"]].isna().all()
