"""A job's audit, which every job on the same images shares."""

from dataclasses import asdict
from itertools import chain

import pandas as pd

from ..data_gen import Aspect, Dataset
from ..data_gen.audit.features import feature_tables
from .artefacts import Artefacts
from .console import say, warn
from .job import Job

TABLES = ("shortcuts", "audit", "strata")


def audit_tables(job: Job, artefacts: Artefacts, training: Dataset, tests: list[Dataset]) -> dict[str, pd.DataFrame]:
    tables = {name: table for name in TABLES if (table := artefacts.audit(name)) is not None}
    if len(tables) < len(TABLES):
        say("Auditing the images for shortcuts")
        tables = audit(job, training, tests)
        for name, table in tables.items():
            artefacts.save_audit(name, table)
    return tables


def audit(job: Job, training: Dataset, tests: list[Dataset]) -> dict[str, pd.DataFrame]:
    from ..data_gen.audit.floors import ACROSS, check_splits, find_shortcuts, shortcut_floor
    from ..data_gen.audit.strata import shortcut_strata

    source, aspect, config = job.source, job.aspect, job.config
    leave_out = aspect.defined_by if isinstance(aspect, Aspect) else ()
    extended = source.audit_sets(config.audit.min_train, config.audit.min_test)
    groups = list(map(source.groups, extended[1]))
    tables = feature_tables([*extended[0], *chain(*extended[1])], leave_out=leave_out)
    shortcuts = find_shortcuts(*extended, aspect.labels, tables=tables, seed=config.seed, groups=groups)
    splits = check_splits(training, tests, aspect.labels)
    if splits.duplicates_across_splits:
        warn(f"{aspect.name}: {splits.duplicates_across_splits} test images are in the training set too")
    floor, feature = shortcut_floor(shortcuts)
    row = {"floor": floor, "floor_feature": feature, "chance": shortcuts[0].chance, **asdict(splits)}
    leaks = [shortcut.feature for shortcut in shortcuts if shortcut.test == ACROSS and shortcut.leaks]
    return {
        "strata": pd.DataFrame(
            {name: shortcut_strata(*extended, list(map(len, tests)), tables[name]) for name in leaks}
        ),
        "shortcuts": pd.DataFrame(map(asdict, shortcuts)),
        "audit": pd.DataFrame([row]).astype({"floor_feature": "str"}),
    }
