"""The CPU time and size of the report, for one job and for the paper's 44.

The results are made up, but have the rows of real ones: each model's depths and grids, five layouts, and 100 images
of each class. The time is that of the page and the summary figure, from frames in memory.
"""

import argparse
import io
import runpy
from pathlib import Path
from time import process_time

from diagram_probe.reporting.figures import summary_figure
from diagram_probe.reporting.report import render_report
from diagram_probe.reporting.results import Results


def measure(name: str, results: Results) -> str:
    start = process_time()
    page = render_report(results)
    summary_figure(results).savefig(io.BytesIO(), format="png")
    rows = f"{len(results.positions) + len(results.baseline_positions):,} positions, {len(results.answers):,} answers"
    print(f"{name} ({rows}): {process_time() - start:.1f} s of CPU, {len(page.encode()) / 1e6:.1f} MB")
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baselines", action="store_true", help="add every baseline, and the maps without ⊥")
    parser.add_argument("--page", type=Path, help="keep the sweep's page here")
    args = parser.parse_args()
    synthetic = runpy.run_path(str(Path(__file__).parents[1] / "tests/reporting/synthetic_results.py"))
    measure("1 job", synthetic["paper_job"]("qwen3", "node_color", baselines=args.baselines))
    page = measure("44 jobs", synthetic["paper_sweep"](baselines=args.baselines))
    if args.page:
        args.page.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
