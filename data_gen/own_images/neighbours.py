"""Finding the close pairs among many vectors, without comparing each with every other."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..seeding import generator

Vectors = NDArray[np.uint8]
Indexes = NDArray[np.intp]

_BUCKET = 256  # vectors that are all compared with each other
_DIVISIONS = 6  # a close pair that one division into buckets parts is very likely together in another
_NEAREST = 32  # pairs kept for each vector in a bucket


def close_pairs(vectors: Vectors, max_gaps: NDArray[np.float64]) -> list[tuple[int, int]]:
    """Pairs of rows, the closest first, whose largest difference is within the `max_gaps` of one of them."""
    found = []
    for division in range(_DIVISIONS if len(vectors) > _BUCKET else 1):
        for bucket in _buckets(vectors, np.arange(len(vectors)), generator("close pairs", division)):
            first, second, gaps = _pairs_within(vectors[bucket], max_gaps[bucket])
            found.append(np.stack([gaps, bucket[first], bucket[second]], axis=1))
    return [(first, second) for first, second in np.unique(np.concatenate(found), axis=0)[:, 1:].tolist()]


def _buckets(vectors: Vectors, members: Indexes, rng: np.random.Generator) -> Iterator[Indexes]:
    """Halve `members` along the line through two of them, again and again."""
    if len(members) <= _BUCKET:
        yield np.sort(members)
        return
    start, end = vectors[rng.choice(members, 2, replace=False)].astype(np.int32)
    along = np.einsum("ij,j->i", vectors[members], end - start)
    for half in np.array_split(members[np.argsort(along, kind="stable")], 2):
        yield from _buckets(vectors, half, rng)


def _pairs_within(vectors: Vectors, max_gaps: NDArray[np.float64]) -> tuple[Indexes, Indexes, Indexes]:
    """The two rows and the largest difference of each close pair. Euclidean distance, which is quick, shortlists."""
    points = vectors.astype(np.float64)  # whole numbers stay exact, so every machine finds the same pairs
    products = points @ points.T
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    shortlisted = np.zeros(squares.shape, dtype=bool)
    np.put_along_axis(shortlisted, np.argsort(squares, axis=1, kind="stable")[:, : _NEAREST + 1], True, axis=1)
    first, second = np.nonzero(np.triu(shortlisted | shortlisted.T, k=1))
    one, other = vectors[first], vectors[second]
    gaps = (np.maximum(one, other) - np.minimum(one, other)).max(axis=1).astype(np.intp)
    close = gaps <= np.maximum(max_gaps[first], max_gaps[second])
    return first[close], second[close], gaps[close]
