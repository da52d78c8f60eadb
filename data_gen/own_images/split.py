"""A seeded, stratified split that keeps related images together."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from networkx.utils import UnionFind

from ..seeding import generator
from .copies import find_pictures
from .rows import Entry

MIN_PER_SIDE = 2
"""The fewest training images, and the fewest test images, that a class may have."""

_ATTEMPTS = 20
_PASSES = 10
_CLOSE_ENOUGH = 0.05  # of a class. A split that misses the share by more is tried again


def link_related(entries: Sequence[Entry]) -> list[Entry]:
    """The entries with their `picture` and `unit`. Units are numbered from 0 in order of appearance."""
    names = find_pictures(entry.file for entry in entries if entry.file)
    pictures = [names[entry.file.digest] if entry.file else str(entry.row) for entry in entries]
    related: UnionFind[Hashable] = UnionFind()
    for entry, picture in zip(entries, pictures, strict=True):
        if entry.group:
            related.union(picture, ("group", entry.group))
    units = numbered(related[picture] for picture in pictures)
    return [replace(x, picture=picture, unit=unit) for x, picture, unit in zip(entries, pictures, units, strict=True)]


def numbered(keys: Iterable[Hashable]) -> list[int]:
    """A number for each key, from 0 in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def draw_split(entries: Sequence[Entry], *, seed: int, test_share: float) -> list[Entry]:
    """The linked entries, each on the side that its unit is drawn for."""
    labels, units = [entry.label for entry in entries], [entry.unit for entry in entries]
    tested = choose_test_units(labels, units, seed=seed, test_share=test_share)
    return [replace(entry, split="test" if entry.unit in tested else "train") for entry in entries]


def leaking_into_test(entries: Sequence[Entry]) -> list[Entry]:
    """The training entries of a given split that are linked to a test image."""
    tested = {entry.unit for entry in entries if entry.split == "test"}
    return [entry for entry in entries if entry.split == "train" and entry.unit in tested]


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
    share = min(test_share, 1 - test_share)  # the smaller side is filled, and what does not fit goes to the larger
    attempts = []
    for attempt in range(_ATTEMPTS):
        order = generator("manifest split", seed, attempt).permutation(numbers).tolist()
        chosen, taken = _search({unit: members[unit] for unit in order}, sizes, share)
        results = [(taken[label], size) for label, size in sizes.items() if label not in hopeless]
        short = sum(_shortfall(count, size) > 0 for count, size in results)
        miss = sum(max(0, abs(count - share * size) - MIN_PER_SIDE - _CLOSE_ENOUGH * size) for count, size in results)
        attempts.append(((short, miss), chosen))
        if not short and not miss:
            break
    best = min(attempts, key=lambda found: found[0])[1]
    return best if test_share <= 0.5 else members.keys() - best


def _search(members: Mapping[int, Counter[str]], sizes: Counter[str], share: float) -> tuple[set[int], Counter[str]]:
    """Units that hold about `share` of every class, and their images by class."""
    chosen: set[int] = set()
    taken: Counter[str] = Counter()
    # First take only what fits: a huge unit that got in early could never be traded for many small ones.
    for unit, counts in members.items():
        if all(taken[label] + count <= share * sizes[label] for label, count in counts.items()):
            chosen.add(unit)
            taken.update(counts)
    # Then move each unit in turn to the other side if that helps.
    for _ in range(_PASSES):
        moved = False
        for unit, counts in members.items():
            sign = -1 if unit in chosen else 1
            shortfall, distance = 0, 0.0
            for label, count in counts.items():
                size, before, after = sizes[label], taken[label], taken[label] + sign * count
                shortfall += _shortfall(after, size) - _shortfall(before, size)
                distance += ((after - share * size) ** 2 - (before - share * size) ** 2) / size
            if (shortfall, distance) < (0, -1e-9):
                chosen ^= {unit}
                taken.update({label: sign * count for label, count in counts.items()})
                moved = True
        if not moved:
            break
    return chosen, taken


def _shortfall(taken: int, size: int) -> int:
    return max(0, MIN_PER_SIDE - taken) + max(0, MIN_PER_SIDE - (size - taken))
