"""The command line."""

import sys
from collections.abc import Sequence

import hydra
from hydra._internal.utils import get_args_parser

from ..errors import UsageError
from .config import CONFIG_MODULE
from .console import say
from .sweep import expand


def main() -> None:
    args = get_args_parser().parse_intermixed_args()
    if args.help or args.hydra_help or args.cfg or args.info or args.shell_completion:
        # These only print, and Hydra does that itself.
        hydra.main(f"pkg://{CONFIG_MODULE}", "config", version_base="1.3")(lambda config: None)()
        return
    try:
        if args.config_name or args.config_path or args.experimental_rerun:
            raise UsageError("add your own config files with --config-dir, and choose them by group")
        sys.exit(_run(args.overrides, multirun=args.multirun, config_dir=args.config_dir))
    except UsageError as error:
        say(f"error: {error}", "red")
        sys.exit(2)
    except KeyboardInterrupt:
        say("Interrupted. The same command resumes from what was finished.")
        sys.exit(130)


def _run(overrides: Sequence[str], *, multirun: bool, config_dir: str | None) -> int:
    requests = expand(overrides, multirun=multirun, config_dir=config_dir)
    from rich.console import Console

    from ..reporting.outputs.terminal import summary_table
    from .command import execute  # only a valid command pays for these imports

    summary = execute(requests)
    if len(summary.results.jobs):
        Console().print(summary_table(summary.results))
    for name, path in dict.fromkeys(summary.written):
        print(f"{name}: {path}")
    if len(requests) > 1 and summary.failures:
        say(f"{len(summary.failures)} of {len(requests)} jobs failed:", "red")
    for title, reason in summary.failures:
        say(f"error: {title}: {reason}", "red")
    return 1 if summary.failures else 0
