"""The parts of a model that are probed."""

COMPONENTS = ("vision", "lm_image", "lm_text")
