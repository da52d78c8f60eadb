"""What each row of a manifest says, checked on its own."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import UsageError
from .cells import BOX_COLUMNS, Cells, Listing
from .files import BadPicture, PictureFile, check_files
from .problems import Problems, Row
from .sample import Box

ABSENT_LABEL = "⊥"
"""The label that an exported dataset gives a diagram with no answer."""

# Probes hold out their own validation images from the training set, so a manifest's join it.
SPLITS = dict.fromkeys(("train", "training", "val", "valid", "validation", "dev"), "train")
SPLITS |= dict.fromkeys(("test", "testing"), "test")

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    """One row. What is absent or at fault is empty or None, so that the other checks can go on.

    Attributes:
        picture: A name that it shares with its copies, once they are found.
        unit: A number that it shares with all that a chain of groups and copies links it to, likewise.
    """

    row: Row
    path: str
    label: str
    group: str
    split: str
    file: PictureFile | None
    box: Box | None
    picture: str = ""
    unit: int = 0


def read_entries(listings: Sequence[Listing], problems: Problems, notes: list[str]) -> list[Entry]:
    """Check every row and its image. Rows with no answer are left out, which is added to `notes`."""
    rows = [(Row(each.name, number), cells, each) for each in listings for number, cells in each.rows.items()]
    if absent := sum(cells.get("label") == ABSENT_LABEL for _, cells, _ in rows):
        notes.append(f"images labelled {ABSENT_LABEL} (no answer) are left out: {absent:,} of {len(rows):,}")
        rows = [(row, cells, listing) for row, cells, listing in rows if cells.get("label") != ABSENT_LABEL]
    locations = {row: locate(cells["image"], listing.folder) for row, cells, listing in rows if "image" in cells}
    files = check_files(locations.values())
    has_split = any("split" in cells for _, cells, _ in rows)
    has_boxes = any(name in cells for _, cells, _ in rows for name in BOX_COLUMNS)
    entries = []
    for row, cells, listing in rows:
        path, label = cells.get("image", ""), _name(cells.get("label", ""))
        file = files[locations[row]] if path else None
        if not path:
            problems.add([row], "the image's path is empty")
        if isinstance(file, BadPicture):
            named = "the image" if path == row.file else f"the image '{path}'"
            problems.add([row], f"{named} {file}", kind=f"the image {file.fault}")
            file = None
        if not label:
            problems.add([row], "the label is empty")
        split = SPLITS.get(cells.get("split", "").casefold(), "")
        if has_split and not split:
            kind = "split must be train, val or test on every row, or on none"
            problems.add([row], f"{kind}, got {cells.get('split', '')!r}", kind=kind)
        box = None
        try:
            box = _box(cells, file, listing.decimal_mark) if has_boxes else None
        except UsageError as error:
            problems.add([row], str(error), kind="the box is missing or wrong")
        group = _name(cells.get("group", "")).casefold()  # "Page1" and "page1" on two sides would leak unseen
        entries.append(Entry(row=row, path=path, label=label, group=group, split=split, file=file, box=box))
    return entries


def locate(path: str, folder: Path) -> Path:
    """The file that `path` means in a listing that lies in `folder`."""
    # Path.expanduser would raise for a file named "~draft.png".
    return folder / os.path.expanduser(path.replace("\\", "/"))  # noqa: PTH111


def _name(text: str) -> str:
    """One spelling for texts that look the same."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _box(cells: Cells, file: PictureFile | None, decimal_mark: str) -> Box | None:
    if empty := [name for name in BOX_COLUMNS if name not in cells]:
        raise UsageError(f"the box lacks {', '.join(empty)}: give a whole box on every row, or on none")
    width, height = file.size if file else (0, 0)
    x0, y0, x1, y1 = (
        _coordinate(name, cells[name], decimal_mark, side)
        for name, side in zip(BOX_COLUMNS, (width, height) * 2, strict=True)
    )
    shown = f"the box ({', '.join(f'{name}={cells[name]}' for name in BOX_COLUMNS)})"
    if x0 >= x1 or y0 >= y1:
        raise UsageError(f"{shown} needs x0 < x1 and y0 < y1: give two corners, not a width and a height")
    if file is None:
        return None
    if max(x1, y1) <= 1 < min(width, height):
        raise UsageError(f"{shown} looks like fractions of the image: give pixels")
    # Annotation tools overshoot the border by a part of a pixel.
    if not (-1 < x0 < width and -1 < y0 < height and 0 < x1 < width + 1 and 0 < y1 < height + 1):
        raise UsageError(f"{shown} reaches outside the image, which is {width} × {height} pixels when upright")
    return max(0.0, x0), max(0.0, y0), min(float(width), x1), min(float(height), y1)


def _coordinate(name: str, text: str, decimal_mark: str, side: int) -> float:
    if not _NUMBER.fullmatch(text):
        raise UsageError(f"the box's {name} must be a number of pixels, got {text!r}")
    value = float(text.replace(",", "."))
    if _THOUSANDS.fullmatch(text) and decimal_mark not in text and (large := round(value * 1000)) <= side:
        small = re.sub("[.,]", decimal_mark, text)
        raise UsageError(f"the box's {name} of {text!r} is ambiguous: write {large} or {small}")
    return value
