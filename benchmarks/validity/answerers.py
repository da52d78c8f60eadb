"""Planted models that answer about node colour, put through the product's patching and its causal verdict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from diagram_probe.data_gen.places import node_masks
from diagram_probe.models.adapter import Grid
from diagram_probe.pipeline.measuring.answers import choosing_series, patch_chooser
from diagram_probe.pipeline.scoring.answers import Graded
from diagram_probe.pipeline.stages.intervene import TargetPatched, other_question, use_verdict
from diagram_probe.pipeline.store.artefacts import Artefact
from diagram_probe.probing.answers.scores import rotations
from diagram_probe.probing.codes import ABSENT_BIT

from .facts import Facts
from .trial import Trial

ASPECT, GRID = "node_color", Grid(16, 16)
CONDITIONS = ("clean", "patched", "decoy", "other_question")


@dataclass(frozen=True)
class Answerer:
    """A colour's logit is noise, plus the attention paid to its node, times how much of that node is left unpatched."""

    name: str
    attention: Callable[[Facts, np.ndarray], np.ndarray]
    """From a test set and the one-hot node that each question names, to (images, nodes)."""
    is_signal: bool = False
    reads_patches: bool = True


def _top_left(facts: Facts, named: np.ndarray) -> np.ndarray:
    return np.asarray(3 * np.eye(named.shape[1])[np.abs(facts.places).argmin(1)])


ANSWERERS = [
    Answerer("Reads the named node", lambda _, named: 3 * named, is_signal=True),
    Answerer("Reads every node, and the named one a little more", lambda _, named: 0.6 + 0.6 * named, is_signal=True),
    Answerer("Names any colour on show", lambda _, named: np.ones_like(named)),
    Answerer("Reads the top left node", _top_left),
    Answerer("Reads A, whichever node is named", lambda facts, _: 3 * facts.letters[..., 0]),
    Answerer("Reads the named node from elsewhere", lambda _, named: 3 * named, reads_patches=False),
]


class Examination:
    """What is left of each node under each condition, which is the same for every answerer."""

    def __init__(self, trial: Trial) -> None:
        self._trial, job, scoring = trial, trial.job, trial.scoring
        self._visible: dict[tuple[str, int], np.ndarray] = {}
        for subset, data in enumerate(scoring.tests):
            silent = np.full((len(data), GRID.size), ABSENT_BIT, np.uint8)
            patches = patch_chooser(job, subset, data, (GRID.rows, GRID.cols), streams=1)
            nodes = np.array([node_masks(sample.diagram, GRID.rows, GRID.cols) for sample in data if sample.diagram])
            for condition, control in (("patched", None), ("decoy", "decoy")):
                answers = TargetPatched(choosing_series(job, trial.recipe), control)
                hidden = answers.replaced(patches, answers.targets(patches, [silent], job), job)[0]
                self._visible[condition, subset] = (nodes & ~hidden[:, None]).sum(2) / nodes.sum(2)

    def verdict(self, answerer: Answerer) -> str:
        job, scoring = self._trial.job, self._trial.scoring
        rng = np.random.default_rng([job.config.seed, *answerer.name.encode()])
        raw: dict[str, list[Artefact]] = {condition: [] for condition in CONDITIONS}
        for subset, facts in enumerate(self._trial.facts[1:]):
            turns = rotations(scoring.classes[subset], scoring.labels, subset=subset)
            others = np.array(
                [ord(other_question(job, turn, subset)[0][-2]) - ord("A") for turn in range(scoring.labels)]
            )
            noise = rng.normal(size=facts.label.shape)
            for condition in CONDITIONS:
                named = np.eye(facts.places.shape[1])[others[turns] * (condition == "other_question")]
                visible = self._visible.get((condition, subset), 1) if answerer.reads_patches else 1
                # A patch moves every logit a little, as it does in a real model.
                logits = noise + 0.3 * rng.normal(size=noise.shape)
                logits += np.einsum("in,inc->ic", answerer.attention(facts, named) * visible, facts.colors)
                texts = np.array(job.aspect.labels)[logits.argmax(1)]
                raw[condition].append(Artefact({"log_probs": logits - 10, "rotation": turns}, {"text": texts.tolist()}))
        return str(use_verdict(scoring, {name: Graded(scoring, name, own) for name, own in raw.items()})["verdict"])
