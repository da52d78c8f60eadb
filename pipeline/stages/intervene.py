"""The intervention: the answers with the target patched, beside their controls, and whether the model uses it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...data_gen import Aspect
from ...probing.recipes import Recipe
from ...probing.stats.contrasts import beyond_decoys, paired_z
from ...probing.stats.use import judge_use, p_value
from ..job import Job
from ..measuring.answers import Answers, PatchedAnswers, Refused, choosing_series, turns_of, why_probes_cannot_choose
from ..measuring.measurement import Measurement
from ..measuring.testset import TestSet
from ..scoring.answer_tables import ANSWERS, VQA, answer_tables, differences, grade, on_shared_images, vqa_row
from ..scoring.answers import Graded
from ..scoring.scoring import Scoring
from ..stage import Stage, Tables, shared
from ..store.artefacts import Artefact

if TYPE_CHECKING:
    from ...interventions.controls import Masks
    from ...interventions.targets import PatchChooser

_CONTROLLED = {"control": "patched", "decoy": "patched", "paper_control": "paper_patched"}
"""Each control, and the condition that it is a control for."""


@dataclass
class Intervene(Stage):
    name, tables, needs, gives_verdicts = "intervene", (VQA, ANSWERS), ("vqa", "audit"), True

    probe: tuple[Recipe, ...] = shared()
    paper_measures: bool = shared()

    def conditions(self, job: Job) -> dict[str, Answers]:
        source, chooser = job.source, choosing_series(job, self.probe[0])
        no_probes = why_probes_cannot_choose(job, self.probe[0])
        no_targets = (None if source.has_target else no_probes) or source.why_no_targets
        no_paper = (no_probes or source.why_no_targets) if self.paper_measures else "paper_measures is false"
        paper = chooser.paper if chooser else None
        reasons = {
            "patched": (no_targets, TargetPatched(chooser)),
            "control": (no_targets, TargetPatched(chooser, "control")),
            "decoy": (no_targets or source.why_no_decoys, TargetPatched(chooser, "decoy")),
            "other_question": (source.why_no_decoys, OtherQuestion()),
            "paper_patched": (no_paper, PaperPatched(paper)),
            "paper_control": (no_paper, PaperPatched(paper, "paper_control")),
        }
        return {name: Refused(reason) if reason else answers for name, (reason, answers) in reasons.items()}

    def measurements(self, job: Job) -> list[Measurement]:
        return [Answers(), *self.conditions(job).values()]

    def tabulate(self, scoring: Scoring) -> Tables:
        conditions = self.conditions(scoring.job)
        graded = grade(scoring, conditions)
        rows = {name: vqa_row(scoring, graded[name], graded["clean"]) for name in conditions}
        for control, patched in _CONTROLLED.items():
            if graded[control].subsets:
                rows[control] |= differences("excess_drop", graded[control], graded[patched], scoring.seed)
        rows["patched"] |= use_verdict(scoring, graded)
        return answer_tables(list(rows.values()), [graded[name] for name in conditions])


class TargetPatched(PatchedAnswers):
    def targets(self, patches: PatchChooser, predictions: Sequence[np.ndarray], job: Job) -> Masks:
        if not self.chooser:
            return patches.own_region()
        if job.source.has_target:
            return patches.own_region_and_beyond_luck(predictions)
        return patches.beyond_luck(predictions)


class PaperPatched(PatchedAnswers):
    def targets(self, patches: PatchChooser, predictions: Sequence[np.ndarray], job: Job) -> Masks:
        return patches.above_chance(predictions) if self.chooser else patches.own_region()

    @property
    def label(self) -> str:
        return self.control or "paper_patched"


class OtherQuestion(Answers):
    @property
    def label(self) -> str:
        return "other_question"

    def measure(self, test: TestSet) -> Artefact:
        prompts = [test.model.prompt(*other_question(test.job, turn, test.subset)) for turn in range(len(test.choices))]
        test.load_inputs()
        return self.ask(test, turns_of(test), prompts, test.inputs, ratio=0.0)


def other_question(job: Job, rotation: int, subset: int) -> tuple[str, str]:
    """The question and the message, with a decoy's letter in place of a target's. They take turns."""
    aspect = job.aspect
    assert isinstance(aspect, Aspect)
    names, stimulus = aspect.target_nodes, aspect.stimulus
    others = [letter for letter in stimulus.alphabet[: stimulus.nodes] if letter not in names]
    other = (others or [stimulus.alphabet[-1]])[(rotation + subset) % max(len(others), 1)]
    rename = partial(re.sub, rf"\b{names[rotation % len(names)]}\b", other)
    return rename(aspect.question), job.message(rotation, rename)


def use_verdict(scoring: Scoring, graded: Mapping[str, Graded]) -> dict[str, Any]:
    """The columns that the `patched` row of `vqa` adds."""
    clean, patched = graded["clean"], graded["patched"]
    costs = _gain(graded["decoy"], patched), _gain(clean, patched)
    p_values = {
        "floor_p": p_value(_above_floor(scoring, clean)),
        "question_p": p_value(_gain(clean, graded["other_question"])),
        "decoy_p": p_value(np.min(costs)),
    }
    return p_values | {"verdict": judge_use(p_values, enough_data=not scoring.sizes.shortage)}


def _above_floor(scoring: Scoring, clean: Graded) -> float:
    """The answers take a probe's tests: chance, every shortcut and the decoys."""
    votes = clean.by_unit(np.eye(scoring.labels)[clean.calibrated])
    scores = [scoring.chance_z(votes), scoring.shortcut_z(votes)]
    if scoring.decoys:
        decoys = np.concatenate([own.classes for own in scoring.decoys], axis=2)
        scores.append(
            beyond_decoys(clean.scores("calibrated"), clean.classes, 1.0 * (decoys == clean.calibrated), decoys)[0]
        )
    return float(np.nanmin(scores))


def _gain(first: Graded, second: Graded) -> float:
    """The z-score for the first being right more often, on the test sets that have both. NaN if none has."""
    first, second = on_shared_images(first, second)
    if not first.subsets:
        return np.nan
    return paired_z(first.scores("calibrated"), second.scores("calibrated"), first.classes)
