"""This project beside what a competent user would write, on the CPU with the same model, dtype and inputs.

Run it on an idle machine, from the repository root: `make bench`, or `python -m benchmarks.run [ROW ...]`.
Each row checks that the two sides' outputs agree, and the command fails if any do not.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields

import pandas as pd
import torch
import transformers

from . import answers, drawing, end_to_end, hidden_states, image_probe, patching, text_probes
from .bench import Bench, Settings
from .measuring import Result

ROWS: dict[str, Callable[[Bench], Iterator[Result]]] = {
    "end_to_end": end_to_end.measure,
    "image_probe": image_probe.measure,
    "text_probes": text_probes.measure,
    "answers": answers.measure,
    "states": hidden_states.measure,
    "drawing": drawing.measure,
    "patching": patching.measure,
}


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1e3:.2f} ms" if seconds < 0.1 else f"{seconds:.{3 if seconds < 1 else 1}f} s"


def _line(result: Result) -> dict[str, str]:
    agreed = "agree" if all(check.passed for check in result.checks) else "DIFFER"
    return {
        "Ours": _duration(result.ours),
        "Peer": _duration(result.peer),
        "Ratio": "" if result.peer is None else f"{result.peer / result.ours:.2f}×",
        "Outputs": agreed if result.checks else "",
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", default=list(ROWS), help="the rows to run")
    for option in fields(Settings):
        flag = f"--{option.name.replace('_', '-')}"
        parser.add_argument(flag, type=type(option.default), default=option.default, help=option.metadata["help"])
    options = vars(parser.parse_args(arguments))
    rows = options.pop("rows")
    if unknown := set(rows) - set(ROWS):
        parser.error(f"the rows are {', '.join(ROWS)}, got {', '.join(sorted(unknown))}")

    transformers.utils.logging.disable_progress_bar()
    bench, results = Bench(Settings(**options)), []
    print(f"{bench.settings.checkpoint}, {bench.dtype}, {torch.get_num_threads()} threads", flush=True)
    for row in rows:
        for result in ROWS[row](bench):
            results.append(result)
            times = ", ".join(f"{name.lower()} {value}" for name, value in _line(result).items() if value)
            print(f"\n{result.name}: {times}", *result.notes, *result.checks, sep="\n  ", flush=True)
    print(f"\n{pd.DataFrame(map(_line, results), [result.name for result in results]).to_string()}")
    if failed := [result.name for result in results if not all(check.passed for check in result.checks)]:
        raise SystemExit(f"the outputs differ, so these times mean nothing: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
