"""Writing the report and the summary figure of a results folder."""

import hashlib
from pathlib import Path

from ..errors import UsageError
from .files import ResultsFolder
from .records import read_results, record_paths


def write_report(folder: ResultsFolder, *, force: bool) -> Path:
    """Covers every finished job below the folder. Unless forced, it is left alone if they are unchanged."""
    page, figure = folder.root / "report.html", folder.root / "summary.png"
    if not record_paths(folder.root):
        raise UsageError(f"{folder.root} holds no finished job to report on")
    with folder.lock("report"):
        paths = record_paths(folder.root)
        contents = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
        stamp = f"<!-- results {contents} -->\n".encode()
        if not force and figure.exists() and page.exists() and page.read_bytes().endswith(stamp):
            return page
        from ..reporting.draw.saving import summary_png  # matplotlib is slow to import
        from ..reporting.outputs.page import Report

        folder.tidy()
        report = Report(read_results(paths))
        folder.write(figure, summary_png(report.summary_figure()))
        folder.write(page, report.page().encode() + stamp)
    return page
