"""The names, colours and number formats that the report, the figure and the terminal share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..probing.stats.verdict import CONFOUNDED, NOT_DECODABLE

COMPONENTS = {"vision": "Vision encoder", "lm_image": "LM image tokens", "lm_text": "LM text tokens"}
CONDITIONS = {
    "clean": "Clean",
    "patched": "Patched",
    "control": "Control",
    "decoy": "Decoy",
    "other_question": "Other question",
    "paper_patched": "Paper's patched",
    "paper_control": "Paper's control",
}
ANSWER_CONDITIONS = CONDITIONS | {"blank": "Blank image"}
HEADLINE_CONDITIONS = ("clean", "patched", "decoy")
BASELINES = {
    "shuffled": "Shuffled labels",
    "pixels": "Raw pixels",
    "random_weights": "Random weights",
    "no_absent": "Trained without ⊥",
}
CATEGORIES = {  # the paper's Table 1
    "Single": {
        "node_color": "Node color",
        "node_shape": "Node shape",
        "in_degree": "In-degree",
        "out_degree": "Out-degree",
    },
    "Multiple": {
        "edge_color": "Edge color",
        "edge_style": "Edge style",
        "edge_existence": "Edge existence",
        "edge_direction": "Edge direction",
        "multi_hop_path": "Multi-hop path",
    },
    "Global": {"node_count": "Node count", "edge_count": "Edge count"},
}
ASPECTS = {aspect: name for aspects in CATEGORIES.values() for aspect, name in aspects.items()}

# Okabe and Ito's colours, and ColorBrewer's YlOrRd, whose lightness alone carries the value.
COMPONENT_COLORS = {"vision": "#0072b2", "lm_image": "#009e73", "lm_text": "#b5568f"}
HEAT_STOPS = ("#fffff2", "#ffeda0", "#fed976", "#feb24c", "#fd8d3c", "#fc4e2a", "#e31a1c", "#bd0026")
MARK_COLOR = "#0047d6"
NO_DATA_COLOR = "#c9ccd1"

MISSING = "–"
NOT_APPLICABLE = "N/A"
PAPER = "Yoshida et al., “Nodes Are Early, Edges Are Late”, arXiv 2603.02865"


def _heat_scale() -> tuple[str, ...]:
    stops = np.array([list(bytes.fromhex(stop[1:])) for stop in HEAT_STOPS])
    places = np.linspace(0, 100, len(stops))
    rgb = np.stack([np.interp(range(101), places, channel) for channel in stops.T], axis=1)
    return tuple(f"#{bytes(color).hex()}" for color in rgb.round().astype(int).tolist())


HEAT_SCALE = _heat_scale()
"""The colour of each whole percentage from 0 to 100."""


def heat(fraction: float) -> str:
    """The colour of a fraction on the fixed 0–100% scale."""
    return NO_DATA_COLOR if pd.isna(fraction) else HEAT_SCALE[round(100 * fraction)]


def number(value: Any, decimals: int = 1, *, signed: bool = False) -> str:
    """A number with a true minus sign, or a dash if it is missing. If `signed`, only 0 itself has no sign."""
    if pd.isna(value):
        return MISSING
    value = round(value, 9)
    return f"{value:{'+' if signed and value else 'z'}.{decimals}f}".replace("-", "−")


def bounds(low: Any, high: Any, decimals: int = 1, *, signed: bool = False) -> str:
    """An interval, or nothing if either end is missing."""
    if pd.isna(low) or pd.isna(high):
        return ""
    return f"[{number(low, decimals, signed=signed)}, {number(high, decimals, signed=signed)}]"


def with_bounds(value: Any, low: Any, high: Any, decimals: int = 1, *, signed: bool = False) -> str:
    """A number, followed by its interval."""
    return f"{number(value, decimals, signed=signed)} {bounds(low, high, decimals, signed=signed)}".strip()


def percent(fraction: Any, unit: str = "%", *, signed: bool = False) -> str:
    """A fraction as a percentage with one decimal, or a dash if it is missing."""
    return MISSING if pd.isna(fraction) else number(100 * fraction, signed=signed) + unit


def interval(low: Any, high: Any) -> str:
    """Two fractions as an interval in percent, or nothing if either is missing."""
    return "" if pd.isna(low) or pd.isna(high) else bounds(100 * low, 100 * high)


def score_columns(name: str) -> list[str]:
    """The columns of a score and of its interval's ends."""
    prefix = "" if name in ("max_acc", "accuracy", "recovered") else f"{name}_"
    return [name, f"{prefix}ci_low", f"{prefix}ci_high"]


def count_text(count: Any) -> str:
    """A count with thousands separators, or a dash if it is missing."""
    return MISSING if pd.isna(count) else f"{int(count):,}"


def estimate(row: Mapping[str, Any], name: str, *, signed: bool = False) -> str:
    """A row's score in percent, followed by its interval."""
    value, low, high = (np.nan if pd.isna(row[column]) else 100 * row[column] for column in score_columns(name))
    return with_bounds(value, low, high, signed=signed)


def printable(text: object) -> str:
    """One line that a terminal cannot take for a command, nor a font lack a glyph for: escapes are written out."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in str(text))


def aspect_name(aspect: str) -> str:
    """The paper's name for a built-in aspect."""
    return ASPECTS.get(aspect) or printable(aspect)


def baseline_name(baseline: str) -> str:
    return BASELINES.get(baseline) or printable(baseline)


def condition_name(condition: str) -> str:
    """What the report calls a condition of `vqa`."""
    return ANSWER_CONDITIONS.get(condition, condition)


def category(aspect: str) -> str:
    """The paper's category of an aspect."""
    return next((name for name, aspects in CATEGORIES.items() if aspect in aspects), "Other")


def verdict_text(row: Mapping[str, Any], *, yes: str, no: str) -> str:
    """A row of `verdicts` in a few words: `yes` and the first decodable layer, `no`, or what stands in the way."""
    if pd.notna(row["first_layer"]):
        return f"{yes} {row['first_layer']}"
    if row["verdict"] == CONFOUNDED and pd.notna(row["failed_test"]):
        return f"{CONFOUNDED}: {row['failed_test']}"
    return MISSING if pd.isna(row["verdict"]) else no if row["verdict"] == NOT_DECODABLE else str(row["verdict"])


def reasons(notes: pd.Series) -> str:
    """These notes, each once."""
    return "; ".join(dict.fromkeys(filter(None, notes.dropna())))
