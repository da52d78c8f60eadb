"""How a job's results divide."""

from collections.abc import Collection

from ..models.components import COMPONENTS

PROBE_BASELINES = ("shuffled", "pixels", "random_weights", "no_absent")
BASELINES = (*PROBE_BASELINES, "blank")
TRACES = ("twins", "knockout")
MODEL_STAGES = ("probe", "vqa", "intervene", "dose", *TRACES)
STAGES = ("audit", *MODEL_STAGES, "report", "export", "export_data")

PART_CONDITIONS = {
    "vqa": ("clean",),
    "intervene": ("patched", "control", "decoy", "other_question", "paper_patched", "paper_control"),
    "blank": ("blank",),
}
PROBING_PARTS = {
    f"{kind}-{component}" if kind else component: (kind, component)
    for kind in (None, *PROBE_BASELINES, "ladder")
    for component in COMPONENTS
}
"""Each with its baseline (or `ladder`, or None for the job's own probes) and its component."""
PARTS = ("audit", *PROBING_PARTS, *PART_CONDITIONS, "dose", "knows", *TRACES)
"""The pieces of a job's results that are finished and stored independently."""

DERIVED_PARTS = {"knows": ("lm_text", "vqa")}
"""A job gets each of these as soon as it has the parts that it is made from."""


def derived_from(parts: Collection[str]) -> list[str]:
    return [name for name, sources in DERIVED_PARTS.items() if all(source in parts for source in sources)]


def with_sources(parts: Collection[str]) -> set[str]:
    return {*parts, *(source for part in parts for source in DERIVED_PARTS.get(part, ()))}


def dose_condition(condition: str, share: float) -> str:
    """The name under which `patched` or `control` is stored for this share of the patches."""
    return f"{condition}@{share}"
