"""The figures and tables of the audit, of swept settings and of the instruments that go past the paper."""

from collections.abc import Sequence

from ..exhibits import Chapter
from ..groups import Group
from ..results import Results
from . import audit, dose, knockout, knows, ladder, swept, twins


def chapters(results: Results, groups: Sequence[Group]) -> list[Chapter]:
    """One chapter for each instrument that some job ran. A figure is drawn only when its `draw` is called."""
    found = [audit.chapter(results)] if len(results.audit) else []
    found += [instrument.chapter(groups) for instrument in (swept, ladder, twins, knockout, dose, knows)]
    return [chapter for chapter in found if chapter.exhibits]
