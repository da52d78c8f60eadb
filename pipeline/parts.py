"""How a job's results divide."""

from ..models.components import COMPONENTS

PART_CONDITIONS = {"vqa": ("clean",), "intervene": ("patched", "control", "paper_control")}
PARTS = (*COMPONENTS, *PART_CONDITIONS)
"""The pieces of a job's results that are finished and stored independently."""
