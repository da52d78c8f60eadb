"""Figures for scripts and notebooks, from values that the caller computed."""

import io
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from ...data_gen import Sample
from ...errors import UsageError
from ..results.examples import Example
from .panels import draw_patch_map, heat_scale


def plot_map(accuracy: Any, *, over: Sample | None = None, ax: Axes | None = None) -> Axes:
    """Draw a (rows, cols) map of fractions on the report's colour scale, under the contours of the sample `over`.

    `accuracy` is an array, a frame or a tensor on the CPU, and NaN is grey. Without `ax`, a new pyplot figure is made.
    """
    values = np.asarray(accuracy, dtype=float)
    if values.ndim != 2 or not values.size:
        raise UsageError(f"accuracy must be (rows, cols), got {values.shape}")
    if len(outside := values[(values < 0) | (values > 1)]):  # the scale would clip them without a word
        raise UsageError(f"accuracy must hold fractions from 0 to 1, got {outside[0]:g}")
    if over is not None and not isinstance(over, Sample):
        raise UsageError(f"over must be a sample of a dataset, got {type(over).__name__}")
    if ax is None:
        _, ax = pyplot.subplots(figsize=(4.4, 3.7), layout="constrained")
    draw_patch_map(ax, values, None if over is None else _scene(over), [])
    ax.figure.colorbar(heat_scale(), cax=ax.inset_axes((1.03, 0, 0.04, 1)), label="Accuracy (%)")
    return ax


def _scene(sample: Sample) -> Example:
    sample.image.save(png := io.BytesIO(), "PNG")
    return Example(png.getvalue(), str(sample.label), ())
