"""Weights & Biases runs, made from stored results."""
