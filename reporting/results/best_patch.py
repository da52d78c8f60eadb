"""Find a position map's best patch, and say in words where it lies."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from math import hypot

import numpy as np

from ...data_gen.style import NODE_REACH
from ...probing.stats.verdict import DECODABLE
from ..text import percent
from .examples import Example, Place
from .jobs import JobResults
from .maps import PatchMaps

MAX_MARKS = 8
NO_NODE = "at no node"


@dataclass(frozen=True)
class BestPatch:
    """The finding of one map: the (row, col) cells to mark, and what to say about them."""

    cells: list[tuple[int, int]]
    where: str
    """A few words, such as "at node A". Empty if the best patch is known but the nodes are not."""
    headline: str
    detail: str
    doubtful: bool
    """Whether it may be noise: the best of many guessing probes nearly always beats chance."""


def best_patch(
    maps: PatchMaps, subset: int, layer: int, scene: Example | None, *, chance: float, clear: bool
) -> BestPatch:
    """Describe one layout's map at one layer. `clear` says whether the layer is in `clear_layers`."""
    at = maps.subsets.index(subset), maps.layers.index(layer)
    grid = maps.accuracy[at]
    if np.isnan(grid).all():
        return BestPatch([], "no scores", "No scores", "", doubtful=False)
    best = np.nanmax(grid)
    # The margin keeps a float32 score that equals chance from beating it.
    above = int((grid > chance + 1e-6).sum())
    if not above:
        detail = f"The highest accuracy is {percent(best)}; chance is {percent(chance)}."
        return BestPatch([], "none above chance", "No patch beats chance", detail, doubtful=False)

    cells = [(row, col) for row, col in np.argwhere(grid == best).tolist()]
    places = scene.places if scene else ()
    wheres = Counter(_where(cell, grid.shape, places) for cell in cells)
    where = next(iter(wheres))
    spread = f"Patches above chance: {above:,} of {grid.size:,}."
    if len(cells) == 1:
        headline = f"Best patch {where}".strip() + f": {percent(best)}"
        row, col = cells[0]
        absent, ruled_out = maps.absent_rate[at][row, col], maps.label_accuracy[at][row, col]
        says = f"; says ⊥ {percent(absent)} of the time, and scores {percent(ruled_out)} with ⊥ ruled out"
        detail = f"Row {row}, column {col}{says if absent else ''}. {spread}"
        return BestPatch(cells, where, headline, detail, doubtful=not clear)

    headline = f"{len(cells):,} patches tie at {percent(best)}"
    if len(wheres) == 1 and where not in ("", NO_NODE):
        return BestPatch(cells, where, f"{headline}, all {where}", spread, doubtful=not clear)
    split = ", ".join(f"{count:,} {name}" for name, count in wheres.most_common())
    detail = f"No single best patch{f': {split}' if places else ''}. {spread}"
    return BestPatch(cells if len(cells) <= MAX_MARKS else [], "tied", headline, detail, doubtful=not clear)


def clear_layers(job: JobResults, component: str) -> set[int]:
    """The layers that this job alone shows to be decodable."""
    layers = job.layers(component)
    return set(layers.loc[layers["verdict"].isin([DECODABLE]), "layer"])


def tally(findings: list[BestPatch]) -> str:
    """Sum up one layer over the test layouts, as in "at node A in 4 of 5, tied in 1 of 5"."""
    counts = Counter(finding.where for finding in findings if finding.where)
    return ", ".join(f"{where} in {count} of {len(findings)}" for where, count in counts.most_common())


def nodes_at(cell: tuple[int, int], shape: tuple[int, ...], places: tuple[Place, ...]) -> list[Place]:
    """The nodes that a (row, col) cell of a grid may hold ink of. A coarse patch can touch two."""
    (row, col), (rows, cols) = cell, shape

    def gap(place: Place) -> float:
        across = max(col / cols - place.x, 0, place.x - (col + 1) / cols)
        down = max(row / rows - place.y, 0, place.y - (row + 1) / rows)
        return hypot(across, down)

    return [place for place in places if gap(place) <= NODE_REACH]


@lru_cache(1 << 15)  # thousands of patches may tie, at layer after layer
def _where(cell: tuple[int, int], shape: tuple[int, ...], places: tuple[Place, ...]) -> str:
    if not places:
        return ""
    names = {f"node {p.name}" if p.name else "a node whose letter varies" for p in nodes_at(cell, shape, places)}
    return f"at {' and '.join(sorted(names))}" if names else NO_NODE
