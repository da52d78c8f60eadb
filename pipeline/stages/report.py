"""The report and the summary figure of every finished job in a results folder."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

from ...errors import UsageError
from ...reporting.results.frames import Frames
from ..stage import FolderOutput
from ..store.artefacts import Store
from ..store.records import record_paths


class WriteReport(FolderOutput):
    name, title = "report", "Report"

    def write(self, store: Store, read: Callable[[Iterable[Path]], Frames], *, force: bool) -> Path:
        page, figure = store.root / "report.html", store.root / "summary.png"
        if not record_paths(store.root):
            raise UsageError(f"{store.root} holds no finished job to report on")
        if (
            not force
            and figure.exists()
            and page.exists()
            and page.read_bytes().endswith(_stamp(record_paths(store.root)))
        ):
            return page
        from ...reporting.draw.saving import summary_png  # matplotlib is slow to import
        from ...reporting.outputs.page import Report

        store.tidy()
        with store.lock("report"):
            paths = record_paths(store.root)
            stamp, report = _stamp(paths), Report(read(paths))
            store.write(figure, summary_png(report.summary_figure()))
            store.write(page, report.page().encode() + stamp)
        return page


def _stamp(records: Iterable[Path]) -> bytes:
    """Ends the page, and says what it was made from."""
    return f"<!-- results {hashlib.sha256(b''.join(path.read_bytes() for path in records)).hexdigest()} -->\n".encode()
