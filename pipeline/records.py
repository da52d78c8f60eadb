"""Finished jobs on disk: each part's tables, and the record that marks the part as done."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from ..errors import UsageError
from ..models.components import COMPONENTS
from ..reporting.results.frames import COLUMNS, EARLIER_METHOD, EARLIER_METHOD_NOTE, Results
from ..reporting.results.jobs import Row
from ..reporting.results.stacking import stacked
from .console import warn
from .files import ResultsFolder, parquet_bytes
from .parts import BASELINES, PARTS, STAGES

FORMAT_VERSION = 2
RECORD_SUFFIX = ".record.json"

Record = dict[str, Any]


def job_folder(folder: ResultsFolder, job: str) -> Path:
    return folder.root / "jobs" / job


def save_part(folder: ResultsFolder, job: str, part: str, tables: dict[str, pd.DataFrame], record: Record) -> None:
    """`tables` maps file names, less `.parquet`, to frames. The record goes last."""
    for name, table in tables.items():
        folder.write(job_folder(folder, job) / f"{name}.parquet", parquet_bytes(table))
    whole = {"format": FORMAT_VERSION, "job": job, "part": part, "tables": list(tables), **record}
    folder.write(job_records(folder, job, [part])[0], json.dumps(whole, indent=1).encode())


def read_record(path: Path) -> Record | None:
    """The record of a part, or None if it is not there or any of its files is damaged."""
    if not path.exists():
        return None
    file = path
    try:
        record: Record = json.loads(path.read_bytes())
        if (version := record["format"]) <= FORMAT_VERSION:
            for name in record["tables"]:
                pq.read_metadata(file := path.with_name(f"{name}.parquet"))
            return record
    except (OSError, ValueError, KeyError):
        warn(f"{file} is damaged, so its results are left out until its job's command is run again")
        return None
    raise UsageError(f"{path} has format {version}, which needs a newer diagram-probe")


def job_records(folder: ResultsFolder, job: str, parts: Iterable[str]) -> list[Path]:
    return [job_folder(folder, job) / f"{part}{RECORD_SUFFIX}" for part in parts]


def finished_parts(folder: ResultsFolder, job: str) -> set[str]:
    return {record["part"] for record in map(read_record, job_records(folder, job, PARTS)) if record}


def record_paths(root: Path) -> list[Path]:
    return sorted(root.rglob(f"*{RECORD_SUFFIX}"))


def read_results(paths: Iterable[Path]) -> Results:
    """The parts with these records. A part that was copied to several folders counts once."""
    jobs: dict[str, dict[str, tuple[Path, Record]]] = defaultdict(dict)
    for path in paths:
        if record := read_record(path):
            jobs[record["job"]].setdefault(record["part"], (path.parent, record))

    rows: list[Row] = []
    tables: dict[str, list[tuple[Row, Path]]] = defaultdict(list)
    for by_part in jobs.values():
        parts = [by_part[part] for part in PARTS if part in by_part]
        rows.append(_job_row([record for _, record in parts]))
        files = {name: where / f"{name}.parquet" for where, record in parts for name in record["tables"]}
        for name, file in files.items():
            if (kind := name.rpartition(".")[2]) in COLUMNS:
                tables[kind].append((rows[-1], file))
    if earlier := sum(row["method"] == EARLIER_METHOD for row in rows):
        warn(f"{earlier} of these {len(rows)} jobs have `method` {EARLIER_METHOD}. {EARLIER_METHOD_NOTE}")
    frames = {name: stacked(name, found) for name, found in tables.items()}
    return Results.of(**frames, **({"jobs": pd.DataFrame(rows)} if rows else {}))


def _job_row(records: list[Record]) -> Row:
    latest = max(records, key=lambda record: str(record["finished"]))
    config, parts = latest["config"], [record["part"] for record in records]
    components = [part for part in parts if part in COMPONENTS]
    row = {"job": latest["job"], "method": latest.get("method", EARLIER_METHOD)}  # format 1 recorded none
    row |= {group: config[group]["name"] for group in ("model", "aspect", "layout")}
    flat = pd.json_normalize({**config, "component": None, "versions": latest["versions"]}).iloc[0]
    row |= {str(key): ",".join(map(str, value)) if isinstance(value, list) else value for key, value in flat.items()}
    if rungs := config.get("probe", {}).get("rungs"):
        row["probe.first_rung"] = next(iter(rungs))  # a frame's columns do not keep each job's order
    return row | {
        "component": ",".join(components),
        "stages": ",".join(stage for stage in STAGES if stage in parts or (stage == "probe" and components)),
        "baselines": ",".join(name for name in BASELINES if any(part.startswith(name) for part in parts)),
        "variant": latest.get("variant"),
        "model.image_size": latest["image_size"],
        "revision": latest["revision"],
        "finished": latest["finished"],
        "seconds": sum({record["finished"]: record["seconds"] for record in records}.values()),
    }
