"""Pictures of positions: the diagrams (Figure 2), patches (Figures 4 and 6), and tokens or regions (Figure 7)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from ..draw.panels import draw_layer_map, heat_scale
from ..draw.sheet import AXIS_ROOM, LINE, TICK, WIDTH, Sheet, colour_bar, text_width
from ..draw.strips import ACROSS, TILE, Strip, draw_strips, shorten
from ..exhibits import Plot, ShownTable, exhibit_name
from ..results.examples import first_examples, outline, picture
from ..results.groups import Group, by_seed, dotted
from ..results.jobs import JobResults
from ..results.maps import LayerMap, has_patches, layer_map, patch_maps
from ..text import COMPONENTS, MISSING, aspect_name, percent, printable
from .captions import EARLIER_SCORING


def _aspect(job: JobResults) -> str:
    return aspect_name(job.config["aspect"])


def _ids(jobs: Sequence[JobResults]) -> tuple[str, ...]:
    return tuple(job.id for job in jobs)


def _counted(jobs: Sequence[JobResults]) -> str:
    if any(job.is_earlier for job in jobs):
        return EARLIER_SCORING
    return " ⊥ counts as a guess." * any(job.has_absent for job in jobs)


def _levels(job: JobResults) -> str:
    floor = job.results.layers["floor"].max()
    return f"chance {percent(job.chance, '')}" + (f", floor {percent(floor, '')}" if floor > job.chance + 5e-4 else "")


def _finish_with_scale(sheet: Sheet, jobs: Sequence[JobResults]) -> Figure:
    """The colour bar marks chance if all the jobs share it."""
    sheet.top += LINE
    bar = colour_bar(sheet, heat_scale(), "Probe accuracy (%)", left=(WIDTH - 2.6) / 2, width=2.6)
    if len(chances := {job.chance for job in jobs}) == 1 and not np.isnan(chance := 100 * chances.pop()):
        bar.axvline(chance, color="black", linestyle=":", linewidth=0.9)
        bar.text(chance, 1.15, "chance", transform=bar.get_xaxis_transform(), size=TICK - 1, ha="center", va="bottom")
    sheet.top += AXIS_ROOM - 0.08
    return sheet.finish()


def patch_figures(groups: Sequence[Group]) -> Iterator[Plot]:
    """For each image component: every aspect's patches at a few layers."""
    for name, every in by_seed(groups).items():
        for component, number in (("vision", 4), ("lm_image", 6)):
            if jobs := [job for job in every if has_patches(job, component)]:
                yield Plot(
                    name=exhibit_name(f"patches-{component}", name),
                    title=f"{COMPONENTS[component]} by patch: {name}",
                    caption=f"Accuracy at each position of the first test layout, as in the paper's Figure {number}."
                    + " Outlines are those of one of its diagrams, which share only the places of the nodes."
                    * (not jobs[0].has_own_images)
                    + _counted(jobs),
                    jobs=_ids(jobs),
                    draw=partial(_draw_patches, jobs, component),
                )


def _draw_patches(jobs: Sequence[JobResults], component: str) -> Figure:
    length = ACROSS if len(jobs) <= 4 else 4
    strips = [_map_strip(f"{_aspect(job)} ({_levels(job)})", job, component, length) for job in jobs]
    return _finish_with_scale(draw_strips(strips, length), jobs)


def ablation_figures(groups: Sequence[Group]) -> Iterator[Plot]:
    """Appendix C.1: each job's maps with ⊥ above those without."""
    for group in groups:
        for job in group.jobs:
            ablated = job.baseline("no_absent")
            if components := [c for c in COMPONENTS if has_patches(job, c) and has_patches(ablated, c)]:
                title = dotted(group.title, f"seed {job.seed}" * (len(group.jobs) > 1))
                yield Plot(
                    name=exhibit_name("without-absent", job.id),
                    title=f"Training with and without ⊥: {title}",
                    caption="Accuracy at each position of the first test layout. Without ⊥ a probe may score by "
                    "reading its own patch, whatever the question asks about (the paper's Appendix C.1).",
                    draw=partial(_draw_ablation, job, ablated, components),
                )


def _draw_ablation(job: JobResults, ablated: JobResults, components: Sequence[str]) -> Figure:
    strips = [
        _map_strip(f"{COMPONENTS[component]}, {how}", source, component, ACROSS)
        for component in components
        for how, source in (("trained with ⊥", job), ("trained without ⊥", ablated))
    ]
    return _finish_with_scale(draw_strips(strips, ACROSS), [job])


