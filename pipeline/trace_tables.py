"""The `twins` and `knockout` tables, from stored logits."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..probing.answers.scores import evidence
from ..probing.stats.intervals import mean, ratio_of_sums
from ..reporting.results.frames import COLUMNS
from .artefacts import Trace, stored
from .scoring import Scoring

MIN_PAIRS = 10
MIN_DIFFERENCE = {"float32": 0.1, "bfloat16": 1.0}  # in logits. Rounding alone gives about 0.3 in bfloat16


def _joined(scoring: Scoring, instrument: str) -> Trace:
    """Every test set's images, one after another."""
    traces = [stored(scoring.artefacts.trace(instrument, subset)) for subset in scoring.job.source.subsets]
    found = [trace for trace in traces if trace.arrays] or traces
    return Trace({name: np.concatenate([t.arrays[name] for t in found]) for name in found[0].arrays}, found[0].names)


def _table(name: str, rows: list[dict[str, Any]], *whole: str) -> dict[str, pd.DataFrame]:
    table = pd.DataFrame(rows).reindex(columns=list(COLUMNS[name])).astype(dict.fromkeys(whole, "Int16"))
    return {name: table.astype({column: "str" for column in ("site", "source", "region") if column in table})}


def twins_tables(scoring: Scoring) -> dict[str, pd.DataFrame]:
    trace = _joined(scoring, "twins")
    if not trace.arrays:
        return _table("twins", [{"pairs": 0, "undecided": 0, "note": trace.names["why_not"]}], "layer")
    arrays, choices = trace.arrays, np.eye(scoring.labels)
    towards_twin = choices[arrays["twin_classes"]] - choices[arrays["classes"]]
    base, twin, patched = (np.einsum("p...c,pc->p...", arrays[n], towards_twin) for n in ("base", "twin", "patched"))
    least = scoring.job.config.twins.min_difference or MIN_DIFFERENCE[scoring.job.config.trace_dtype]
    told_apart = twin - base >= least
    counts = {"pairs": told_apart.sum(), "undecided": (~told_apart).sum(), "reversed": (base - twin >= least).sum()}
    counts["choice_mass"] = float(arrays["choice_mass"].mean())
    if counts["pairs"] < MIN_PAIRS:
        note = (
            f"not enough data: the model tells apart {counts['pairs']} of {len(base)} pairs, and {MIN_PAIRS} are needed"
        )
        return _table("twins", [counts | {"note": note}], "layer")
    whole, rows = (twin - base)[told_apart], []
    for (site, layer), (index, region) in product(
        enumerate([None, *trace.names["layers"]]), enumerate(trace.names["regions"])
    ):
        moved = (patched[:, site, index] - base)[told_apart]
        if not np.isnan(moved).any():  # text has no place at the projector
            share = ratio_of_sums(moved, whole).columns("recovered", headline=True)
            where = {"site": "projector" if layer is None else "language", "layer": layer, "region": region}
            rows.append(where | share | counts | {"note": ""})
    return _table("twins", rows, "layer")


def knockout_tables(scoring: Scoring) -> dict[str, pd.DataFrame]:
    trace, windows = _joined(scoring, "knockout"), ("first_layer", "last_layer")
    if not trace.arrays:
        return _table("knockout", [{"images": 0, "note": trace.names["why_not"]}], *windows)
    classes = trace.arrays["classes"]
    clean, blocked = (evidence(trace.arrays[name], classes, np.zeros_like(classes)) for name in ("clean", "blocked"))
    rows = []
    for s, r, w in np.ndindex(blocked.shape[1:]):
        rows.append(
            {
                **{"source": trace.names["sources"][s], "region": trace.names["regions"][r]},
                **dict(zip(windows, trace.names["windows"][w], strict=True)),
                **{"clean_evidence": clean.mean(), "evidence": blocked[:, s, r, w].mean()},
                **mean(clean - blocked[:, s, r, w]).columns("drop"),
                **{"choice_mass": float(trace.arrays["choice_mass"].mean()), "images": len(clean), "note": ""},
            }
        )
    return _table("knockout", rows, *windows)
