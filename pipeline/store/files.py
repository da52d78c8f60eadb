"""Writing files so that a reader sees all of one or none of it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from socket import gethostname
from tempfile import TemporaryFile
from time import time
from uuid import uuid4

import psutil
from filelock import FileLock

from ...errors import UsageError

ABANDONED_AFTER_SECONDS = 600  # for drafts of other machines, whose processes cannot be seen


class ResultsFolder:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser().absolute()

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Held by one process at a time, and freed if that process dies.

        A lock only saves doing the same work twice, so where the disk has none the work goes on without it.
        """
        with ExitStack() as held:
            with suppress(OSError, NotImplementedError):
                held.enter_context(FileLock(self.root / "locks" / f"{name}.lock"))
            yield

    @property
    def scratch(self) -> Path:
        folder = self.root / "scratch"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def write(self, path: Path, content: bytes) -> None:
        # Each write has its own draft and takes no lock: on many cluster disks a lock binds only one node.
        try:
            draft = self.scratch / f"{gethostname()}+{os.getpid()}+{uuid4().hex}"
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
        """Clear the drafts of killed jobs, and fail early if the folder cannot be written."""
        try:
            TemporaryFile(dir=self.scratch).close()
        except OSError as error:
            raise UsageError(f"cannot write to results_dir={self.root}: {error.strerror}") from error
        for draft in self.scratch.glob("*+*+*"):
            host, process, _ = draft.name.rsplit("+", 2)
            with suppress(OSError):  # its writer or another job may get there first
                writer_died = host == gethostname() and not psutil.pid_exists(int(process))
                if writer_died or time() - draft.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                    draft.unlink()
