"""Random node positions in which every possible edge would be legible."""

import math
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ..errors import UsageError
from .stimulus import NODE_COUNTS
from .style import DASH, GAP, HEAD_LENGTH, LINE_WIDTH, NODE_REACH

Positions = NDArray[np.float64]  # (nodes, 2): x and y of each centre

MARGIN = NODE_REACH + 0.008  # from a centre to the image's border
MIN_DISTANCE = 2 * NODE_REACH + HEAD_LENGTH + 2 * DASH + GAP  # the shortest edge still shows two dashes
CLEARANCE = NODE_REACH + 1.5 * LINE_WIDTH  # from a centre to an edge that passes by
MIN_ANGLE = math.radians(20)
DECIMALS = 4  # short in JSON, and untouched by a platform's last-digit rounding

_CANDIDATES = 512
_ATTEMPTS = 10_000
_TRIALS, _TRIAL_ATTEMPTS = 5, 200  # passing these shows that _ATTEMPTS all but never run out
_BAND = 0.1  # six nodes nearly always stand this close to the margin, so no other points are tried for them
_PAIRS = {n: np.array(list(combinations(range(n), 2)), dtype=int).reshape(-1, 2).T for n in range(max(NODE_COUNTS))}


def require_room(nodes: int, *, first: tuple[float, float]) -> None:
    """Refuse a place for node 0 around which legible layouts are rare or impossible."""
    rng = np.random.default_rng(0)
    for _ in range(_TRIALS):
        random_positions(rng, nodes, first=first, attempts=_TRIAL_ATTEMPTS)


def random_positions(
    rng: np.random.Generator, nodes: int, *, first: tuple[float, float] | None = None, attempts: int = _ATTEMPTS
) -> Positions:
    """Draw one legible layout, with node 0 at `first` if that is given."""
    propose = _points if nodes < 6 else _outer_points
    for _ in range(attempts):
        layouts = propose(rng)[:, None] if first is None else np.array([[complex(*first)]])
        # Whole uniform draws almost never pass, so grow many layouts at once and prune after each node.
        while len(layouts) and layouts.shape[1] < nodes:
            layouts = _extend(layouts[np.arange(_CANDIDATES) % len(layouts)], propose(rng))
        if len(layouts):
            points = layouts[rng.integers(len(layouts))]
            # Nodes placed late fill the gaps; shuffling keeps that from setting any letter apart.
            rng.shuffle(points if first is None else points[1:])
            return np.stack([points.real, points.imag], axis=1)
    raise UsageError(f"found no legible layout of {nodes} nodes with the first target at {first or 'any place'}")


def _points(rng: np.random.Generator) -> NDArray[np.complex128]:
    return rng.uniform(MARGIN, 1 - MARGIN, 2 * _CANDIDATES).round(DECIMALS).view(np.complex128)


def _outer_points(rng: np.random.Generator) -> NDArray[np.complex128]:
    # Four rectangles, each a quarter turn from the last, tile the band.
    half = 0.5 - MARGIN
    points = rng.uniform(half - _BAND, half, _CANDIDATES) + 1j * rng.uniform(_BAND - half, half, _CANDIDATES)
    turned: NDArray[np.complex128] = 0.5 + 0.5j + points * 1j ** rng.integers(4, size=_CANDIDATES)
    return turned.round(DECIMALS)


def _extend(layouts: NDArray[np.complex128], points: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """Add one point to each layout, and return the layouts that stay legible."""
    apart = (np.abs(layouts - points[:, None]) >= MIN_DISTANCE).all(axis=1)
    layouts, points = layouts[apart], points[apart, None]

    # The other rules concern three nodes at a time. A triangle's lowest height stands on its longest
    # side, and its sharpest angle faces its shortest side.
    left, right = _PAIRS[layouts.shape[1]]
    u, v = layouts[:, left] - points, layouts[:, right] - points
    sides = np.abs([u, v, u - v])
    twice_area = np.abs((u * v.conj()).imag)
    clear = twice_area >= CLEARANCE * sides.max(axis=0)
    wide = twice_area * sides.min(axis=0) >= math.sin(MIN_ANGLE) * sides.prod(axis=0)
    return np.compress((clear & wide).all(axis=1), np.hstack([layouts, points]), axis=0)
