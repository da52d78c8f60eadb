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
from .answer_tables import answer_tables
from .artefacts import Artefacts, stored
from .engine import Engine
from .evaluation import Evaluation
from .files import ResultsFolder
from .job import Job
from .keys import Keys
from .parts import PART_CONDITIONS
from .probe_tables import probe_tables
from .records import save_part
from .training import train_probes

LIBRARIES = ("diagram-probe", "torch", "transformers", "numpy", "pycairo")
EXAMPLES_PER_LAYOUT = 4


def run_job(job: Job, parts: Sequence[str]) -> None:
    """Compute and store these parts of the job."""
    start = monotonic()
    artefacts = Artefacts(ResultsFolder(job.config.results_dir), Keys(job))
    machine = _compute(job, parts, artefacts)
    _tabulate(job, parts, artefacts, machine, start)


def _conditions(parts: Sequence[str]) -> list[str]:
    wanted = [condition for part in parts for condition in PART_CONDITIONS.get(part, ())]
    return list(dict.fromkeys(["clean", *wanted])) if wanted else []


def _compute(job: Job, parts: Sequence[str], artefacts: Artefacts) -> dict[str, Any]:
    """Fill the store, and say how the model was run. It is loaded only if something is missing."""

    def missing(subset: int) -> tuple[list[str], list[str]]:
        return (
            [name for name in job.probed_components(parts) if artefacts.predictions(name, subset) is None],
            [name for name in _conditions(parts) if artefacts.answers(name, subset) is None],
        )

    work = [missing(subset) for subset in job.subsets]
    if not any(components or conditions for components, conditions in work):
        return {}
    engine = Engine(job, parts, artefacts.folder)
    train_probes(engine, artefacts, list({name for components, _ in work for name in components}))
    for subset in job.subsets:
        Evaluation(engine, artefacts, subset).run(*missing(subset))
    return {"device": engine.device, "batch_sizes": engine.batch_sizes}


def _tabulate(job: Job, parts: Sequence[str], artefacts: Artefacts, machine: dict[str, Any], start: float) -> None:
    raw = {name: [stored(artefacts.answers(name, subset)) for subset in job.subsets] for name in _conditions(parts)}
    size = int(raw["clean"][0]["image_size"].iloc[0]) if raw else stored(artefacts.predictions(parts[0], 0)).image_size
    datasets = [job.evaluation_set(subset, size) for subset in job.subsets]
    tables = {}
    for part in parts:
        if part in PART_CONDITIONS:
            tables[part] = answer_tables(job.aspect, PART_CONDITIONS[part], raw, datasets, job.config.seed)
        else:
            predictions = [stored(artefacts.predictions(part, subset)) for subset in job.subsets]
            tables[part] = probe_tables(job, part, predictions, datasets)
    shared = {"examples": _examples(datasets), "diagrams": _diagrams(job.train_set(size), datasets)}
    record = {
        "config": asdict(job.config),
        "revision": job.checkpoint.identity,
        "image_size": size,
        "versions": {name: version(name) for name in LIBRARIES},
        "finished": datetime.now(UTC).isoformat(),
        "seconds": round(monotonic() - start, 1),
        **machine,
    }
    for part in parts:
        own = {f"{part}.{name}": table for name, table in tables[part].items()}
        save_part(artefacts.folder, artefacts.keys.job, part, own | shared, record)


def _describe(sample: Sample) -> dict[str, Any]:
    return {"label": sample.label, "diagram": json.dumps(asdict(sample.diagram))}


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
