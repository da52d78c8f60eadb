"""How often the verdicts are right, on planted models whose truth is known.

Run it from the repository root: `make validity`, or `python -m benchmarks.validity.run`.
"""

import argparse
import contextlib
import io
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from rich.progress import track

from diagram_probe.models.machine import keep_freed_memory
from diagram_probe.probing.stats.use import USED
from diagram_probe.probing.stats.verdict import CONFOUNDED, DECODABLE

from .answerers import ANSWERERS, ASPECT, Examination
from .cases import CASES
from .trial import Trial

ASPECTS = list(dict.fromkeys(case.aspect for case in CASES))
MOST_FOR_ONE_IMPOSTOR, MOST_FOR_ALL_IMPOSTORS, LEAST_FOR_A_SIGNAL, LEAST_COVERAGE = 0.10, 0.06, 0.9, 0.9
WHERE = {"vision": "patches", "lm_text": "a token"}


def one_seed(aspect: str, seed: int, overrides: Sequence[str] = ()) -> list[dict[str, Any]]:
    """A row for each of the aspect's cases."""
    keep_freed_memory()
    rows = []
    with TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        trial = Trial(aspect, seed, Path(folder), overrides)
        for case in (case for case in CASES if case.aspect == aspect):
            scores = trial.probe(case)
            found = DECODABLE in scores["verdicts"]
            row = {"where": WHERE[case.component], "case": case.name, "is_signal": case.is_signal, "found": found}
            rows.append(scores | row | {"confounded": not found and CONFOUNDED in scores["verdicts"]})
        if aspect == ASPECT and trial.job.source.probes_choose_targets:
            examination = Examination(trial)
            for answerer in ANSWERERS:
                row = {"where": "answers", "case": answerer.name, "is_signal": answerer.is_signal}
                rows.append(row | {"found": examination.verdict(answerer) == USED})
    return [row | {"aspect": aspect, "seed": seed} for row in rows]


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each case, with shares of the seeds. `covered` is for the interval holding the mean over all seeds."""
    keys = ["is_signal", "aspect", "where", "case"]
    mean = rows.groupby(keys)["max_acc"].transform("mean")
    covered = ((rows["ci_low"] <= mean) & (mean <= rows["ci_high"])).astype(float).where(mean.notna())
    rows = rows.assign(
        covered=covered, width=rows["ci_high"] - rows["ci_low"], confounded=rows["confounded"].astype(float)
    )
    table = rows.groupby(keys, sort=False)[["found", "confounded", "max_acc", "width", "covered", "detectable"]].mean()
    return table.reset_index().sort_values("is_signal", ascending=False, kind="stable")


def misses(table: pd.DataFrame) -> list[str]:
    signals, impostors = table[table["is_signal"]], table[~table["is_signal"]]
    failing = {
        "found too seldom": signals[signals["found"] < LEAST_FOR_A_SIGNAL],
        "found too often": impostors[impostors["found"] > MOST_FOR_ONE_IMPOSTOR],
        "covered too seldom": table[table["covered"] < LEAST_COVERAGE],
    }
    lines = [f"{row.aspect}, {row.case}: {why}" for why, rows in failing.items() for row in rows.itertuples()]
    if impostors["found"].mean() > MOST_FOR_ALL_IMPOSTORS:
        lines.append("the impostors together are found too often")
    return lines


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("overrides", nargs="*", help="job settings, such as data.per_class=25 data.layouts=1")
    parser.add_argument("--aspects", nargs="+", choices=ASPECTS, default=ASPECTS, metavar="ASPECT", help="to run")
    parser.add_argument("--seeds", type=int, default=100, help="how many")
    parser.add_argument("--first-seed", type=int, default=0, help="of consecutive ones")
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="processes")
    parser.add_argument("--csv", type=Path, help="a file for every seed's rows")
    args = parser.parse_args(arguments)

    os.environ["OMP_NUM_THREADS"] = "1"  # for the workers, which have a core each
    work = [(aspect, args.first_seed + seed) for seed in range(args.seeds) for aspect in args.aspects]
    with ProcessPoolExecutor(args.workers, get_context("spawn")) as pool:
        done = pool.map(partial(one_seed, overrides=args.overrides), *zip(*work, strict=True))
        rows = pd.DataFrame(row for own in track(done, "Planting", len(work), transient=True) for row in own)
    if args.csv:
        rows.to_csv(args.csv, index=False)
    table = summarise(rows)
    print(f"In percent, over {args.seeds} seeds. Found: decodable at some layer, or for answers, used.")
    for is_signal, own in table.groupby("is_signal", sort=False):
        shown = own.drop(columns="is_signal").to_string(index=False, float_format=lambda x: f"{100 * x:.0f}", na_rep="")
        print(f"\n{'True signals' if is_signal else 'Impostors'}: {own['found'].mean():.1%} found\n{shown}")
    if failures := misses(table):
        raise SystemExit("\n".join(["", *failures]))


if __name__ == "__main__":
    main()
