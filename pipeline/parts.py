"""How a job's results divide."""

from ..models.components import COMPONENTS

PROBE_BASELINES = ("shuffled", "pixels", "random_weights", "no_absent")
BASELINES = (*PROBE_BASELINES, "blank")
TRACES = ("twins", "knockout")
MODEL_STAGES = ("probe", "vqa", "intervene", "dose", *TRACES)
STAGES = ("audit", *MODEL_STAGES, "report", "export", "export_data")

PART_CONDITIONS = {"vqa": ("clean",), "intervene": ("patched", "control", "paper_control"), "blank": ("blank",)}
PROBING_PARTS = {
    f"{kind}-{component}" if kind else component: (kind, component)
    for kind in (None, *PROBE_BASELINES, "ladder")
    for component in COMPONENTS
}
"""Each with its baseline (or `ladder`, or None for the job's own probes) and its component."""
PARTS = ("audit", *PROBING_PARTS, *PART_CONDITIONS, "dose", "knows", *TRACES)
"""The pieces of a job's results that are finished and stored independently."""


def dose_condition(condition: str, share: float) -> str:
    """The name under which `patched` or `control` is stored for this share of the patches."""
    return f"{condition}@{share}"
