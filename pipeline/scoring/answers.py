"""One condition's stored answers, set against the labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...data_gen import Question
from ...probing.answers.parser import AnswerParser
from ...probing.answers.scores import calibrated, contains_label, evidence
from ..store.artefacts import Artefact
from .scoring import Scoring


def parser_for(aspect: Question) -> AnswerParser:
    return AnswerParser(aspect.labels, aspect.wordings, aspect.question)


class Graded:
    """The answers on the test sets where the condition applies, or on `only` those of them."""

    def __init__(
        self, scoring: Scoring, condition: str, raw: Sequence[Artefact], only: list[int] | None = None
    ) -> None:
        """`raw` has the stored answers of every test set."""
        self._scoring, self.condition, self.raw, aspect = scoring, condition, raw, scoring.job.aspect
        self.subsets = [subset for subset, own in enumerate(raw) if not own.why_not] if only is None else only
        parse, labels = parser_for(aspect), np.array(aspect.labels)
        rows = []
        for subset in self.subsets:
            texts, arrays = raw[subset].notes["text"], raw[subset].arrays
            said = zip(scoring.classes[subset], texts, arrays["log_probs"], arrays["rotation"], strict=True)
            for image, (number, text, log_probs, turn) in enumerate(said):
                rows.append((subset, image, labels[number], number, text, parse(text), log_probs, turn))
        table = pd.DataFrame(rows, columns=["subset", "image", "label", "class", "text", "parsed", "log_probs", "turn"])
        self._log_probs = np.reshape(list(table["log_probs"]), (len(table), len(labels)))
        self.calibrated = (
            calibrated(self._log_probs, table["class"].to_numpy(int), table["turn"].to_numpy()).argmax(1)
            if rows
            else np.zeros(0, int)
        )
        """Each image's calibrated choice, as a class."""
        self.classes = scoring.all_classes[np.isin(scoring.all_subsets, self.subsets)]
        """Each unit's."""
        self.table = table.assign(
            condition=condition,
            forced_choice=labels[self._log_probs.argmax(1)],
            calibrated=labels[self.calibrated],
            choice_mass=np.exp(self._log_probs).sum(1).clip(max=1),
        )

    def on(self, subsets: list[int]) -> "Graded":
        """Calibrated afresh, so that equal answers in two conditions differ by nothing."""
        return self if subsets == self.subsets else Graded(self._scoring, self.condition, self.raw, subsets)

    def scores(self, name: str) -> np.ndarray:
        """For each unit: how right `parsed`, `forced_choice`, `calibrated` or `paper` is, `invalid`, or `evidence`."""
        table = self.table
        if name == "evidence":
            scores = evidence(self._log_probs, table["class"].to_numpy(), table["turn"].to_numpy())
        elif name == "paper":
            scores = np.array(list(map(contains_label, table["text"], table["label"])))
        else:
            scores = (table["parsed"].isna() if name == "invalid" else table[name] == table["label"]).to_numpy(bool)
        return self.by_unit(scores)

    def by_unit(self, scores: np.ndarray) -> np.ndarray:
        """From a row for each image to a row for each unit."""
        by_subset = [scores[self.table["subset"] == subset].astype(np.float64) for subset in self.subsets]
        return np.concatenate(list(map(self._scoring.by_unit, self.subsets, by_subset)))

    @property
    def note(self) -> str:
        reasons = [raw.why_not for raw in self.raw if raw.why_not]
        reason = "; ".join(dict.fromkeys(reasons))
        if not self.subsets:
            return reason
        if reasons:
            return f"leaves out {len(reasons)} of {len(self.raw)} layouts, where {reason}"
        is_patched = self.condition not in ("clean", "other_question")
        if is_patched and all((raw.arrays["patched_ratio"] == 0).all() for raw in self.raw):
            return "no position beat chance, so nothing was patched"
        return ""
