"""Checking users' image files, and reading them again later."""

import hashlib
import os
import stat
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any

from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile, get_sampling

from ...errors import UsageError
from ..bit_depth import decode
from ..images import TOO_NARROW, is_too_narrow, upright_rgb
from .likeness import contrast, thumbnail

MAX_PIXELS = 64_000_000
"""The largest image that is accepted. An A4 page scanned at 600 dpi has 35 million pixels."""

_THREADS = 4
_QUEUED = 256  # files handed to the threads at once
_LARGE_PIXELS = 8_000_000  # larger images are decoded one at a time, which bounds the memory
_LARGE_IMAGE = Lock()
_INPUT_SIZE = 512
_FADED = 0.125  # of an image's contrast

_TOO_LARGE = f"is above the limit of {MAX_PIXELS:,} pixels"
_FADES = "has only marks so thin that they vanish at a model's input size: crop it, or draw thicker lines"
_NOT_PIXELS = "is a drawing or a document, not pixels: export it as PNG"
_DRAWING_SUFFIXES = {".svg", ".svgz", ".pdf", ".eps", ".ps", ".emf", ".wmf", ".drawio", ".dot", ".gv"}


class BadPicture(UsageError):
    """A file that cannot be used. `fault` reads on from the file's name, and is the same for all files like it."""

    def __init__(self, fault: str, detail: str = "") -> None:
        super().__init__(f"{fault} ({detail})" if detail else fault)
        self.fault = fault


@dataclass(frozen=True, kw_only=True, slots=True)
class PictureFile:
    """An image file that was decoded whole. Of its pixels, it holds only a thumbnail.

    Attributes:
        size: Width and height when upright.
        digest: Of the upright RGB pixels, so the file's name, format and metadata do not matter.
        stamp: The file's length and times when it was checked.
        thumbnail: What its copies are looked up by.
    """

    location: Path
    size: tuple[int, int]
    digest: str
    stamp: tuple[int, int, int]
    thumbnail: bytes = field(repr=False)

    def read(self) -> Image.Image:
        """The upright RGB pixels. Raises `UsageError` if they are no longer the ones that were checked."""
        changed = f"{self.location} has changed since the manifest was checked"
        try:
            with _decoded(self.location) as image:
                if _stamp(self.location) == self.stamp or _digest(image) == self.digest:
                    return image
        except BadPicture as error:
            raise UsageError(f"{changed}: it {error}") from error
        raise UsageError(f"{changed}: run the command again")

    def jpeg_options(self) -> dict[str, Any] | None:
        """What saves another image as this one was saved, if it is a colour JPEG."""
        with _explained(self.location), Image.open(self.location) as image:
            if isinstance(image, JpegImageFile) and image.mode == "RGB":
                return {"qtables": image.quantization, "subsampling": get_sampling(image)}
        return None


def check_files(locations: Iterable[Path]) -> dict[Path, PictureFile | BadPicture]:
    """Decode each distinct file once, and say what it holds or what is wrong with it."""
    distinct = list(dict.fromkeys(locations))
    checked: dict[Path, PictureFile | BadPicture] = {}
    with warnings.catch_warnings(), ThreadPoolExecutor(_THREADS) as pool:
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # our own limit is lower
        for start in range(0, len(distinct), _QUEUED):
            batch = distinct[start : start + _QUEUED]
            checked.update(zip(batch, pool.map(_check, batch), strict=True))
    return checked


def _check(location: Path) -> PictureFile | BadPicture:
    try:
        stamp = _stamp(location)  # taken first, so that a write during the decoding shows later
        with _decoded(location) as image:
            if _fades(image):
                raise BadPicture(_FADES, f"{image.width} × {image.height}")
            return PictureFile(
                location=location, size=image.size, digest=_digest(image), stamp=stamp, thumbnail=thumbnail(image)
            )
    except BadPicture as error:
        # A traceback would keep the half-decoded pixels alive.
        error.__cause__ = error.__context__ = None
        return error.with_traceback(None)


def _fades(image: Image.Image) -> bool:
    """Whether shrinking the image to a usual input size leaves a nearly blank page."""
    if max(image.size) < _INPUT_SIZE / _FADED / 2:  # a line of one pixel survives
        return False
    shrunk = ImageOps.contain(image, (_INPUT_SIZE, _INPUT_SIZE), Image.Resampling.LANCZOS)
    return contrast(shrunk) < _FADED * contrast(image)


def _status(location: Path) -> os.stat_result:
    with _explained(location):
        return location.stat()


def _stamp(location: Path) -> tuple[int, int, int]:
    status = _status(location)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(image: Image.Image) -> str:
    digest = hashlib.sha256(str(image.size).encode())
    digest.update(image.tobytes())
    return digest.hexdigest()


@contextmanager
def _decoded(location: Path) -> Iterator[Image.Image]:
    if not stat.S_ISREG(_status(location).st_mode):
        raise BadPicture("is not a file")
    # Given a path, Pillow maps raw formats into memory, which scrambles a TIFF that is stored on its side.
    with _explained(location), location.open("rb") as file:
        with Image.open(file) as header:
            pixels = header.width * header.height
            if header.format in ("EPS", "WMF"):  # Pillow knows these, but leaves the drawing to other programs
                raise BadPicture(_NOT_PIXELS)
            if pixels > MAX_PIXELS:
                raise BadPicture(_TOO_LARGE, f"{header.width} × {header.height}")
            if is_too_narrow(header.size):
                raise BadPicture(TOO_NARROW, f"{header.width} × {header.height}")
            header.verify()  # decoding skips a PNG's checksums
        with _LARGE_IMAGE if pixels > _LARGE_PIXELS else nullcontext(), decode(file) as image:
            yield upright_rgb(image)


@contextmanager
def _explained(location: Path) -> Iterator[None]:
    try:
        yield
    except (BadPicture, MemoryError):
        raise
    except UsageError as error:
        raise BadPicture(str(error)) from error
    except (FileNotFoundError, NotADirectoryError) as error:
        raise BadPicture("is missing", f"no file {location}") from error
    except PermissionError as error:
        raise BadPicture("may not be read", str(error.strerror)) from error
    except Image.DecompressionBombError as error:
        raise BadPicture(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        if location.suffix.lower() in _DRAWING_SUFFIXES:
            raise BadPicture(_NOT_PIXELS) from error
        raise BadPicture("is broken, or in a format that cannot be read: save it as PNG or JPEG") from error
    except Exception as error:  # Pillow's decoders raise many kinds
        raise BadPicture("is broken or truncated", str(error)) from error
