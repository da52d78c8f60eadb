import multiprocessing
import subprocess
import sys

import pandas as pd

from diagram_probe.pipeline.launching.composing import compose
from diagram_probe.pipeline.plan import prepare
from diagram_probe.pipeline.runner import make_scoring

EAGER = "probe._target_=eager_recipe.EagerRecipe"
FRAMES = ("layers", "positions", "vqa", "answers")


def assert_same_tables(found, expected, but=()):
    for name in FRAMES:
        frames = (getattr(results, name).drop(columns=list(but), errors="ignore") for results in (found, expected))
        pd.testing.assert_frame_equal(*frames, check_exact=True)


def plan_of(settings):
    return prepare(compose(settings))


def scoring_of(settings):
    """For making tables from artefacts that a test has written."""
    return make_scoring(plan_of(settings), 64)


def launch(*arguments, cwd):
    command = [sys.executable, "-m", "diagram_probe.launch", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def start(work):
    """Run in a child process that has everything imported already."""
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    return child


def artefact_stamps(root):
    """Changes for any file that is written again."""
    files = [file for kind in ("probes", "predictions", "answers") for file in root.glob(f"{kind}/*")]
    return {file: file.stat().st_mtime_ns for file in files}
