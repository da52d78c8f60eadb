"""Pack a job's patch maps for the report's interactive viewer (templates/viewer.js)."""

import base64
import io
import json
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from ..results.best_patch import best_patch, clear_layers, tally
from ..results.examples import Example, first_examples, outline
from ..results.frames import Frames
from ..results.jobs import JobResults
from ..results.maps import PatchMaps, patch_maps
from ..results.scores import Floats

NO_SCORE = 255
_STEPS = {5_000_000: (1, 1), 12_000_000: (2, 5)}  # by the most patches that the page may have
_COARSEST = (5, 10)

Steps = tuple[int, int]
"""The percentage points to which maps of accuracy and of ⊥ are rounded."""


@dataclass(frozen=True)
class Panel:
    """One component's maps. The last three fields are deflated and in base64."""

    component: str
    ablated: bool
    """Whether its probes were trained without ⊥."""
    layers: list[int]
    opening: int
    """The index in `layers` of the layer with the highest `max_acc`."""
    index: str
    """JSON: the axes of the two arrays, and every map's finding."""
    accuracy: str
    absent_rate: str


@dataclass(frozen=True)
class Backdrop:
    """A test layout's example and its contours, as data URLs. Only images that share their nodes' places get those."""

    label: str
    picture: str
    outline: str


@dataclass(frozen=True)
class Viewer:
    """The maps of a job's image components, and a backdrop for each test layout that has an example."""

    panels: list[Panel]
    backdrops: dict[int, Backdrop | None]


def rounding_steps(results: Frames) -> Steps:
    """Maps are most of a sweep's page, and each doubling of a step saves a bit a patch."""
    patches = len(results.positions) + (results.baseline_positions["baseline"] == "no_absent").sum() // 2
    return next((steps for most, steps in _STEPS.items() if patches <= most), _COARSEST)


def build_viewer(job: JobResults, steps: Steps) -> Viewer | None:
    """The job's viewer, or None if nothing is scored by patch."""
    sources = job, job.baseline("no_absent")
    maps = [
        (component, source, found)
        for component in ("vision", "lm_image")
        for source in sources
        if (found := patch_maps(source, component))
    ]
    if not maps:
        return None
    layouts = first_examples(job)
    subsets = sorted({subset for *_, found in maps for subset in found.subsets})
    return Viewer(
        [_panel(job, source, component, found, layouts, steps) for component, source, found in maps],
        {subset: _backdrop(layouts[subset]) if subset in layouts else None for subset in subsets},
    )


def _panel(
    job: JobResults, source: JobResults, component: str, maps: PatchMaps, layouts: dict[int, Example], steps: Steps
) -> Panel:
    chance, clear = source.chance, clear_layers(source, component)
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
    packed = pack_json(index), *map(_pack_percents, (maps.accuracy, maps.absent_rate), steps)
    return Panel(component, source is not job, maps.layers, opening, *packed)


def pack_json(value: Any) -> str:
    """JSON, deflated and in base64: small, and inert wherever it stands in a page."""
    return base64.b64encode(zlib.compress(json.dumps(value, separators=(",", ":")).encode())).decode()


def _pack_percents(fractions: Floats, step: int) -> str:
    percents = np.nan_to_num(step * np.rint(100 * fractions / step), nan=NO_SCORE).astype(np.uint8)
    packer = zlib.compressobj(strategy=zlib.Z_RLE)  # noise has no repeats worth looking for
    return base64.b64encode(packer.compress(percents.tobytes()) + packer.flush()).decode()


def _backdrop(scene: Example) -> Backdrop:
    picture = scene.picture()
    contours = _data_url(outline(picture), lossless=True, quality=0, method=1) if scene.places else ""
    return Backdrop(scene.label, _data_url(picture, quality=70, method=2), contours)


def _data_url(image: Image.Image, **options: Any) -> str:
    image.save(file := io.BytesIO(), "WEBP", **options)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
