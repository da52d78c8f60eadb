"""The tidy frames that hold the results of any number of jobs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

ID_COLUMNS = ("job", "model", "aspect", "layout", "seed", "method")
"""Columns that every row of every frame has."""
METHOD, EARLIER_METHOD = 2, 1
"""The values of `method`. Results of different methods are never pooled."""
EARLIER_METHOD_NOTE = (
    "They were made by the earlier method, whose probe scores, verdicts and causal effects are unreliable. "
    "Run their commands again: CHANGELOG.md lists what changes."
)
NO_MODEL = "none"
"""The `model` of a job that only audits or exports data."""


def _with_interval(name: str) -> tuple[str, str, str]:
    return name, f"{name}_ci_low", f"{name}_ci_high"


LAYER_SCORES = (
    *("component", "layer", "max_acc", "ci_low", "ci_high", "layout_ci_low", "layout_ci_high"),
    *("paper_max_acc", "chance", "floor", "images", "p_value", "verdict", "failed_test"),
    *("shuffled_p", "decoy_p", "shortcut_p", "decoy_acc", "detectable"),
)
POSITION_SCORES = (
    *("component", "layer", "subset", "row", "col", "token", "position", "region"),
    *("accuracy", "label_accuracy", "absent_rate", "paper_accuracy"),
)

COLUMNS: dict[str, tuple[str, ...]] = {
    "jobs": (
        *("model.checkpoint", "model.image_size", "aspect.question", "probe.name"),
        *("data.per_class", "data.layouts", "dtype", "revision", "component", "stages"),
    ),
    "layers": LAYER_SCORES,
    "positions": POSITION_SCORES,
    "vqa": (
        *("condition", "accuracy", "ci_low", "ci_high", "invalid_rate", "forced_choice"),
        *_with_interval("calibrated"),
        *("paper_accuracy", "patched_ratio", "chance", "images", "note"),
        *("choice_mass", "changed", "verdict", "floor_p", "question_p", "decoy_p"),
        *_with_interval("drop"),
        *_with_interval("calibrated_drop"),
        *_with_interval("excess_drop"),
        *_with_interval("calibrated_excess_drop"),
    ),
    "answers": (
        "condition",
        "subset",
        "image",
        "label",
        "text",
        "parsed",
        "forced_choice",
        "calibrated",
        "choice_mass",
    ),
    "examples": ("subset", "image", "label", "png", "diagram"),
    "shortcuts": ("test", "feature", "accuracy", "ci_low", "ci_high", "chance", "images", "leaks"),
    "audit": (
        *("floor", "floor_feature", "chance", "train_images", "test_images"),
        *("largest_class_share", "balanced", "duplicates_across_splits", "duplicates_in_test"),
    ),
    "baselines": ("baseline", *LAYER_SCORES),
    "baseline_positions": ("baseline", *POSITION_SCORES),
    "ladder": ("rung", "shuffled", "place", *LAYER_SCORES, "note"),
    "nulls": (
        *("series", "component", "layer", "statistic", "draws", "fewest_train", "fewest_test"),
        *("chance_z", "shuffled_z", "decoy_z", "shortcut_z", "perfect_z"),
    ),
    "knows": (
        *("layer", "token", *_with_interval("probe"), *_with_interval("answer"), *_with_interval("calibrated")),
        *(*_with_interval("gap"), *_with_interval("calibrated_gap"), "chance", "floor", "images", "verdict"),
    ),
    "twins": (
        *("site", "layer", "region", "recovered", "ci_low", "ci_high"),
        *("choice_mass", "pairs", "undecided", "reversed", "note"),
    ),
    "knockout": (
        *("source", "region", "first_layer", "last_layer", "clean_evidence", "evidence"),
        *(*_with_interval("drop"), "choice_mass", "images", "note"),
    ),
    "dose": (
        *("k", "condition", "accuracy", "ci_low", "ci_high", *_with_interval("calibrated")),
        *(*_with_interval("evidence"), *_with_interval("excess_drop"), *_with_interval("calibrated_excess_drop")),
        *(*_with_interval("evidence_excess_drop"), "chance", "images", "note"),
    ),
}
"""Each frame's columns after `ID_COLUMNS`. `jobs` has the rest of the flattened config as well."""


@dataclass(frozen=True, eq=False)
class Results:
    """The results of some jobs. Accuracies are fractions, and any frame may be empty."""

    jobs: pd.DataFrame
    """One row per job: its flattened config."""
    layers: pd.DataFrame
    """One row per component and layer: the accuracy at the best position."""
    positions: pd.DataFrame
    """One row per component, layer, test layout and patch, token or region."""
    vqa: pd.DataFrame
    """One row per condition: how well the model answers."""
    answers: pd.DataFrame
    """One row per condition and test image: what the model said."""
    examples: pd.DataFrame
    """The first few diagrams of each test layout, as PNG and as JSON."""
    shortcuts: pd.DataFrame
    """One row per audit test and feature: what that shortcut alone scores."""
    audit: pd.DataFrame
    """One row per job: its shortcut floor, class balance and duplicates."""
    baselines: pd.DataFrame
    """As `layers`, for each probing baseline."""
    baseline_positions: pd.DataFrame
    """As `positions`, for each probing baseline."""
    ladder: pd.DataFrame
    """As `layers`, for each rung of the probe ladder and its shuffled-label control."""
    nulls: pd.DataFrame
    """One row per probe series, component and layer: the evidence behind its verdict, kept for pooling seeds."""
    knows: pd.DataFrame
    """One row per job: the best text probe beside the model's own answers."""
    twins: pd.DataFrame
    """One row per site, layer and region: the share of the logit difference that patching recovers."""
    knockout: pd.DataFrame
    """One row per source, region and window of layers: what blocking attention costs."""
    dose: pd.DataFrame
    """One row per number of patched positions and condition."""

    @classmethod
    def of(cls, **frames: pd.DataFrame) -> "Results":
        """Results from some frames. The others are empty."""
        return cls(**{name: pd.DataFrame(columns=[*ID_COLUMNS, *COLUMNS[name]]) for name in COLUMNS} | frames)

    @cached_property
    def groups(self) -> "pd.Series[str]":
        """For each job id, the name of its group: the jobs whose settings differ in `seed` alone."""
        from .pooling import seed_groups

        return seed_groups(self.jobs)

    def pooled(self, frame: str) -> pd.DataFrame:
        """A frame with the seeds of each group pooled: `group` and `seeds` take the place of `job` and `seed`.

        It takes `layers`, `baselines`, `ladder`, `vqa`, `knows`, `twins`, `knockout` and `dose`.
        """
        from .pooling import pooled

        return pooled(self, frame)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """One row per group and component: whether the label is decodable, from which layer, and the peak."""
        from .pooling import verdicts

        return verdicts(self.pooled("layers"))

    def select(self, jobs: Iterable[str]) -> "Results":
        """Return the results of these jobs alone. An unknown id raises `KeyError`."""
        wanted = [jobs] if isinstance(jobs, str) else list(jobs)
        if unknown := set(wanted) - set(self.jobs["job"]):
            raise KeyError(f"no such job: {', '.join(sorted(unknown))}")
        frames: dict[str, pd.DataFrame] = {name: getattr(self, name) for name in COLUMNS}
        return Results(**{name: f[f["job"].isin(wanted)].reset_index(drop=True) for name, f in frames.items()})

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={len(getattr(self, name)):,}" for name in COLUMNS if len(getattr(self, name)))
        return f"Results(rows: {sizes})"

    def _repr_html_(self) -> str:
        from ..outputs.notebook import results_html

        return results_html(self)
