"""Finished jobs on disk. A job is stored in parts: each has its tables, and a record that marks it as done."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from ...errors import UsageError
from ..console import warn
from .files import ResultsFolder
from .migrations import from_format_1

FORMAT_VERSION = 2
RECORD_SUFFIX = ".record.json"
IMAGES = "images"
"""The part that lists a job's images. Its files are named by their tables alone."""

Record = dict[str, Any]


def job_folder(folder: ResultsFolder, job: str) -> Path:
    return folder.root / "jobs" / job


def record_path(folder: ResultsFolder, job: str, part: str) -> Path:
    return job_folder(folder, job) / f"{part}{RECORD_SUFFIX}"


def record_paths(root: Path) -> list[Path]:
    """Of every part below a folder. macOS leaves a `._` file beside each file that it copies."""
    return sorted(path for path in root.rglob(f"*{RECORD_SUFFIX}") if not path.name.startswith("._"))


def save_part(folder: ResultsFolder, job: str, part: str, tables: Mapping[str, pd.DataFrame], record: Record) -> None:
    files = {}
    for table, frame in tables.items():
        name = f"{table}.parquet" if part == IMAGES else f"{part}.{table}.parquet"
        content = frame.to_parquet(index=False, compression="zstd")
        folder.write(job_folder(folder, job) / name, content)
        files[name] = {"table": table, "sha256": hashlib.sha256(content).hexdigest()}
    whole = {"format": FORMAT_VERSION, "job": job, "part": part, "files": files, **record}
    folder.write(record_path(folder, job, part), json.dumps(whole | {"checksum": _checksum(whole)}, indent=1).encode())


def read_record(path: Path) -> Record | None:
    """A part's record in the present format, or None if it is not there or any of its files is damaged."""
    if not path.exists():
        return None
    file = path
    try:
        record = _parsed(path)
        for name, about in record["files"].items():
            _check(file := path.with_name(name), about["sha256"])
    except (PermissionError, UsageError):
        raise
    except (OSError, ValueError, LookupError, TypeError):
        part = path.name.removesuffix(RECORD_SUFFIX)
        if file != path or part == IMAGES or any(path.parent.glob(f"{part}.*.parquet")):  # else it is a stray file
            warn(f"{file} is damaged, so its results are left out until its job's command is run again")
        return None
    return record


def read_records(paths: Iterable[Path]) -> dict[str, dict[str, tuple[Path, Record]]]:
    """By job and part, each with its folder. A part that was copied to several folders counts once."""
    jobs: dict[str, dict[str, tuple[Path, Record]]] = {}
    for path in paths:
        if record := read_record(path):
            jobs.setdefault(record["job"], {}).setdefault(record["part"], (path.parent, record))
    return jobs


def _parsed(path: Path) -> Record:
    record: Record = dict(json.loads(path.read_bytes()))
    if (record["format"] == FORMAT_VERSION or "checksum" in record) and record.pop("checksum") != _checksum(record):
        raise ValueError("wrong checksum")
    if record["format"] > FORMAT_VERSION:
        raise UsageError(f"{path} has format {record['format']}, which needs a newer diagram-probe")
    return from_format_1(record) if record["format"] < FORMAT_VERSION else record


def _checksum(record: Record) -> str:
    return hashlib.sha256(json.dumps(record).encode()).hexdigest()


def _check(file: Path, sha256: str | None) -> None:
    if sha256 is None:
        pq.read_table(file, use_threads=False)
        return
    with file.open("rb") as stream:
        if hashlib.file_digest(stream, "sha256").hexdigest() != sha256:
            raise ValueError("wrong checksum")
