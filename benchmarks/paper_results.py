"""Made-up results with the rows and files of the paper's 44 jobs, for timing what reads them.

They have each model's depths and grids, five layouts, and 100 images of each class.
"""

import runpy
from collections import defaultdict
from itertools import product
from pathlib import Path

import pandas as pd

from diagram_probe.pipeline.results import Results
from diagram_probe.pipeline.store.files import ResultsFolder
from diagram_probe.pipeline.store.records import IMAGES, save_part
from diagram_probe.reporting.results.pooling import MAIN_SERIES
from diagram_probe.reporting.results.tables import ID_COLUMNS
from diagram_probe.reporting.text import CONDITIONS

TESTS = Path(__file__).parents[1] / "tests/reporting"
PART_OF = dict.fromkeys(CONDITIONS, "intervene") | {"clean": "vqa", "blank": "blank"}

Parts = dict[str, dict[str, pd.DataFrame]]


def split_parts(job: Results) -> Parts:
    """A job's probes and answers, divided into the tables that the pipeline stores."""
    parts: Parts = defaultdict(dict)
    for name in ("layers", "positions", "nulls", "vqa", "answers"):
        frame = getattr(job, name).drop(columns=list(ID_COLUMNS))
        keys = [key for key in ("series", "component", "condition") if key in frame]
        owned = defaultdict(list)
        for key, rows in frame.groupby(keys):
            owned[PART_OF.get(key[0]) or "-".join(key).removeprefix(f"{MAIN_SERIES}-")].append(rows)
        for part, found in owned.items():
            parts[part][name] = pd.concat(found)
    return parts


def store(folder: ResultsFolder, job: Results, small_parts: Parts) -> None:
    row = job.jobs.dropna(axis="columns").to_dict("records")[0]
    config = row | {group: {"name": row[group]} for group in ("model", "aspect", "layout")}
    record = {"config": config, "image_size": row["model.image_size"], "revision": "1", "versions": {}}
    record |= {"finished": "2026-01-01", "seconds": 1.0, "method": row["method"], "variant": row["job"]}
    record |= {"key": None, "lists": {}, "declared": []}
    examples = job.examples.drop(columns=list(ID_COLUMNS))
    for part, tables in (split_parts(job) | small_parts | {IMAGES: {"examples": examples}}).items():
        save_part(folder, row["job"], part, tables, record)


def store_paper_jobs(root: str | Path, count: int) -> None:
    """Store `count` jobs in a results folder: one model's 11 aspects after another's, up to the paper's 44."""
    synthetic, instruments = (runpy.run_path(str(TESTS / f"{name}_results.py")) for name in ("synthetic", "instrument"))
    jobs = list(product(synthetic["PAPER_MODELS"], synthetic["PAPER_ASPECTS"]))
    if count > len(jobs):
        raise ValueError(f"the paper has {len(jobs)} jobs, got {count}")
    for model, aspect in jobs[:count]:
        job = synthetic["paper_job"](model, aspect)
        levels = job.layers[["chance", "floor"]].iloc[0].to_dict()
        small = {
            part: {name: pd.DataFrame(rows) for name, rows in instruments[part](**levels).items()}
            for part in ("audit", "knows")
        }
        store(ResultsFolder(root), job, small)
