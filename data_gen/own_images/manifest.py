"""A user's own images, as a manifest lists them or a folder holds them."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import UsageError
from ..dataset import Dataset
from .cells import Listing, read_table
from .checks import check_class_sizes, check_labels, check_leaks, describe_copies
from .folders import METADATA_FILES, read_folder, split_by_folders
from .problems import Problems, name_rows
from .rows import Entry, read_entries
from .sample import PictureSample
from .split import draw_split, leaking_into_test, link_related, numbered

_ROWS_NOTED = 5


@dataclass(frozen=True, kw_only=True)
class OwnImages:
    """A manifest that was checked and split. Equal digests mean the same images, labels and boxes in the same order.

    Attributes:
        labels: The classes in alphabetical order, with numbers by value.
        has_boxes: Whether the images have target boxes. Either all do or none.
        digest: A hash of every image's pixels, label, side of the split, group, copies and box.
        notes: What the user should be told: images that were left out, and choices that were made for them.
    """

    labels: tuple[str, ...]
    has_boxes: bool
    digest: str
    notes: tuple[str, ...]
    entries: tuple[Entry, ...] = field(repr=False)

    def dataset(self, split: str, size: int) -> Dataset:
        """The "train" or "test" images as `PictureSample`s, `size` pixels square, in the order of their digests."""
        return Dataset(
            PictureSample(
                label=entry.label,
                path=entry.path,
                row=entry.row.number,
                size=size,
                file=entry.file,
                pixel_box=entry.box,
                unit=entry.unit,
                picture=entry.picture,
            )
            for entry in self._side(split)
            if entry.file
        )

    @property
    def train_units(self) -> NDArray[np.int64]:
        """As `test_units`, for each training image."""
        return self._units("train")

    @property
    def test_units(self) -> NDArray[np.int64]:
        """A number from 0 for each test image. Images that are not independent (a group, or copies) share one."""
        return self._units("test")

    def _units(self, split: str) -> NDArray[np.int64]:
        return np.array(numbered(entry.unit for entry in self._side(split)), dtype=np.int64)

    def _side(self, split: str) -> list[Entry]:
        if split not in ("train", "test"):
            raise UsageError(f"split must be 'train' or 'test', got {split!r}")
        return [entry for entry in self.entries if entry.split == split]


def read_manifest(path: str | Path, *, seed: int, test_share: float) -> OwnImages:
    """Read a manifest or a folder, and decode all its images. `seed` and `test_share` split it if it is not.

    Raises:
        UsageError: With every problem and its row numbers, one to a line.
    """
    if not 0 < test_share < 1:
        raise UsageError(f"test_share must be above 0 and below 1, got {test_share}")
    manifest = Path(path).expanduser()
    problems = Problems(manifest)
    notes: list[str] = []
    listings = _read_listings(manifest, problems, notes)
    # From here on, nothing depends on the order of the rows.
    entries = link_related(sorted(read_entries(listings, problems, notes), key=_content))
    split_given = any("split" in cells for listing in listings for cells in listing.rows.values())
    check_labels(entries, problems)
    if split_given:
        check_leaks(entries, problems)
    else:
        entries = draw_split(entries, seed=seed, test_share=test_share)
    check_class_sizes(entries, problems, split_given=split_given)
    if not problems:
        entries = _without_leaks(entries, problems, notes)
    if problems:
        raise problems.error()
    links = numbered(entry.picture for entry in entries), numbered(entry.unit for entry in entries)
    return OwnImages(
        labels=tuple(sorted({entry.label for entry in entries}, key=_natural_order)),
        has_boxes=entries[0].box is not None,
        digest=hashlib.sha256(json.dumps([list(map(_content, entries)), links]).encode()).hexdigest(),
        notes=(*notes, *describe_copies(entries)),
        entries=tuple(entries),
    )


def _read_listings(manifest: Path, problems: Problems, notes: list[str]) -> list[Listing]:
    if manifest.is_dir():
        return read_folder(manifest.absolute(), problems, notes)
    listings = [read_table(manifest, problems)]
    return split_by_folders(listings, notes) if manifest.name.lower() in METADATA_FILES else listings


def _without_leaks(entries: Sequence[Entry], problems: Problems, notes: list[str]) -> list[Entry]:
    """The entries, less the training images that are linked to a test image.

    That keeps the test set the user's own, and an image wrongly taken for a copy costs no more than some training.
    """
    if not (leaking := {entry.row for entry in leaking_into_test(entries)}):
        return list(entries)
    cause = "training images are left out because they are copies of test images, or share a group with a copy"
    named = name_rows(sorted(leaking)[:_ROWS_NOTED]) + ", …" * (len(leaking) > _ROWS_NOTED)
    notes.append(f"{cause}: {len(leaking):,} ({named})")
    kept = [entry for entry in entries if entry.row not in leaking]
    check_class_sizes(kept, problems, split_given=True)
    if problems:
        problems.add([], notes[-1])
    return kept


def _content(entry: Entry) -> tuple[str, str, str, str, tuple[float, ...]]:
    return entry.file.digest if entry.file else "", entry.label, entry.split, entry.group, entry.box or ()


def _natural_order(label: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", label.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], label
