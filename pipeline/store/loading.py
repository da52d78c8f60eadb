"""From the records of finished parts to frames."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from ...models.components import COMPONENTS
from ...reporting.results.frames import Frames
from ...reporting.results.jobs import Row
from ...reporting.results.stacking import stacked
from ...reporting.results.tables import EARLIER_METHOD, EARLIER_METHOD_NOTE, Table
from ...reporting.text import BASELINES
from ..console import warn
from .records import Record, read_records

_ORDER = (
    *("audit", *COMPONENTS, *(f"{kind}-{component}" for kind in (*BASELINES, "ladder") for component in COMPONENTS)),
    *("vqa", "intervene", "blank", "dose", "twins", "knockout"),
)
"""Of the rows that parts add to one frame. A part that is not named here comes after these."""


def read_frames(paths: Iterable[Path], built_in: Mapping[str, Table]) -> Frames:
    """The parts with these records. A record declares any other table, so reading it needs none of the user's code."""
    rows: list[Row] = []
    tables = dict(built_in)
    files: dict[str, list[tuple[Row, Path]]] = defaultdict(list)
    for by_part in read_records(paths).values():
        parts = [by_part[name] for name in dict.fromkeys([*_ORDER, *sorted(by_part)]) if name in by_part]
        rows.append(_job_row([record for _, record in parts]))
        for _, record in parts:
            tables |= {own["name"]: _merged(own, tables) for own in record["declared"] if own["name"] not in built_in}
        # In format 1, every part listed the job's examples.
        listed = {name: (where, about["table"]) for where, record in parts for name, about in record["files"].items()}
        for name, (where, table) in listed.items():
            if table in tables:
                files[table].append((rows[-1], where / name))
    if earlier := sum(row["method"] == EARLIER_METHOD for row in rows):
        warn(f"{earlier} of these {len(rows)} jobs have `method` {EARLIER_METHOD}. {EARLIER_METHOD_NOTE}")
    frames = {name: stacked(tables[name], found) for name, found in files.items()}
    jobs = pd.DataFrame(rows)
    for column in (str(name) for name in jobs if str(name).endswith(".code")):
        if (jobs.groupby("variant")[column].nunique() > 1).any():
            stage = column.removesuffix(".code")
            warn(f"some seeds were made by different versions of {stage}, and are not pooled until all are run again")
    return Frames(tables, frames | ({"jobs": jobs} if rows else {}))


def _merged(declared: Record, known: Mapping[str, Table]) -> Table:
    """Jobs made by two versions of a stage may have different columns, and none may be lost."""
    for name in ("columns", "keys", "counts"):
        declared[name] = tuple(dict.fromkeys([*getattr(known.get(declared["name"]), name, ()), *declared[name]]))
    return Table(**declared)


def _job_row(records: list[Record]) -> Row:
    by_time = sorted(records, key=lambda record: str(record["finished"]))
    latest, config = by_time[-1], {key: value for record in by_time for key, value in record["config"].items()}
    row = {"job": latest["job"], "method": latest["method"]}
    row |= {group: config[group]["name"] for group in ("model", "aspect", "layout")}
    flat = pd.json_normalize({**config, "component": None, "versions": latest["versions"]}).iloc[0]
    row |= {str(key): ",".join(map(str, value)) if isinstance(value, list) else value for key, value in flat.items()}
    if rungs := config.get("probe", {}).get("rungs"):
        row["probe.first_rung"] = next(iter(rungs))  # a frame's columns do not keep each job's order
    for column in ("component", "stages", "baselines"):
        row[column] = ",".join(dict.fromkeys(own["lists"][column] for own in records if column in own["lists"]))
    return row | {
        "variant": latest["variant"],
        "model.image_size": latest["image_size"],
        "revision": latest["revision"],
        "finished": latest["finished"],
        "seconds": sum({record["finished"]: record["seconds"] for record in records}.values()),
    }
