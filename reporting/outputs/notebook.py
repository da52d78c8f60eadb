"""What a notebook shows of some results: the report's main tables."""

from ...data_gen.display import output, paragraph
from ..chapters.answers import accuracy_tables
from ..chapters.intervention import intervention_tables
from ..chapters.verdicts import settings_table, verdict_table
from ..exhibits import ShownTable
from ..results.frames import Frames
from ..results.groups import split_groups

MAX_TABLES = 6
MAX_ROWS = 60


def results_html(results: Frames) -> str:
    """The verdicts and the answers' scores with seeds pooled, and the sizes of the frames."""
    if not (groups := split_groups(results)):
        return output(paragraph("No finished jobs."))
    makers = verdict_table, settings_table, accuracy_tables, intervention_tables
    tables = [table for make in makers for table in make(groups) if not table.folded]
    sizes = ", ".join(f"{name} {rows:,}" for name, frame in results.frames.items() if (rows := len(frame)))
    rest = "The report has the other tables. " * (len(tables) > MAX_TABLES)
    return output(*map(_html, tables[:MAX_TABLES]), paragraph(f"{rest}Rows in each frame: {sizes}."))


def _html(table: ShownTable) -> str:
    cells = table.cells.to_html(index=False, escape=True, border=0, max_rows=MAX_ROWS)
    return paragraph(table.title, style="font-weight: bold") + cells + paragraph(table.caption, style="font-size: 85%")
