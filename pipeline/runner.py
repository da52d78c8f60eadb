"""One job's stages, in order. Whatever the store already holds is not computed again."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from io import BytesIO
from time import monotonic
from typing import Any

import pandas as pd

from ..data_gen import Dataset, Sample
from ..reporting.results.frames import METHOD
from .answer_tables import answer_tables, dose_tables
from .artefacts import Artefacts
from .console import warn
from .files import ResultsFolder
from .job import Job, image_size
from .keys import Keys
from .knows_table import knows_tables
from .parts import PART_CONDITIONS, PROBING_PARTS
from .probe_tables import probe_tables
from .records import save_part
from .scoring import Scoring
from .shortage import gives_verdicts, shortage_text
from .trace_tables import knockout_tables, twins_tables

LIBRARIES = ("diagram-probe", "torch", "transformers", "numpy", "pycairo", "scikit-learn")
EXAMPLES_PER_LAYOUT = 4


def run_job(job: Job, parts: Sequence[str]) -> None:
    """Compute and store these parts of the job."""
    start = monotonic()
    _say_what_does_not_apply(job)
    artefacts = Artefacts(ResultsFolder(job.config.results_dir), Keys(job))
    facts: dict[str, Any] = {"image_size": image_size(job)}
    scoring = Scoring(job, artefacts, facts["image_size"])
    if gives_verdicts(job) and (shortage := shortage_text(scoring)):
        warn(shortage)
    if job.checkpoint:
        from .computing import compute  # torch and transformers take seconds to import

        facts |= compute(job, parts, artefacts)

    tables = {part: _tables(scoring, part) for part in parts}
    shared = {"examples": _examples(scoring.tests), "diagrams": _diagrams(scoring.training, scoring.tests)}
    record = {
        "config": job.settings(),
        "method": METHOD,
        "variant": artefacts.keys.variant,
        "revision": job.checkpoint and job.checkpoint.identity,
        "versions": {name: version(name) for name in LIBRARIES},
        "finished": datetime.now(UTC).isoformat(),
        "seconds": round(monotonic() - start, 1),
        **facts,
    }
    for part in parts:
        own = {f"{part}.{name}": table for name, table in tables[part].items()}
        save_part(artefacts.folder, artefacts.keys.job, part, own | shared, record)


def _say_what_does_not_apply(job: Job) -> None:
    for part in job.asked_parts:
        if part not in job.parts and part != "pixels-lm_text":  # nobody expects that one
            warn(f"{part} is N/A: {job.candidates(part)[0].why_not_applicable(job.source)}")


def _tables(scoring: Scoring, part: str) -> dict[str, pd.DataFrame]:
    if part == "audit":
        return {name: scoring.audit[name] for name in ("shortcuts", "audit")}
    if part in PROBING_PARTS:
        return probe_tables(scoring, part)
    if part in PART_CONDITIONS:
        return answer_tables(scoring, PART_CONDITIONS[part])
    makers = {"dose": dose_tables, "knows": knows_tables, "twins": twins_tables, "knockout": knockout_tables}
    return makers[part](scoring)


def _describe(sample: Sample) -> dict[str, Any]:
    diagram = sample.diagram and json.dumps(asdict(sample.diagram))
    return {"label": sample.label, "diagram": diagram, "path": getattr(sample, "path", None)}


def _examples(datasets: Sequence[Dataset]) -> pd.DataFrame:
    rows = []
    for subset, data in enumerate(datasets):
        for image, sample in enumerate(data[:EXAMPLES_PER_LAYOUT]):
            sample.image.save(png := BytesIO(), "PNG")
            rows.append({"subset": subset, "image": image, "png": png.getvalue(), **_describe(sample)})
    return pd.DataFrame(rows)


def _diagrams(training: Dataset, datasets: Sequence[Dataset]) -> pd.DataFrame:
    splits = [("train", 0, training), *(("test", subset, data) for subset, data in enumerate(datasets))]
    return pd.DataFrame(
        {"split": split, "subset": subset, "image": image, **_describe(sample)}
        for split, subset, data in splits
        for image, sample in enumerate(data)
    )
