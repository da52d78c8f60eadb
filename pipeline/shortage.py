"""Whether a job has enough images for a verdict, worked out before any model runs."""

from functools import cached_property

import pandas as pd

from ..probing.stats.verdict import MIN_PER_CLASS, NOT_ENOUGH_DATA
from .artefacts import Artefacts
from .auditing import audit
from .files import ResultsFolder
from .job import Job
from .keys import Keys
from .scoring import AMPLE_TEST_IMAGES, Scoring
from .sources import AUDIT_IMAGE_SIZE, Drawn

_shortages: dict[str, str | None] = {}  # by audit, which a sweep's models share


class _Unstored(Scoring):
    """A dry run writes nothing."""

    @cached_property
    def audit(self) -> dict[str, pd.DataFrame]:
        return audit(self.job, self.training, self.tests)


def why_no_verdict(job: Job) -> str | None:
    """For a dry run."""
    config, source, keys = job.config, job.source, Keys(job)
    is_ample = len(source.subsets) * source.test_images >= AMPLE_TEST_IMAGES and config.data.per_class >= MIN_PER_CLASS
    if not gives_verdicts(job) or (isinstance(source, Drawn) and is_ample):  # known without drawing anything
        return None
    if keys.audit not in _shortages:
        scoring = _Unstored(job, Artefacts(ResultsFolder(config.results_dir), keys), AUDIT_IMAGE_SIZE)
        _shortages[keys.audit] = shortage_text(scoring)
    return _shortages[keys.audit]


def gives_verdicts(job: Job) -> bool:
    return bool({"probe", "intervene"} & set(job.config.stages))


def shortage_text(scoring: Scoring) -> str | None:
    if (reason := scoring.counts.shortage or scoring.sizes.shortage) is None:
        return None
    cure = "Raise data.per_class" if isinstance(scoring.job.source, Drawn) else "Add images"
    return f"{NOT_ENOUGH_DATA} for a verdict: {reason}. {cure}"
