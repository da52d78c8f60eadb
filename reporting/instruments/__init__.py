"""The figures and tables of the audit, of swept settings and of the instruments that go past the paper."""

from ..exhibits import Chapter
from ..results import Results


def chapters(results: Results) -> list[Chapter]:
    """One chapter for each instrument that some job ran."""
    return []
