"""Every figure and table as files for a paper."""

import re
from collections.abc import Iterator

import pandas as pd

from .chapters.contents import all_chapters, export_only
from .draw.saving import print_files
from .exhibits import Plot, ShownTable
from .outputs.latex import latex_table
from .results.frames import Frames
from .results.groups import split_groups

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def exported_files(results: Frames) -> Iterator[tuple[str, bytes]]:
    """Relative paths with their contents: `figures/NAME.pdf` and `.png`, and `tables/NAME.csv` and `.tex`."""
    groups = split_groups(results)
    shown = [exhibit for chapter in all_chapters(results, groups) for exhibit in chapter.exhibits]
    for exhibit in (*shown, *export_only(groups)):
        if isinstance(exhibit, Plot):
            yield from ((f"figures/{exhibit.name}.{suffix}", file) for suffix, file in print_files(exhibit).items())
        elif isinstance(exhibit, ShownTable):
            yield f"tables/{exhibit.name}.csv", csv_text(exhibit.data).encode()
            yield f"tables/{exhibit.name}.tex", latex_table(exhibit).encode()


def csv_text(data: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula has an apostrophe before it."""
    safe = data.astype(object).map(_as_text).rename(columns=_as_text)
    return safe.to_csv(index=False, lineterminator="\r\n")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
