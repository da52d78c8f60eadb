"""Pack a job's patch maps for the report's interactive viewer (templates/viewer.js)."""

import base64
import io
import json
import zlib
from dataclasses import dataclass

import numpy as np
from PIL import Image

from .best_patch import best_patch, clear_layers, tally
from .job import Job
from .maps import Floats, PatchMaps, patch_maps
from .scene import Scene, outline, scenes

NO_SCORE = 255


@dataclass(frozen=True)
class Panel:
    """One component's maps. The last three fields are deflated and in base64."""

    component: str
    layers: list[int]
    opening: int
    """The index in `layers` of the layer with the highest `max_acc`."""
    index: str
    """JSON: the axes of the two arrays, and every map's finding."""
    accuracy: str
    absent_rate: str


@dataclass(frozen=True)
class Backdrop:
    """A test layout's example diagram and its contours, as data URLs."""

    label: str
    picture: str
    outline: str


@dataclass(frozen=True)
class Viewer:
    """The maps of a job's image components, and a backdrop for each test layout that has an example."""

    panels: list[Panel]
    backdrops: dict[int, Backdrop | None]


def build_viewer(job: Job) -> Viewer | None:
    """The job's viewer, or None if nothing is scored by patch."""
    maps = {name: found for name in ("vision", "lm_image") if (found := patch_maps(job, name))}
    if not maps:
        return None
    layouts = scenes(job)
    subsets = sorted({subset for found in maps.values() for subset in found.subsets})
    return Viewer(
        [_panel(job, component, found, layouts) for component, found in maps.items()],
        {subset: _backdrop(layouts[subset]) if subset in layouts else None for subset in subsets},
    )


def _panel(job: Job, component: str, maps: PatchMaps, layouts: dict[int, Scene]) -> Panel:
    chance, clear = job.chance, clear_layers(job, component)
    findings = [
        [best_patch(maps, s, layer, layouts.get(s), chance=chance, clear=layer in clear) for s in maps.subsets]
        for layer in maps.layers
    ]
    index = {
        "subsets": maps.subsets,
        "layers": maps.layers,
        "shape": maps.accuracy.shape[2:],
        "findings": [[vars(finding) for finding in layer] for layer in findings],
        "tallies": [tally(layer) for layer in findings],
    }
    peak = job.peaks().get(component)
    opening = maps.layers.index(peak["layer"]) if peak and peak["layer"] in maps.layers else 0
    packed = map(_pack, (json.dumps(index).encode(), _percents(maps.accuracy), _percents(maps.absent_rate)))
    return Panel(component, maps.layers, opening, *packed)


def _percents(fractions: Floats) -> bytes:
    """Whole percentages, which is also all that the viewer prints of them."""
    return np.nan_to_num(np.rint(100 * fractions), nan=NO_SCORE).astype(np.uint8).tobytes()


def _pack(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 4)).decode()


def _backdrop(scene: Scene) -> Backdrop:
    picture = scene.picture()
    small = picture.quantize(128, Image.Quantize.FASTOCTREE)
    return Backdrop(scene.label, _data_url(small), _data_url(outline(picture)))


def _data_url(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
