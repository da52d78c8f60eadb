"""Pictures of positions: the diagrams (Figure 2), patches (Figures 4 and 6), and tokens or regions (Figure 7)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from .drawing import colour_bar
from .exhibits import Plot, Table, exhibit_name
from .groups import EARLIER_SCORING, Group, by_seed, dotted
from .job import Job, records
from .maps import LayerMap, has_patches, layer_map, patch_maps
from .panels import GREY, draw_layer_map, heat_scale
from .scene import outline, picture, scenes
from .sheet import AXIS_ROOM, LINE, MARGIN, TICK, WIDTH, Sheet, line_count, text_width, wrap
from .style import COMPONENTS, MISSING, aspect_name, percent, printable

ACROSS = 8
"""Pictures in a line."""
_TILE = 256  # pixels: enough for print


@dataclass(frozen=True)
class _Strip:
    title: str
    tiles: list[tuple[str, Image.Image]]
    """Pictures with their captions."""


def _aspect(job: Job) -> str:
    return aspect_name(job.config["aspect"])


def _ids(jobs: Sequence[Job]) -> tuple[str, ...]:
    return tuple(job.id for job in jobs)


def _counted(jobs: Sequence[Job]) -> str:
    if any(job.is_earlier for job in jobs):
        return EARLIER_SCORING
    return " ⊥ counts as a guess." * any(job.has_absent for job in jobs)


def _levels(job: Job) -> str:
    floor = job.results.layers["floor"].max()
    return f"chance {percent(job.chance, '')}" + (f", floor {percent(floor, '')}" if floor > job.chance + 5e-4 else "")


def _draw_strips(strips: Sequence[_Strip], length: int) -> Sheet:
    """Strips of `length` pictures, as many to a line as fit."""
    sheet, columns, between = Sheet(), ACROSS // length, 0.12
    width = (WIDTH - 2 * MARGIN - between * (columns - 1)) / columns
    pitch = width / length
    for start in range(0, len(strips), columns):
        line = strips[start : start + columns]
        captions = [[wrap(caption, pitch - 0.03, TICK - 1) for caption, _ in strip.tiles] for strip in line]
        below = 0.11 * max(map(line_count, captions)) + 0.06
        titles = [wrap(strip.title, width) for strip in line]
        sheet.top += LINE * line_count(titles) + 0.03
        for number, strip in enumerate(line):
            axes = sheet.place(MARGIN + number * (width + between), sheet.top, width, pitch)
            axes.text(0.02, -0.02, titles[number], size=TICK, va="bottom", parse_math=False)
            for x, ((_, tile), caption) in enumerate(zip(strip.tiles, captions[number], strict=True)):
                axes.imshow(np.asarray(tile), extent=(x + 0.02, x + 0.98, 0.98, 0.02), aspect="auto")
                axes.plot(
                    *(np.array([[2, 98, 98, 2, 2], [2, 2, 98, 98, 2]]) / 100 + [[x], [0]]), color="#c4c8cd", lw=0.4
                )
                axes.text(x + 0.5, 1.01, caption, size=TICK - 1, color=GREY, ha="center", va="top", parse_math=False)
            axes.set(xlim=(0, length), ylim=(1, 0))
            axes.set_axis_off()
        sheet.top += pitch + below
    return sheet


def _finish_with_scale(sheet: Sheet, jobs: Sequence[Job]) -> Figure:
    """The colour bar marks chance if all the jobs share it."""
    sheet.top += LINE
    bar = colour_bar(sheet, heat_scale(), "Probe accuracy (%)", left=(WIDTH - 2.6) / 2, width=2.6)
    if len(chances := {job.chance for job in jobs}) == 1 and not np.isnan(chance := 100 * chances.pop()):
        bar.axvline(chance, color="black", linestyle=":", linewidth=0.9)
        bar.text(chance, 1.15, "chance", transform=bar.get_xaxis_transform(), size=TICK - 1, ha="center", va="bottom")
    sheet.top += AXIS_ROOM - 0.08
    return sheet.finish()


def example_figures(groups: Sequence[Group]) -> Iterator[Plot]:
    """What the test images look like."""
    for name, jobs in by_seed(groups).items():
        if jobs := [job for job in jobs if len(job.results.examples)]:
            yield Plot(
                name=exhibit_name("examples", name),
                title=f"Test images: {name}",
                caption="Test images with their labels, as in the paper's Figure 2."
                + " In a fixed layout the nodes keep their places while all else changes."
                * all(job.has_fixed_layout for job in jobs),
                jobs=_ids(jobs),
                draw=partial(_draw_examples, jobs),
            )


def _draw_examples(jobs: Sequence[Job]) -> Figure:
    length = ACROSS if len(jobs) <= 2 else 4 if len(jobs) <= 6 else 2
    strips = []
    for job in jobs:
        rows = records(job.results.examples.sort_values(["subset", "image"]).head(length))
        several = len({row["subset"] for row in rows}) > 1
        captions = [_shorten(row["label"]) + f"\nlayout {row['subset']}" * several for row in rows]
        tiles = [(caption, picture(row["png"], _TILE)) for caption, row in zip(captions, rows, strict=True)]
        strips.append(_Strip(_aspect(job), tiles))
    return _draw_strips(strips, length).finish()


def _shorten(text: object, length: int = 26) -> str:
    line = printable(text)
    return line if len(line) <= length else f"{line[: length - 1]}…"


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
                    * (jobs[0].config["layout"] != "own")
                    + _counted(jobs),
                    jobs=_ids(jobs),
                    draw=partial(_draw_patches, jobs, component),
                )


def _draw_patches(jobs: Sequence[Job], component: str) -> Figure:
    length = ACROSS if len(jobs) <= 4 else 4
    strips = [_map_strip(f"{_aspect(job)} ({_levels(job)})", job, component, length) for job in jobs]
    return _finish_with_scale(_draw_strips(strips, length), jobs)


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


def _draw_ablation(job: Job, ablated: Job, components: Sequence[str]) -> Figure:
    strips = [
        _map_strip(f"{COMPONENTS[component]}, {how}", source, component, ACROSS)
        for component in components
        for how, source in (("trained with ⊥", job), ("trained without ⊥", ablated))
    ]
    return _finish_with_scale(_draw_strips(strips, ACROSS), [job])


def _map_strip(title: str, job: Job, component: str, length: int) -> _Strip:
    """Evenly spaced layers of the first layout, not the most flattering ones."""
    maps = patch_maps(job, component)
    assert maps
    scene = scenes(job).get(maps.subsets[0])
    contours = outline(picture(scene.png, _TILE), opacity=0.4).convert("RGBA") if scene and scene.places else None
    tiles = []
    for index in np.unique(np.linspace(0, len(maps.layers) - 1, length).round().astype(int)):
        colors = heat_scale().to_rgba(100 * maps.accuracy[0, index], bytes=True)
        tile = Image.fromarray(colors).resize((_TILE, _TILE), Image.Resampling.NEAREST)
        tiles.append((f"layer {maps.layers[index]}", Image.alpha_composite(tile, contours) if contours else tile))
    return _Strip(title, tiles)


def layer_map_exhibits(groups: Sequence[Group], components: Sequence[str]) -> Iterator[Plot | Table]:
    """For the components that are scored by token or region: a figure of every aspect, and each job's numbers."""
    for name, every in by_seed(groups).items():
        for component in components:
            for baseline in ("", "no_absent"):
                sources = [job.baseline(baseline) if baseline else job for job in every]
                if maps := [(job, found) for job in sources if (found := layer_map(job, component))]:
                    yield from _layer_map_exhibits(name, component, baseline, maps)


def _layer_map_exhibits(
    name: str, component: str, baseline: str, maps: list[tuple[Job, LayerMap]]
) -> Iterator[Plot | Table]:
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
        yield Table(
            name=exhibit_name(f"{stem}-table", job.id),
            title=f"{subject}, in numbers: {dotted(_aspect(job), name)}",
            caption=f"Accuracy (%), averaged over the test layouts; {_levels(job)}.",
            jobs=(job.id,),
            folded=True,
            cells=pd.DataFrame(texts, columns=["Layer", *names], dtype=object),
            data=data.reset_index(),
        )


def _draw_layer_maps(maps: Sequence[tuple[Job, LayerMap]]) -> Figure:
    sheet, columns = Sheet(), min(3, len(maps)) if len(maps) != 4 else 2
    maps = [(job, replace(found, names=[_shorten(name.strip(), 16) for name in found.names])) for job, found in maps]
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
