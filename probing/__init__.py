"""Probe solvers, answer scoring and statistics."""
