"""The command line."""

import sys
from argparse import Namespace

import hydra
from hydra._internal.utils import get_args_parser
from rich.console import Console

from ..errors import UsageError
from .console import say
from .launching.composing import CONFIG_MODULE, Composer
from .launching.sweeps import Sweep


def main() -> None:
    try:
        sys.exit(_run(get_args_parser().parse_intermixed_args()))
    except UsageError as error:
        say(f"error: {error}", "red")
        sys.exit(2)
    except KeyboardInterrupt:
        say("Interrupted. The same command resumes from what was finished.")
        sys.exit(130)


def _run(args: Namespace) -> int:
    if args.help or args.hydra_help or args.cfg or args.info or args.shell_completion:
        Composer(args.config_dir)  # tells Hydra of the stages' settings. These only print, and Hydra does that itself
        hydra.main(f"pkg://{CONFIG_MODULE}", "config", version_base="1.3")(lambda config: None)()
        return 0
    if args.config_name or args.config_path or args.experimental_rerun:
        raise UsageError("add your own config files with --config-dir, and choose them by group")
    sweep = Sweep(args.overrides, multirun=args.multirun, config_dir=args.config_dir)
    from ..reporting.outputs.terminal import summary_table
    from .launching.command import execute  # only a valid command pays for these imports

    summary = execute(sweep)
    if len(summary.results.jobs):
        Console().print(summary_table(summary.results))
    for name, path in dict.fromkeys(summary.written):
        print(f"{name}: {path}")
    if summary.jobs > 1 and summary.failures:
        say(f"{len(summary.failures)} of {summary.jobs} jobs failed:", "red")
    for title, reason in summary.failures:
        say(f"error: {title}: {reason}", "red")
    return 1 if summary.failures else 0
