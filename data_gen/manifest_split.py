"""A seeded, stratified split that keeps related images together."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

from .manifest_rows import Entry
from .seeding import generator

MIN_PER_SIDE = 2
"""The fewest training images, and the fewest test images, that a class may have."""

_ATTEMPTS = 20
_PASSES = 10


def related_units(entries: Sequence[Entry]) -> list[int]:
    """A number for each entry, from 0 in order of appearance. Any chain of groups and identical images shares one."""
    from networkx.utils import UnionFind  # data_gen loads no heavy library on import

    related: UnionFind[Hashable] = UnionFind()
    pictures = [entry.file.digest if entry.file else entry.row for entry in entries]
    for entry, picture in zip(entries, pictures, strict=True):
        if entry.group:
            related.union(picture, ("group", entry.group))
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(related[picture], len(numbers)) for picture in pictures]


def choose_test_units(labels: Sequence[str], units: Sequence[int], *, seed: int, test_share: float) -> set[int]:
    """The units to test on: about `test_share` of every class, and `MIN_PER_SIDE` on each side where that is found.

    Units may mix classes, which makes the best split NP-hard. So this is a local search with a fixed number of passes.
    """
    members: dict[int, Counter[str]] = defaultdict(Counter)
    for label, unit in zip(labels, units, strict=True):
        members[unit][label] += 1
    sizes, numbers = Counter(labels), sorted(members)
    hopeless = {label for label, size in sizes.items() if size < 2 * MIN_PER_SIDE}
    hopeless |= {label for unit in members.values() for label in unit if sizes[label] - unit[label] < MIN_PER_SIDE}
    attempts = []
    for attempt in range(_ATTEMPTS):
        order = generator("manifest split", seed, attempt).permutation(numbers).tolist()
        chosen, tested = _search({unit: members[unit] for unit in order}, sizes, test_share)
        short = sum(_shortfall(tested[label], sizes[label]) > 0 for label in sizes.keys() - hopeless)
        attempts.append((short, chosen))
        if not short:
            break
    return min(attempts, key=lambda found: found[0])[1]


def _search(members: Mapping[int, Counter[str]], sizes: Counter[str], share: float) -> tuple[set[int], Counter[str]]:
    """Move each unit in turn to the other side if that helps. Returns the test units, and their images by class."""
    chosen: set[int] = set()
    tested: Counter[str] = Counter()
    for _ in range(_PASSES):
        moved = False
        for unit, counts in members.items():
            sign = -1 if unit in chosen else 1
            shortfall, distance = 0, 0.0
            for label, count in counts.items():
                size, before, after = sizes[label], tested[label], tested[label] + sign * count
                shortfall += _shortfall(after, size) - _shortfall(before, size)
                distance += ((after - share * size) ** 2 - (before - share * size) ** 2) / size
            if (shortfall, distance) < (0, -1e-9):
                chosen ^= {unit}
                tested.update({label: sign * count for label, count in counts.items()})
                moved = True
        if not moved:
            break
    return chosen, tested


def _shortfall(tested: int, size: int) -> int:
    return max(0, MIN_PER_SIDE - tested) + max(0, MIN_PER_SIDE - (size - tested))
