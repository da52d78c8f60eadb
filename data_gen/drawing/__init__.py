"""From a diagram to pixels."""
