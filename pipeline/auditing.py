"""A job's audit, which every job on the same images shares."""

from dataclasses import asdict

import pandas as pd

from ..data_gen import Aspect, Dataset
from .artefacts import Artefacts
from .console import say, warn
from .job import Job


def audit_tables(job: Job, artefacts: Artefacts, training: Dataset, tests: list[Dataset]) -> dict[str, pd.DataFrame]:
    tables = {name: table for name in ("shortcuts", "audit") if (table := artefacts.audit(name)) is not None}
    if len(tables) < 2:
        tables = _audit(job, training, tests)
        for name, table in tables.items():
            artefacts.save_audit(name, table)
    return tables


def _audit(job: Job, training: Dataset, tests: list[Dataset]) -> dict[str, pd.DataFrame]:
    from ..data_gen.audit import check_splits, find_shortcuts, shortcut_floor  # scikit-learn is slow to import

    say("Auditing the images for shortcuts")
    source, aspect, config = job.source, job.aspect, job.config
    leave_out = aspect.defined_by if isinstance(aspect, Aspect) else ()
    extended = source.audit_sets(config.audit.min_train, config.audit.min_test)
    groups = list(map(source.groups, extended[1]))
    shortcuts = find_shortcuts(*extended, aspect.labels, leave_out=leave_out, seed=config.seed, groups=groups)
    splits = check_splits(training, tests, aspect.labels)
    if splits.duplicates_across_splits:
        warn(f"{aspect.name}: {splits.duplicates_across_splits} test images are in the training set too")
    floor, feature = shortcut_floor(shortcuts)
    row = {"floor": floor, "floor_feature": feature, "chance": shortcuts[0].chance, **asdict(splits)}
    return {
        "shortcuts": pd.DataFrame(map(asdict, shortcuts)),
        "audit": pd.DataFrame([row]).astype({"floor_feature": "str"}),
    }
