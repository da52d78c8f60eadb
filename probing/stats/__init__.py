"""Scores, intervals, tests and verdicts."""
