"""Stored results as frames, pooled and grouped. Nothing here draws."""
