"""A digest of the files that make a model."""

import hashlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import huggingface_hub as hub

from .files import CheckpointError, file_names, setting_files, weight_files


def folder_digest(folder: Path, *, is_adapter: bool) -> str:
    names = sorted(setting_files(folder, file_names(folder)) + weight_files(folder, is_adapter=is_adapter))
    try:
        listing = [(name, _file_digest((folder / name).resolve(), _stamp(folder / name))) for name in names]
    except OSError as error:
        raise CheckpointError(f"cannot read the checkpoint {folder}: {error}") from None
    return hashlib.sha256(repr(listing).encode()).hexdigest()[:40]


def _stamp(file: Path) -> str:
    # The change time moves whenever the contents do, even if a copy keeps the modification time.
    stat = file.stat()
    return f"{stat.st_ino}-{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ctime_ns}"


@lru_cache(maxsize=1024)
def _file_digest(file: Path, stamp: str) -> str:
    """Hashing gigabytes takes a while, so the digests of large files are remembered between runs."""
    memo_name = hashlib.sha256(f"{file}-{stamp}".encode()).hexdigest()
    memo = Path(hub.constants.HF_ASSETS_CACHE, "diagram-probe", memo_name)
    with suppress(OSError):
        if len(remembered := memo.read_text()) == len(memo_name):
            return remembered
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if file.stat().st_size > 100e6:
        with suppress(OSError):
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(digest)
    return digest
