"""Writing files so that a reader sees all of one or none of it."""

import os
from pathlib import Path

import pandas as pd
from filelock import FileLock

from ..errors import UsageError


def parquet_bytes(table: pd.DataFrame) -> bytes:
    return table.to_parquet(index=False, compression="zstd")


class ResultsFolder:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser().absolute()

    def lock(self, name: str) -> FileLock:
        """Held by one process at a time, and freed if that process dies."""
        return FileLock(self.root / "locks" / f"{name}.lock")

    @property
    def scratch(self) -> Path:
        folder = self.root / "scratch"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def write(self, path: Path, content: bytes) -> None:
        # Writers take turns with one draft file, so a killed writer leaves nothing that piles up.
        try:
            with self.lock("write"):
                draft = self.scratch / "draft"
                try:
                    with draft.open("wb") as stream:
                        stream.write(content)
                        stream.flush()
                        os.fsync(stream.fileno())
                    path.parent.mkdir(parents=True, exist_ok=True)
                    draft.replace(path)
                finally:
                    draft.unlink(missing_ok=True)
        except OSError as error:
            raise UsageError(
                f"cannot write {path}: {error.strerror}. What was finished is kept: "
                "make room or fix access, then run the same command again"
            ) from error

    def tidy(self) -> None:
        """Clear what a killed job left, and fail early if the folder cannot be written."""
        try:
            with self.lock("write"):
                (self.scratch / "draft").unlink(missing_ok=True)
        except OSError as error:
            raise UsageError(f"cannot write to results_dir={self.root}: {error.strerror}") from error