def _map_strip(title: str, job: JobResults, component: str, length: int) -> Strip:
    """Evenly spaced layers of the first layout, not the most flattering ones."""
    maps = patch_maps(job, component)
    assert maps
    scene = first_examples(job).get(maps.subsets[0])
    contours = outline(picture(scene.png, TILE), opacity=0.4).convert("RGBA") if scene and scene.places else None
    tiles = []
    for index in np.unique(np.linspace(0, len(maps.layers) - 1, length).round().astype(int)):
        colors = heat_scale().to_rgba(100 * maps.accuracy[0, index], bytes=True)
        tile = Image.fromarray(colors).resize((TILE, TILE), Image.Resampling.NEAREST)
        tiles.append((f"layer {maps.layers[index]}", Image.alpha_composite(tile, contours) if contours else tile))
    return Strip(title, tiles)


def layer_map_exhibits(groups: Sequence[Group], components: Sequence[str]) -> Iterator[Plot | ShownTable]:
    """For the components that are scored by token or region: a figure of every aspect, and each job's numbers."""
    for name, every in by_seed(groups).items():
        for component in components:
            for baseline in ("", "no_absent"):
                sources = [job.baseline(baseline) if baseline else job for job in every]
                if maps := [(job, found) for job in sources if (found := layer_map(job, component))]:
                    yield from _layer_map_exhibits(name, component, baseline, maps)


def _layer_map_exhibits(
    name: str, component: str, baseline: str, maps: list[tuple[JobResults, LayerMap]]
) -> Iterator[Plot | ShownTable]:
    kind = maps[0][1].kind
    stem = "-".join(filter(None, [f"{kind}s", component, baseline]))
    subject = (
        "Accuracy by token" if kind == "token" else f"{COMPONENTS[component]} by region"
    ) + ", trained without ⊥" * bool(baseline)
    yield Plot(
        name=exhibit_name(stem, name),
        title=f"{subject}: {name}",
        caption=f"Accuracy at each {kind} and layer, averaged over the test layouts"
        + (", as in the paper's Figure 7. The last position predicts the answer." if kind == "token" else ".")
        + _counted([job for job, _ in maps]) * (not baseline and (kind != "token" or maps[0][0].is_earlier)),
        jobs=_ids([job for job, _ in maps]),
        folded=bool(baseline) and kind == "token",
        draw=partial(_draw_layer_maps, maps),
    )
    for job, found in maps if not baseline else ():
        names = [printable(name.strip()) or MISSING for name in found.names]
        texts = [
            [str(layer), *(percent(x, "") for x in row)]
            for layer, row in zip(found.layers, found.accuracy.T, strict=True)
        ]
        index = pd.MultiIndex.from_product([range(len(names)), found.layers], names=["position", "layer"])
        data = pd.DataFrame(
            {kind: np.repeat(found.names, len(found.layers)), "accuracy": found.accuracy.ravel()}, index
        )
        yield ShownTable(
            name=exhibit_name(f"{stem}-table", job.id),
            title=f"{subject}, in numbers: {dotted(_aspect(job), name)}",
            caption=f"Accuracy (%), averaged over the test layouts; {_levels(job)}.",
            jobs=(job.id,),
            folded=True,
            cells=pd.DataFrame(texts, columns=["Layer", *names], dtype=object),
            data=data.reset_index(),
        )


def _draw_layer_maps(maps: Sequence[tuple[JobResults, LayerMap]]) -> Figure:
    sheet, columns = Sheet(), min(3, len(maps)) if len(maps) != 4 else 2
    maps = [(job, replace(found, names=[shorten(name.strip(), 16) for name in found.names])) for job, found in maps]
    left = max(text_width(name, TICK - 1) for _, found in maps for name in found.names) + 0.16
    for start in range(0, len(maps), columns):
        line = maps[start : start + columns]
        height = max(len(found.names) for _, found in line) * (0.17 if len(maps) <= 2 else 0.105)
        titles = [f"{_aspect(job)}\n{_levels(job)}" for job, _ in line]
        panels = sheet.row(titles, height=height, left=left, gap=left, below=0.34, columns=columns)
        for axes, (_, found) in zip(panels, line, strict=True):
            _draw_heat(axes, found)
    return _finish_with_scale(sheet, [job for job, _ in maps])


def _draw_heat(axes: Axes, found: LayerMap) -> None:
    draw_layer_map(axes, found)
    axes.tick_params(axis="y", labelsize=TICK - 1)
    axes.set_xlabel("Layer", size=TICK, labelpad=1)
    axes.title.set_fontsize(TICK)
    axes.spines[:].set(visible=True, color="#c4c8cd")
