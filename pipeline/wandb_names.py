"""The keys that a W&B run is logged under, and that the dashboard reads."""

CURVE_SCORES = ("max_acc", "ci_low", "ci_high", "paper_max_acc", "chance")
"""The columns of `layers` that are logged against the layer."""

LAYERS_TABLE = "tables/layers"
VQA_TABLE = "tables/vqa"
SAMPLES_TABLE = "tables/samples"


def curve(component: str, column: str) -> str:
    """A column of `layers` along a component's depth. `layer` is the x axis."""
    return f"{component}/{column}"


def peak(component: str, column: str) -> str:
    """That column at the component's best layer."""
    return f"peak/{component}/{column}"


def answer_score(condition: str, column: str) -> str:
    """A cell of `vqa`."""
    return f"vqa/{condition}/{column}"


def position_map(component: str) -> str:
    return f"maps/{component}"
