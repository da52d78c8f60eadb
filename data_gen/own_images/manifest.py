"""A user's own images, as a manifest lists them."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import UsageError
from ..dataset import Dataset
from .cells import read_table
from .checks import check_class_sizes, check_labels, check_leaks
from .problems import Problems
from .rows import Entry, read_entries
from .sample import PictureSample
from .split import choose_test_units, related_units


@dataclass(frozen=True, kw_only=True)
class OwnImages:
    """A manifest that was checked and split. Equal digests mean the same images, labels and boxes in the same order.

    Attributes:
        labels: The classes in alphabetical order, with numbers by value.
        has_boxes: Whether the images have target boxes. Either all do or none.
        digest: A hash of every image's pixels, label, side of the split, group and box.
    """

    labels: tuple[str, ...]
    has_boxes: bool
    digest: str
    entries: tuple[Entry, ...] = field(repr=False)

    def dataset(self, split: str, size: int) -> Dataset:
        """The "train" or "test" images as `PictureSample`s, `size` pixels square, in the order of their digests."""
        return Dataset(
            PictureSample(
                label=entry.label, path=entry.path, row=entry.row, size=size, file=entry.file, pixel_box=entry.box
            )
            for entry in self._side(split)
            if entry.file
        )

    @property
    def test_units(self) -> NDArray[np.int64]:
        """A number from 0 for each test image. Images that are not independent (a group, or copies) share one."""
        return np.array(related_units(self._side("test")), dtype=np.int64)

    def _side(self, split: str) -> list[Entry]:
        if split not in ("train", "test"):
            raise UsageError(f"split must be 'train' or 'test', got {split!r}")
        return [entry for entry in self.entries if entry.split == split]


def read_manifest(path: str | Path, *, seed: int, test_share: float) -> OwnImages:
    """Read a CSV or JSON Lines manifest, and decode all its images. `seed` and `test_share` split it if it is not.

    Raises:
        UsageError: With every problem and its row numbers, one to a line.
    """
    if not 0 < test_share < 1:
        raise UsageError(f"test_share must be above 0 and below 1, got {test_share}")
    manifest = Path(path).expanduser()
    problems = Problems(manifest)
    table = read_table(manifest, problems)
    # From here on, nothing depends on the order of the rows.
    entries = sorted(read_entries(table, manifest.absolute().parent, problems), key=_content)
    split_given = any("split" in cells for cells in table.rows.values())
    check_labels(entries, problems)
    if split_given:
        check_leaks(entries, problems)
    else:
        entries = _split(entries, seed=seed, test_share=test_share)
    check_class_sizes(entries, problems, split_given=split_given)
    if problems:
        raise problems.error()
    return OwnImages(
        labels=tuple(sorted({entry.label for entry in entries}, key=_natural_order)),
        has_boxes=entries[0].box is not None,
        digest=hashlib.sha256(json.dumps([_content(entry) for entry in entries]).encode()).hexdigest(),
        entries=tuple(entries),
    )


def _content(entry: Entry) -> tuple[str, str, str, str, tuple[float, ...]]:
    return entry.file.digest if entry.file else "", entry.label, entry.split, entry.group, entry.box or ()


def _split(entries: Sequence[Entry], *, seed: int, test_share: float) -> list[Entry]:
    units = related_units(entries)
    tested = choose_test_units([entry.label for entry in entries], units, seed=seed, test_share=test_share)
    sides = ("test" if unit in tested else "train" for unit in units)
    return [replace(entry, split=side) for entry, side in zip(entries, sides, strict=True)]


def _natural_order(label: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", label.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], label
