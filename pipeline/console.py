"""Messages and progress bars. They go to standard error, and are never read as markup."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False)

LOG_EVERY_SECONDS = 60
LONG_STEP_SECONDS = 5


def say(message: str, style: str | None = None) -> None:
    console.print(message, style=style, soft_wrap=True)


@cache
def warn(message: str) -> None:
    say(f"warning: {message}", "yellow")


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """A live bar in a terminal, and a line each minute in a log file. Long steps leave their time behind."""
    live = console.is_terminal and not console.is_jupyter  # there a bar needs ipywidgets
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    bar = Progress(
        *columns,
        TimeRemainingColumn(),
        console=console,
        disable=not live,
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=600,
    )
    task = bar.add_task(description, total=total)
    start = logged = monotonic()

    def advance(amount: int) -> None:
        nonlocal logged
        bar.advance(task, amount)
        if not live and monotonic() - logged > LOG_EVERY_SECONDS:
            logged, done = monotonic(), bar.tasks[0].completed / total
            say(f"{description}: {done:.0%}, about {(logged - start) * (1 / done - 1) / 60:.0f} min left")

    with bar:
        yield advance
    if (seconds := monotonic() - start) > LONG_STEP_SECONDS:
        say(f"{description}: {seconds:.0f} s")
