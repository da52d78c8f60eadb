"""Every feature that has no peer, through the command line and the Python API, at one size and at ten times that.

Run it on an idle machine, from the repository root: `make bench-features`.
The command's time includes start-up. The API's is that of a call in a process that has already run a job.
"""

import argparse
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import diagram_probe as dp
from diagram_probe.pipeline.console import console
from diagram_probe.pipeline.session.limits import GB

from .measuring import timed
from .paper_results import store_paper_jobs
from .processes import Usage, run_python

LAUNCH = ["-m", "diagram_probe.launch"]
LINE = "{:<34}{:<22}{:>10}{:>10}{:>10}"


@dataclass(frozen=True)
class Timing:
    work: str
    size: str
    command: Usage
    call: float | None

    def __str__(self) -> str:
        call = "" if self.call is None else f"{self.call:.2f} s"
        usage = f"{self.command.seconds:.2f} s", call, f"{self.command.memory / GB:.2f} GB"
        return LINE.format(self.work, self.size, *usage)


@dataclass(frozen=True)
class Trial:
    root: Path
    overrides: Sequence[str]
    """For every job."""
    scale: float
    memory_gb: float

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.root))

    def sizes(self, small: int, *, least: int = 2) -> tuple[int, int]:
        return max(round(small * self.scale), least), max(round(10 * small * self.scale), least)

    def job(self, folder: Path, *overrides: str) -> list[str]:
        return [*overrides, *self.overrides, f"results_dir={folder}"]

    def time(self, work: str, size: str, job: Callable[[], list[str]], *, call: bool = True) -> Timing:
        """`job` prepares a run and gives its overrides. The call, if it is timed, comes first."""
        with redirect_stdout(None):
            seconds = timed(partial(dp.run, job()))[1] if call else None
        return Timing(work, size, run_python([*LAUNCH, *job()]), seconds)

    def time_afresh(self, work: str, size: str, *overrides: str, call: bool = True) -> Timing:
        return self.time(work, size, lambda: self.job(self.folder(), *overrides), call=call)


def start_up(trial: Trial) -> Iterator[Timing]:
    yield Timing("--help", "", run_python([*LAUNCH, "--help"]), None)
    yield Timing("A mistyped key", "", run_python([*LAUNCH, "data.perclass=1"], status=2), None)
    yield trial.time_afresh("dry_run=true", "", "dry_run=true")
    yield trial.time("A finished job, run again", "", lambda: _smallest_job(trial))


def whole_job(trial: Trial) -> Iterator[Timing]:
    for large, per_class in enumerate(trial.sizes(10)):
        yield from _job_and_statistics(trial, per_class, call=not large)


def _job_and_statistics(trial: Trial, per_class: int, *, call: bool) -> Iterator[Timing]:
    settings = ["aspect=edge_direction", f"data.per_class={per_class}", f"memory_gb={trial.memory_gb}"]
    folder, size = trial.folder(), f"{14 * per_class:,} images"
    folders = iter([trial.folder()] * call + [folder])
    timing = trial.time("A whole job", size, lambda: trial.job(next(folders), *settings), call=call)
    yield timing
    if timing.command.memory > trial.memory_gb * GB:
        raise SystemExit(f"the job took more than memory_gb={trial.memory_gb}")

    def without_tables() -> list[str]:
        shutil.rmtree(folder / "jobs")
        return trial.job(folder, *settings, "stages=[probe,vqa,intervene]")

    yield trial.time("Its statistics, from the store", size, without_tables)


def ladder(trial: Trial) -> Iterator[Timing]:
    for large, per_class in enumerate(trial.sizes(5)):
        settings = ["aspect=edge_direction", "probe=ladder", "component=vision", "stages=[probe]", "data.layouts=1"]
        size = f"{6 * per_class:,} images"
        yield trial.time_afresh("The ladder, vision", size, *settings, f"data.per_class={per_class}", call=not large)


def audit(trial: Trial) -> Iterator[Timing]:
    for count in trial.sizes(1000):
        settings = ["aspect=in_degree", "stages=[audit]", f"audit.min_train={count}", f"audit.min_test={4 * count}"]
        yield trial.time_afresh("The audit", f"{6 * count:,} diagrams", *settings)


def own_images(trial: Trial) -> Iterator[Timing]:
    for per_class in trial.sizes(250, least=10):
        manifest, lines = trial.folder() / "images.csv", ["image,label"]
        data = dp.make_dataset("node_color", split="test", layout="random", per_class=per_class, layouts=1, size=256)
        for number, sample in enumerate(data):
            sample.image.save(manifest.with_name(f"{number}.png"), compress_level=1)
            lines.append(f"{number}.png,{sample.label}")
        manifest.write_text("\n".join(lines))
        size, settings = f"{len(data):,} rows", [f"data.manifest={manifest}", "data.question=Which", "stages=[audit]"]
        yield _time_function("load_manifest", size, manifest)
        yield trial.time_afresh("The audit of own images", size, *settings)


def export_data(trial: Trial) -> Iterator[Timing]:
    for per_class in trial.sizes(10):
        settings = ["stages=[export_data]", f"data.per_class={per_class}"]
        yield trial.time_afresh("Exporting a dataset", f"{56 * per_class:,} images", *settings)


def stored_results(trial: Trial) -> Iterator[Timing]:
    for large, count in enumerate(min(round(jobs * trial.scale) or 1, 44) for jobs in (4.4, 44)):
        folder, size = trial.folder(), f"{count} jobs"
        store_paper_jobs(folder, count)
        yield _time_function("load_results", size, folder)
        report = trial.time("The report", size, partial(trial.job, folder, "stages=[report]"))
        yield replace(report, size=f"{size}, {(folder / 'report.html').stat().st_size / 1e6:.1f} MB")
        yield trial.time(
            "Exporting figures and tables", size, partial(trial.job, folder, "stages=[export]"), call=not large
        )


ROWS = {row.__name__: row for row in (start_up, whole_job, ladder, audit, own_images, export_data, stored_results)}


def _time_function(name: str, size: str, path: Path) -> Timing:
    """Its command is a script of one call."""
    script = run_python(["-c", f"import sys, diagram_probe as dp; dp.{name}(sys.argv[1])", str(path)])
    return Timing(name, size, script, timed(partial(getattr(dp, name), path))[1])


def _smallest_job(trial: Trial) -> list[str]:
    size = ["data.per_class=2", "data.layouts=1", "audit.min_train=0", "audit.min_test=0"]
    return trial.job(trial.root / "smallest", "aspect=edge_style", *size)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", default=list(ROWS), help="the rows to run")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every size")
    parser.add_argument("--memory-gb", type=float, default=2.5, help="whole_job: memory_gb, which it must keep to")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="an override for every job")
    options = parser.parse_args(arguments)
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"the rows are {', '.join(ROWS)}, got {', '.join(sorted(unknown))}")

    with TemporaryDirectory() as root, console.capture():
        trial = Trial(Path(root), options.set, options.scale, options.memory_gb)
        dp.run(_smallest_job(trial))
        print(LINE.format("Work", "Size", "Command", "API", "Memory"))
        for row in options.rows:
            for timing in ROWS[row](trial):
                print(timing, flush=True)


if __name__ == "__main__":
    main()
