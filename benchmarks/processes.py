"""The time and memory of a command."""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from time import perf_counter, sleep

import psutil

SAMPLE_SECONDS = 0.02


@dataclass(frozen=True)
class Usage:
    seconds: float
    memory: int
    """The peak, in bytes, without mapped files: the system can drop those, as it does a spilled layer's pages."""


def run_python(arguments: Sequence[str], *, status: int = 0) -> Usage:
    """Run Python with these arguments. It must end with this exit status."""
    with TemporaryFile("w+") as output:
        start, peak = perf_counter(), 0
        process = psutil.Popen([sys.executable, *arguments], stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                memory = process.memory_info()
                peak = max(peak, memory.rss - getattr(memory, "shared", 0))
            sleep(SAMPLE_SECONDS)
        seconds = perf_counter() - start
        if process.returncode != status:
            output.seek(0)
            raise SystemExit(f"{' '.join(arguments)} ended with status {process.returncode}:\n{output.read()}")
    return Usage(seconds, peak)
