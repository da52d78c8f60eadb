"""What a new stage, baseline or probe is written with. docs/architecture.md shows how."""

from .errors import UsageError, require_range
from .pipeline.baseline import Baseline
from .pipeline.console import progress_bar
from .pipeline.job import Job
from .pipeline.measuring.answers import Answers
from .pipeline.measuring.measurement import Measurement
from .pipeline.measuring.series import Series, States
from .pipeline.measuring.testset import TestSet
from .pipeline.scoring.scoring import Scoring
from .pipeline.stage import Stage, shared
from .pipeline.store.artefacts import Artefact
from .pipeline.store.keys import unmeasured
from .probing.annotations import Annotations
from .probing.recipes import Recipe
from .probing.stats.intervals import mean, wilson
from .reporting.results.tables import Table

__all__ = [
    "Annotations",
    "Answers",
    "Artefact",
    "Baseline",
    "Job",
    "Measurement",
    "Recipe",
    "Scoring",
    "Series",
    "Stage",
    "States",
    "Table",
    "TestSet",
    "UsageError",
    "mean",
    "progress_bar",
    "require_range",
    "shared",
    "unmeasured",
    "wilson",
]
