"""Making the unfinished parts of one job: its measurements, then its tables. What is stored is not made again."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from time import monotonic
from typing import Any

from ..errors import UsageError
from ..probing.stats.verdict import MIN_PER_CLASS, NOT_ENOUGH_DATA
from ..reporting.results.tables import METHOD
from .console import warn
from .plan import Plan
from .registry import built_in_tables
from .scoring.scoring import AMPLE_TEST_IMAGES, Scoring
from .sources import AUDIT_IMAGE_SIZE, Drawn
from .stage import Part, Stage, Tables
from .stages.audit import Audit
from .store.records import IMAGES, save_part

LIBRARIES = ("diagram-probe", "torch", "transformers", "numpy", "pycairo", "scikit-learn")

_shortages: dict[str, str | None] = {}  # by audit, which a sweep's models share


def run_job(plan: Plan, parts: Sequence[tuple[Stage, Part]]) -> None:
    job, start = plan.job, monotonic()
    for _, part in plan.asked_parts:
        if part.why_not:
            warn(f"{part.name} is N/A: {part.why_not}")
    scoring = cache(partial(make_scoring, plan, job.image_size))  # not yet: a large job may be about to be refused
    if _may_lack_images(plan) and (shortage := _shortage(scoring())):
        warn(shortage)
    facts: dict[str, Any] = {"image_size": job.image_size}
    if wanted := [measurement for _, part in parts for measurement in part.measurements]:
        from .measuring.schedule import measure  # torch and transformers take seconds to import

        facts |= measure(job, wanted)
    made = [_checked(stage, part, part.tabulate(scoring())) for stage, part in parts]
    facts |= {
        "config": plan.settings(),
        "method": METHOD,
        "variant": plan.variant,
        "revision": job.checkpoint and job.checkpoint.identity,
        "versions": {name: version(name) for name in LIBRARIES},
        "finished": datetime.now(UTC).isoformat(),
        "seconds": round(monotonic() - start, 1),
    }
    for (stage, part), tables in zip(parts, made, strict=True):
        declared = [asdict(table) for table in stage.tables if table.name in tables]
        own = {"key": plan.key(stage, part), "lists": part.lists, "declared": declared}
        save_part(job.store, plan.id, part.name, tables, own | facts)


def make_scoring(plan: Plan, image_size: int, *, keep: bool = True) -> Scoring:
    """Without `keep`, nothing is written."""
    audit = plan.stages[Audit.name]
    assert isinstance(audit, Audit)
    return Scoring(plan.job, image_size, audit.find if keep else audit.run)


def why_no_verdict(plan: Plan) -> str | None:
    """Whether a job has too few images for one, worked out for a dry run."""
    if not _may_lack_images(plan):
        return None
    job, audit = plan.job, plan.stages[Audit.name]
    assert isinstance(audit, Audit)
    if (name := audit.result_key(job).name) not in _shortages:
        _shortages[name] = _shortage(make_scoring(plan, AUDIT_IMAGE_SIZE, keep=False))
    return _shortages[name]


def _may_lack_images(plan: Plan) -> bool:
    """For a verdict, as far as is known without drawing any."""
    source, per_class = plan.job.source, plan.job.config.data.per_class
    is_ample = len(source.subsets) * source.test_images >= AMPLE_TEST_IMAGES and per_class >= MIN_PER_CLASS
    return any(stage.gives_verdicts for stage in plan.asked) and not (isinstance(source, Drawn) and is_ample)


def _shortage(scoring: Scoring) -> str | None:
    if (reason := scoring.counts.shortage or scoring.sizes.shortage) is None:
        return None
    cure = "Raise data.per_class" if isinstance(scoring.job.source, Drawn) else "Add images"
    return f"{NOT_ENOUGH_DATA} for a verdict: {reason}. {cure}"


def _checked(stage: Stage, part: Part, made: Tables) -> Tables:
    """What is not declared would be stored and never shown, and rows with the same keys would be pooled as seeds."""
    if part.name == IMAGES:
        return made
    declared = {table.name: table for table in stage.tables}
    if not isinstance(made, dict) or set(made) - set(declared):
        raise UsageError(f"stage {stage.name}: `tabulate` must return a dict of frames with keys among {[*declared]}")
    for name, frame in made.items():
        table = declared[name]
        if unknown := [column for column in frame if column not in table.columns]:
            lacking = [column for column in table.columns if column not in frame]
            hint = f", and lacks {lacking}, which it declares" if lacking else ""
            raise UsageError(f"stage {stage.name}: table {name} does not declare the columns {unknown}{hint}")
        whole = [own for own in frame.select_dtypes("integer") if own not in (*table.keys, *table.counts)]
        if whole and table.score and name not in built_in_tables():
            raise UsageError(
                f"stage {stage.name}: say how seeds pool the whole numbers {whole} of table {name}: list them in its "
                "`counts` to add them or in its `keys` to keep them apart, or make them floats to average them"
            )
        if table.score and frame.reindex(columns=list(table.keys)).assign(_=0).duplicated().any():
            raise UsageError(
                f"stage {stage.name}: the keys of table {name}, {[*table.keys]}, do not tell its rows apart"
            )
    return made
