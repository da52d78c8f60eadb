"""A folder of images as listings: a Hugging Face imagefolder with metadata files, or one folder for each class."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from os.path import normpath
from pathlib import Path, PurePosixPath

from PIL import Image

from ...errors import UsageError
from .cells import Listing, read_table
from .problems import Problems, name_some
from .rows import SPLITS, locate

METADATA_FILES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")

_CLUTTER = ("__macosx", "thumbs.db", "desktop.ini")
_FOLDER_SPLITS = SPLITS | dict.fromkeys(("eval", "evaluation"), "test")  # as Hugging Face reads them
_HOW = "put the images of each class in a folder named after it, or list them in a manifest or a metadata.csv"


def read_folder(root: Path, problems: Problems, notes: list[str]) -> list[Listing]:
    """The images below `root`, with their labels and any split. What is left out is added to `notes`."""
    files = sorted(PurePosixPath(file.relative_to(root).as_posix()) for file in _walk(root))
    readable = {suffix for suffix, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    images = [file for file in files if file.suffix.lower() in readable]
    if metadata := [file for file in files if file.name.lower() in METADATA_FILES]:
        listings = _read_metadata(root, metadata, problems)
        listed = {normpath(locate(cells.get("image", ""), x.folder)) for x in listings for cells in x.rows.values()}
        left_out = [image for image in images if normpath(root / image) not in listed]
        reason = "no metadata file lists them"
    else:
        listings = _read_classes(root, images)
        folders = {image.parent for image in images}
        left_out = [file for file in files if file.suffix.lower() not in readable and file.parent != PurePosixPath()]
        left_out.sort(key=lambda file: file.parent in folders)  # a whole class that is missing matters most
        reason = "they are not images that can be read"
    if left_out:
        notes.append(f"files are left out because {reason}: {name_some([str(file) for file in left_out])}")
    return split_by_folders(listings, notes)


def split_by_folders(listings: Sequence[Listing], notes: list[str]) -> list[Listing]:
    """Give each row the split that a folder in its path names, if no column does and there are both sides."""
    if any("split" in cells for listing in listings for cells in listing.rows.values()):
        return list(listings)
    sides = [{row: _side(listing, row) for row in listing.rows} for listing in listings]
    found = {side for rows in sides for side in rows.values() if side}
    if len(found) == 2:
        return [
            replace(listing, rows={row: cells | {"split": side[row]} for row, cells in listing.rows.items()})
            for listing, side in zip(listings, sides, strict=True)
        ]
    if found:
        missing = "test" if found == {"train"} else "train"
        notes.append(f"there is no {missing} folder, so the test images are chosen from all the images")
    return list(listings)


def _side(listing: Listing, row: int) -> str:
    cells = listing.rows[row]
    path = PurePosixPath(cells.get("image", "").replace("\\", "/"))
    if path.is_absolute():
        return ""
    folders = [*PurePosixPath(listing.name).parent.parts, *path.parent.parts] if row else list(path.parent.parts)
    if cells.get("label") in folders:  # a class may be called "valid"
        folders.reverse()
        folders.remove(cells["label"])
    return next(filter(None, map(_split_of, folders)), "")


def _split_of(folder: str) -> str:
    """The side that a name such as "Test" or "train_images" stands for, if it stands for just one."""
    sides = {_FOLDER_SPLITS[word] for word in re.split(r"[-._ \d]", folder.casefold()) if word in _FOLDER_SPLITS}
    return sides.pop() if len(sides) == 1 else ""


def _read_metadata(root: Path, files: Sequence[PurePosixPath], problems: Problems) -> list[Listing]:
    for folder, count in Counter(file.parent for file in files).items():
        if count > 1:
            raise UsageError(f"{root / folder} holds {count} metadata files: keep one, or give its path")
    return [read_table(root / file, problems, name=str(file)) for file in files]


def _read_classes(root: Path, images: Sequence[PurePosixPath]) -> list[Listing]:
    if not images:
        raise UsageError(f"the folder {root} holds no image files, such as PNG or JPEG")
    depth = Counter(len(image.parts) for image in images).most_common(1)[0][0]
    if odd := [str(image) for image in images if len(image.parts) != depth]:
        raise UsageError(f"in {root}, some images lie at another depth than the rest ({name_some(odd)}): {_HOW}")
    names = [sorted({image.parts[level] for image in images}) for level in range(depth - 1)]
    levels = [level for level, found in enumerate(names) if len(found) > 1 and not all(map(_split_of, found))]
    if not levels:
        raise UsageError(f"the folder {root} does not say which class an image is in: {_HOW}")
    if len(levels) > 1:
        outer, inner = (name_some(names[level]) for level in levels[:2])
        raise UsageError(f"in {root}, the classes could be the folders {outer}, or those inside ({inner}): {_HOW}")
    return [
        Listing(name=str(image), folder=root, rows={0: {"image": str(image), "label": image.parts[levels[0]]}})
        for image in images
    ]


def _walk(folder: Path, above: Sequence[Path] = ()) -> Iterator[Path]:
    """The files that are not hidden. Links are followed, unless they lead round in a circle."""
    if (real := folder.resolve()) in above:
        return
    try:
        children = list(os.scandir(folder))
    except OSError as error:
        raise UsageError(f"cannot read the folder {folder}: {error.strerror}") from error
    for child in children:
        if child.name.startswith(".") or child.name.lower() in _CLUTTER:
            continue
        if child.is_dir():
            yield from _walk(Path(child), [*above, real])
        else:
            yield Path(child)
