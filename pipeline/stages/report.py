"""The report and the summary figure of every finished job in a results folder."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

from ...errors import UsageError
from ...reporting.results.frames import Frames
from ..stage import FolderOutput
from ..store.artefacts import Store
from ..store.records import record_paths

STAMP = b"<!-- results "


class WriteReport(FolderOutput):
    name, title = "report", "Report"

    def write(self, store: Store, read: Callable[[Iterable[Path]], Frames], *, force: bool) -> Path:
        page, figure = store.root / "report.html", store.root / "summary.png"
        if not record_paths(store.root):
            raise UsageError(f"{store.root} holds no finished job to report on")
        if not force and figure.exists() and page.exists():
            body, mark, stamp = page.read_bytes().rpartition(STAMP)
            if mark + stamp == _stamp(_contents(record_paths(store.root)), body, figure.read_bytes()):
                return page
        from ...reporting.draw.saving import summary_png  # matplotlib is slow to import
        from ...reporting.outputs.page import Report

        store.tidy()
        with store.lock("report"):
            paths = record_paths(store.root)
            records, report = _contents(paths), Report(read(paths))
            png, body = summary_png(report.summary_figure()), report.page().encode()
            store.write(figure, png)
            store.write(page, body + _stamp(records, body, png))
        return page


def _contents(records: Iterable[Path]) -> bytes:
    return b"".join(path.read_bytes() for path in records)


def _stamp(records: bytes, body: bytes, figure: bytes) -> bytes:
    """Ends the page. It matches only while the page and the figure are whole, and the results are the same."""
    return STAMP + f"{hashlib.sha256(records + body + figure).hexdigest()} -->\n".encode()
