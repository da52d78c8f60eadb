"""The summary figure: for each job, its layer curves and its vision position map."""

import textwrap
from itertools import islice
from math import ceil

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .best_patch import best_patch, clear_layers
from .job import Job, split_jobs
from .maps import layer_map, patch_maps
from .panels import (
    GREY,
    SMALL,
    draw_absent,
    draw_curve,
    draw_layer_map,
    draw_patch_map,
    heat_scale,
    label_chance,
)
from .results import Results
from .scene import scenes
from .style import COMPONENT_COLORS, COMPONENTS

MAX_JOBS = 12

# In inches. Placing the axes by hand is several times faster than a layout engine.
_WIDTH, _HEIGHT, _FOOTER = 10.9, 3.1, 0.62
_PANEL, _PANEL_TOP = 1.95, 0.68


def summary_figure(results: Results) -> Figure:
    """Return a figure with a row per job. Beyond `MAX_JOBS` it shows the first, and says so."""
    jobs = list(islice(split_jobs(results), MAX_JOBS))
    columns = 1 if len(jobs) <= 4 else 2
    rows = ceil(len(jobs) / columns)
    figure = Figure((_WIDTH * columns, _HEIGHT * rows + _FOOTER), dpi=160 if columns == 1 else 100)
    for number, job in enumerate(jobs):
        _draw_job(figure, job, _WIDTH * (number % columns), _HEIGHT * (number // columns))

    note = (
        "⊥ predictions count as wrong, so an uninformed probe scores 0, not chance. "
        "Best patches, like paper_max_acc, are picked on the images that score them."
    )
    if not jobs:
        note = "No finished jobs."
    elif len(results.jobs) > len(jobs):
        note += f" These are the first {len(jobs)} of {len(results.jobs)} jobs; the report has them all."
    _write(figure, note, 0.62, _HEIGHT * rows + 0.46, size=SMALL, color=GREY)
    if curve := next((axes for axes in figure.axes if axes.lines), None):
        figure.legend(
            *curve.get_legend_handles_labels(),
            loc="lower left",
            bbox_to_anchor=(0.52, 0.22),
            bbox_transform=figure.dpi_scale_trans,
            ncols=4,
            frameon=False,
            fontsize=SMALL,
        )
    return figure


def _draw_job(figure: Figure, job: Job, left: float, top: float) -> None:
    _write(figure, job.title, left + 0.62, top + 0.22, size=11, weight="bold")
    about = " · ".join([*job.settings, f"“{job.config['aspect.question']}”"])
    _write(figure, textwrap.shorten(about, 110, placeholder=" …"), left + 0.62, top + 0.4, size=SMALL, color=GREY)

    curves: list[Axes] = []
    for number, (component, name) in enumerate(COMPONENTS.items()):
        axes = _axes(figure, left + 0.62 + 2.24 * number, top, 2.06)
        axes.set_title(name, fontsize=SMALL + 1, pad=5)
        if (layers := job.layers(component)).empty:
            draw_absent(axes, "not probed")
            continue
        draw_curve(axes, layers, COMPONENT_COLORS[component])
        if curves:
            axes.tick_params(labelleft=False)
        else:
            axes.set_ylabel("Accuracy at the best position (%)", fontsize=SMALL, labelpad=2)
        curves.append(axes)
    if curves:
        label_chance(curves[-1], job.chance)

    if _draw_vision_map(_axes(figure, left + 8.22, top, _PANEL), job):
        bar = figure.colorbar(heat_scale(), cax=_axes(figure, left + 10.25, top, 0.09), ticks=range(0, 101, 25))
        bar.set_label("Accuracy (%)", fontsize=SMALL, labelpad=0)
        bar.ax.tick_params(labelsize=SMALL, length=2)
        bar.ax.hlines(100 * job.chance, 0, 1, color="black", linestyle=":", linewidth=1)


def _draw_vision_map(axes: Axes, job: Job) -> bool:
    """Draw the map by patch or by region, and return whether there is one."""
    if regions := layer_map(job, "vision"):
        draw_layer_map(axes, regions)
        axes.set_title("Vision encoder by region", fontsize=SMALL + 1, pad=5)
        return True
    maps, peak = patch_maps(job, "vision"), job.peaks().get("vision")
    if not maps or not peak or peak["layer"] not in maps.layers:
        draw_absent(axes, "no vision map")
        return False

    # The first layout, not the most flattering one.
    subset, layer = maps.subsets[0], peak["layer"]
    scene = scenes(job).get(subset)
    found = best_patch(maps, subset, layer, scene, chance=job.chance, clear=layer in clear_layers(job, "vision"))
    draw_patch_map(axes, maps.accuracy[0, maps.layers.index(layer)], scene, found.cells)
    axes.set_title(f"Vision layer {layer} (peak), layout {subset}", fontsize=SMALL + 1, pad=5)
    caption = textwrap.fill(found.headline, 44)
    if found.doubtful:
        caption += "\nMay be noise: layer not clearly above chance"
    axes.set_xlabel(caption, fontsize=SMALL, parse_math=False)
    return True


def _axes(figure: Figure, left: float, top: float, width: float) -> Axes:
    full_width, full_height = figure.get_size_inches()
    bottom = 1 - (top + _PANEL_TOP + _PANEL) / full_height
    return figure.add_axes((left / full_width, bottom, width / full_width, _PANEL / full_height))


def _write(
    figure: Figure,
    text: str,
    left: float,
    top: float,
    *,
    size: int,
    color: str = "black",
    weight: str = "normal",
) -> None:
    width, height = figure.get_size_inches()
    figure.text(left / width, 1 - top / height, text, size=size, color=color, weight=weight, parse_math=False)
