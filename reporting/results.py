"""The tidy frames that hold the results of any number of jobs."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

ID_COLUMNS = ("job", "model", "aspect", "layout", "seed")
"""Columns that every row of every frame has."""


def _with_interval(name: str) -> tuple[str, str, str]:
    return name, f"{name}_ci_low", f"{name}_ci_high"


COLUMNS: dict[str, tuple[str, ...]] = {
    "jobs": (
        *("model.checkpoint", "model.image_size", "aspect.question", "probe.name"),
        *("data.per_class", "data.layouts", "dtype", "revision", "component", "stages"),
    ),
    "layers": (
        *("component", "layer", "max_acc", "ci_low", "ci_high", "layout_ci_low", "layout_ci_high"),
        *("paper_max_acc", "chance", "images"),
    ),
    "positions": (
        *("component", "layer", "subset", "row", "col", "token", "position", "region"),
        *("accuracy", "label_accuracy", "absent_rate"),
    ),
    "vqa": (
        *("condition", "accuracy", "ci_low", "ci_high", "invalid_rate", "forced_choice"),
        *_with_interval("calibrated"),
        *("paper_accuracy", "patched_ratio", "chance", "images", "note"),
        *_with_interval("drop"),
        *_with_interval("calibrated_drop"),
        *_with_interval("excess_drop"),
        *_with_interval("calibrated_excess_drop"),
    ),
    "answers": ("condition", "subset", "image", "label", "text", "parsed", "forced_choice", "calibrated"),
    "examples": ("subset", "image", "label", "png", "diagram"),
}
"""Each frame's columns after `ID_COLUMNS`. `jobs` has the rest of the flattened config as well."""

INCIDENTAL = (
    *("results_dir", "memory_gb", "device", "batch_size", "component", "stages", "dry_run", "download_only"),
    *("finished", "seconds", "versions.", "wandb.", "model.resources.", "model.device_map"),
)
"""Columns of `jobs` that do not change a job's numbers. Each entry also covers the dotted names below it."""


def is_incidental(column: str) -> bool:
    """Whether this column of `jobs` is to be ignored when telling jobs apart."""
    return any(f"{column}.".startswith(f"{name.rstrip('.')}.") for name in INCIDENTAL)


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

    def select(self, jobs: Iterable[str]) -> "Results":
        """Return the results of these jobs alone. An unknown id raises `KeyError`."""
        wanted = [jobs] if isinstance(jobs, str) else list(jobs)
        if unknown := set(wanted) - set(self.jobs["job"]):
            raise KeyError(f"no such job: {', '.join(sorted(unknown))}")
        frames: dict[str, pd.DataFrame] = {name: getattr(self, name) for name in COLUMNS}
        return Results(**{name: f[f["job"].isin(wanted)].reset_index(drop=True) for name, f in frames.items()})

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={len(getattr(self, name)):,}" for name in COLUMNS)
        return f"Results(rows: {sizes})"
