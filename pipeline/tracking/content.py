"""What a job's W&B run holds, as JSON for `writer`."""

import io
from base64 import b64encode
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ...reporting.draw.panels import SMALL, draw_layer_map, draw_patch_map, heat_scale
from ...reporting.results.examples import first_examples
from ...reporting.results.frames import Frames
from ...reporting.results.jobs import JobResults, records, split_jobs
from ...reporting.results.maps import layer_map, patch_maps
from ...reporting.results.tables import own_columns
from ...reporting.text import COMPONENTS
from . import names

MAX_SAMPLES = 20
MAX_LAYOUTS = 5


def run_content(results: Frames) -> dict[str, Any]:
    """The curves, scores, maps and tables of one job. Whatever it lacks is left out."""
    [job] = split_jobs(results)
    peaks = job.peaks()
    curves = {
        names.curve(component, "layer"): [
            {names.curve(component, column): value for column, value in _numbers(row).items()}
            for row in _rows(job.layers(component)[["layer", *names.CURVE_SCORES]])
        ]
        for component in peaks
    }
    layers = pd.concat(map(job.layers, COMPONENTS))
    vqa = pd.DataFrame(list(job.conditions().values()), columns=results.vqa.columns)
    maps = {
        names.position_map(component): png
        for component, row in peaks.items()
        if (png := _position_map(job, component, row["layer"]))
    }
    shown = {name: frame for name, frame in results.frames.items() if not results.tables[name].is_raw}
    tables = {
        names.table(name): _rows(f[own_columns(f)]) for name, f in (shown | {"layers": layers, "vqa": vqa}).items()
    }
    tables[names.table("samples")] = _samples(job)
    tables = {key: rows for key, rows in tables.items() if rows}
    return {"curves": curves, "scores": names.headline_scores(job), "images": maps, "tables": tables}


def _rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows of plain values, with None for every kind of missing one."""
    return records(frame.astype(object).where(frame.notna(), None))


def _numbers(row: dict[str, Any]) -> dict[str, float]:
    return {column: value for column, value in row.items() if isinstance(value, int | float)}


def _image(png: bytes) -> dict[str, str]:
    return {"png": b64encode(png).decode()}


def _samples(job: JobResults) -> list[dict[str, Any]]:
    """Diagrams from each test layout in turn, with what the model said in each condition."""
    examples = job.results.examples.sort_values(["image", "subset"]).head(MAX_SAMPLES)
    answers = job.results.answers.merge(examples[["subset", "image"]])
    said = {(row["condition"], row["subset"], row["image"]): row for row in _rows(answers)}
    conditions = [name for name in job.conditions() if name in set(answers["condition"])]
    return [
        {"diagram": _image(png), **row}
        | {
            f"{condition}_{column}": said.get((condition, row["subset"], row["image"]), {}).get(column)
            for condition in conditions
            for column in ("text", "parsed")
        }
        for png, row in zip(examples["png"], _rows(examples[["subset", "image", "label"]]), strict=True)
    ]


def _position_map(job: JobResults, component: str, layer: int) -> dict[str, str] | None:
    """Tokens or regions by layer, or else the patches of this layer in each test layout."""
    if found := layer_map(job, component):
        figure = Figure((6, max(3, 1 + 0.25 * len(found.names))), layout="constrained")
        draw_layer_map(figure.subplots(), found)
        title = f"by {found.kind}"
    elif (maps := patch_maps(job, component)) and layer in maps.layers:
        subsets, pictures = maps.subsets[:MAX_LAYOUTS], first_examples(job)
        figure = Figure((max(4.5, 1 + 2.4 * len(subsets)), 3), layout="constrained")
        for number, subset in enumerate(subsets):
            axes = figure.add_subplot(1, len(subsets), number + 1)
            draw_patch_map(axes, maps.accuracy[number, maps.layers.index(layer)], pictures.get(subset), [])
            axes.set_xlabel(f"Layout {subset}", fontsize=SMALL)
        title = f"layer {layer} (peak)"
    else:
        return None
    figure.suptitle(f"{job.title}\n{COMPONENTS[component]}, {title}", fontsize=SMALL + 1, parse_math=False)
    bar = figure.colorbar(heat_scale(), ax=figure.axes, pad=0.02)
    bar.set_label("Accuracy (%)", fontsize=SMALL)
    bar.ax.tick_params(labelsize=SMALL)
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110)
    return _image(file.getvalue())
