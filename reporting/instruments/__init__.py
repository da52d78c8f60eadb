"""The figures and tables of the audit, of swept settings and of the instruments that go past the paper."""

from ..exhibits import Chapter
from ..results import Results
from . import audit, dose, knockout, knows, ladder, swept, twins
from .groups import named_groups


def chapters(results: Results) -> list[Chapter]:
    """One chapter for each instrument that some job ran. A figure is drawn only when its `draw` is called."""
    if results.jobs.empty:
        return []
    groups = named_groups(results)
    found = [audit.chapter(results)] if len(results.audit) else []
    found.append(swept.chapter(results, groups))
    for frame, instrument in (
        (results.ladder, ladder.chapter),
        (results.twins, twins.chapter),
        (results.knockout, knockout.chapter),
        (results.dose, dose.chapter),
        (results.knows, knows.chapter),
    ):
        if len(frame):
            found.append(instrument(results, groups))
    return [chapter for chapter in found if chapter.exhibits]
