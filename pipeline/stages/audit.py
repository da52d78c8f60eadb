"""The audit: what shortcuts score on a job's images, with no model. Every job on the same images shares it."""

from dataclasses import asdict, dataclass
from itertools import chain

import pandas as pd

from ...data_gen import Aspect
from ...data_gen.audit.features import feature_tables
from ...errors import require_range
from ...reporting.results.tables import Table
from ..config.schema import MAX_PER_CLASS
from ..console import say, warn
from ..job import Job
from ..scoring.scoring import Scoring
from ..stage import Stage, Tables
from ..store.artefacts import Artefact
from ..store.keys import TABLES_VERSION, Key

SHORTCUTS = Table(
    name="shortcuts",
    about="One row per audit test and feature: what that shortcut alone scores.",
    columns=("test", "feature", "accuracy", "ci_low", "ci_high", "chance", "images", "leaks"),
)
AUDIT = Table(
    name="audit",
    about="One row per job: its shortcut floor, class balance and duplicates.",
    columns=(
        *("floor", "floor_feature", "chance", "train_images", "test_images"),
        *("largest_class_share", "balanced", "duplicates_across_splits", "duplicates_in_test"),
    ),
)


@dataclass
class Audit(Stage):
    name, tables, needs_model = "audit", (SHORTCUTS, AUDIT), False

    # The job's sets are extended to these sizes, so that a floor is not noise.
    min_train: int = 1000
    min_test: int = 4000

    def check(self) -> None:
        require_range("audit.min_train", self.min_train, 0, MAX_PER_CLASS)
        require_range("audit.min_test", self.min_test, 0, MAX_PER_CLASS)

    def tabulate(self, scoring: Scoring) -> Tables:
        notes = scoring.audit.notes
        summary = pd.DataFrame([notes["audit"]]).astype({"floor_feature": "str"})
        return {"shortcuts": pd.DataFrame(notes["shortcuts"]), "audit": summary}

    def result_key(self, job: Job) -> Key:
        source = job.source
        images = source.training_description, source.test_description, len(source.subsets)
        return Key(
            "audits", "audit", {"version": TABLES_VERSION, "audit": self, "images": images, "seed": job.config.seed}
        )

    def find(self, scoring: Scoring) -> Artefact:
        """From the store if it is there."""
        store, key = scoring.job.store, self.result_key(scoring.job)
        if (found := store.get(key)) is None:
            say("Auditing the images for shortcuts")
            store.put(key, found := self.run(scoring))
        return found

    def run(self, scoring: Scoring) -> Artefact:
        """Its arrays give each test image's stratum, for every shortcut that leaks."""
        # scikit-learn is slow to import.
        from ...data_gen.audit.floors import ACROSS, check_splits, find_shortcuts, shortcut_floor
        from ...data_gen.audit.strata import shortcut_strata

        source, aspect = scoring.job.source, scoring.job.aspect
        training, tests = source.audit_sets(self.min_train, self.min_test)
        leave_out = aspect.defined_by if isinstance(aspect, Aspect) else ()
        features, groups = (
            feature_tables([*training, *chain(*tests)], leave_out=leave_out),
            [*map(source.groups, tests)],
        )
        shortcuts = find_shortcuts(training, tests, aspect.labels, tables=features, seed=scoring.seed, groups=groups)
        splits = check_splits(scoring.training, scoring.tests, aspect.labels)
        if splits.duplicates_across_splits:
            warn(f"{aspect.name}: {splits.duplicates_across_splits} test images are in the training set too")
        floor, feature = shortcut_floor(shortcuts)
        summary = {"floor": floor, "floor_feature": feature, "chance": shortcuts[0].chance, **asdict(splits)}
        leaks = [shortcut.feature for shortcut in shortcuts if shortcut.test == ACROSS and shortcut.leaks]
        strata = {name: shortcut_strata(training, tests, [*map(len, scoring.tests)], features[name]) for name in leaks}
        return Artefact(strata, {"audit": summary, "shortcuts": list(map(asdict, shortcuts))})
