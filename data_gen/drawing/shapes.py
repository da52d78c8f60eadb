"""The geometry of node outlines. Points are complex numbers x + iy, relative to the node's centre."""

import cmath
import math
from functools import cache

from ..style import NODE_RADIUS, OUTLINE_WIDTH, SHAPES


@cache
def corners(shape: str) -> tuple[complex, ...]:
    """The corners of a polygon that stands on a side and has the circle's area; none for the circle."""
    count = SHAPES[shape]
    if not count:
        return ()
    step = 2 * math.pi / count
    radius = NODE_RADIUS * math.sqrt(step / math.sin(step))
    return tuple(cmath.rect(radius, math.pi / 2 + (k + 0.5) * step) for k in range(count))


def outline_distance(shape: str, direction: complex) -> float:
    """How far the outer edge of the outline lies from the centre along the unit vector `direction`."""
    points = corners(shape)
    if not points:
        return NODE_RADIUS + OUTLINE_WIDTH / 2
    midpoints = [(point + points[k - 1]) / 2 for k, point in enumerate(points)]
    apothem = abs(midpoints[0])
    # The ray leaves through the side that it faces most squarely.
    cosine = max((midpoint * direction.conjugate()).real for midpoint in midpoints) / apothem
    return (apothem + OUTLINE_WIDTH / 2) / cosine
