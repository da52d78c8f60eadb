"""Does the model's answer stay the same when the picture is mirrored?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from PIL import ImageOps

import diagram_probe as dp
from diagram_probe.extending import Artefact, Scoring, Stage, Table, TestSet, progress_bar, wilson

MIRRORED = Table(
    name="mirrored",
    about="The share of images whose answer stays the same in a mirror, by label.",
    columns=("label", "same", "ci_low", "ci_high", "images"),
    keys=("label",),
    score="same",
)


@dataclass
class Mirrored(Stage):
    name = "mirrored"
    tables = (MIRRORED,)

    upside_down: bool = False

    def measure(self, test: TestSet) -> Artefact:
        turn, same = ImageOps.flip if self.upside_down else ImageOps.mirror, []
        with progress_bar(f"{test.title}: mirrored answers", len(test.data)) as advance:
            for sample in test.data:
                texts = test.model.answer([sample.image, turn(sample.image)], test.job.message(), max_new_tokens=8)
                same.append(dp.parse_answer(test.job.aspect, texts[0]) == dp.parse_answer(test.job.aspect, texts[1]))
                advance(1)
        return Artefact({"same": np.array(same), "classes": test.classes})

    def tabulate(self, scoring: Scoring) -> dict[str, pd.DataFrame]:
        measured = self.all_stored(scoring.job)
        same, classes = (np.concatenate([own.arrays[name] for own in measured]) for name in ("same", "classes"))
        rows = []
        for number, label in enumerate(scoring.job.aspect.labels):
            own = same[classes == number]
            share = wilson(float(own.mean()), len(own)).columns("same", headline=True)
            rows.append({"label": label, **share, "images": len(own)})
        return {"mirrored": pd.DataFrame(rows)}
