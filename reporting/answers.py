"""Choose the raw answers that the report shows."""

from dataclasses import dataclass

from .job import Job, Row, records

SHOWN = 8


@dataclass(frozen=True)
class AnsweredImage:
    """One test image, and its row of `answers` under each condition that has it."""

    subset: int
    image: int
    label: str
    answers: dict[str, Row]


def sample_answers(job: Job) -> list[AnsweredImage]:
    """The first test images of each label in turn, whatever the model made of them."""
    answers, key = job.results.answers, ["subset", "image"]
    images = answers.drop_duplicates(key).sort_values(key)
    images = images.assign(turn=images.groupby("label", observed=True).cumcount())
    chosen = images.sort_values("turn", kind="stable").head(SHOWN)
    rows = records(answers.merge(chosen[key], on=key))
    return [
        AnsweredImage(
            subset,
            image,
            label,
            {r["condition"]: r for r in rows if (r["subset"], r["image"]) == (subset, image)},
        )
        for subset, image, label in chosen[[*key, "label"]].itertuples(index=False)
    ]
