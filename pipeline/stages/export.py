"""The report's figures and tables as files for a paper."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from ...errors import UsageError
from ...reporting.results.frames import Frames
from ..stage import FolderOutput
from ..store.artefacts import Store
from ..store.records import record_paths


class Export(FolderOutput):
    name, title = "export", "Figures and tables"

    def write(self, store: Store, read: Callable[[Iterable[Path]], Frames], *, force: bool) -> Path:
        """What an earlier export wrote and this one does not is removed, or a paper would go on showing it."""
        from ...reporting.export import exported_files

        if not (paths := record_paths(store.root)):
            raise UsageError(f"{store.root} holds no finished job to export")
        folder, written = store.root / "export", []
        listing = folder / "written.json"
        earlier = set()
        with suppress(OSError, ValueError):
            earlier = set(json.loads(listing.read_bytes()))
        for name, content in exported_files(read(paths)):
            store.write(folder / name, content)
            written.append(name)
        for file in folder.glob("*/*"):
            if file.relative_to(folder).as_posix() in earlier - set(written):
                file.unlink()
        store.write(listing, json.dumps(written, indent=1).encode())
        return folder
