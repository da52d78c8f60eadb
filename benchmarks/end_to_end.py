"""One aspect through every layer, component and stage, from loading the model to the tables, with no report.

Both sides draw the diagrams, search the same penalties for every shared probe, score each position and answer under
the paper's three conditions. We also fit the located probes, answer under four more conditions, audit the diagrams,
check the model, compute intervals and verdicts, and store it all.

The layout is random, so that both sides patch the same target regions. In a fixed layout the probes choose the
targets, and at this size they often choose none, which leaves the intervention out.
"""

from collections.abc import Iterator
from tempfile import TemporaryDirectory

import pandas as pd

import diagram_probe as dp

from .bench import Bench, plan_job
from .equal_loss import PENALTIES
from .measuring import Check, Result, timed
from .peer_study import PeerStudy

SCORES = ["paper_accuracy"]


def measure(bench: Bench, *extra: str) -> Iterator[Result]:
    """`extra` are more overrides for the job."""
    settings = bench.settings
    size = [f"aspect={settings.aspect}", f"layout={settings.layout}"]
    size += [f"data.per_class={settings.per_class}", f"data.layouts={settings.layouts}"]
    overrides = [*bench.overrides, *size, "stages=[probe,vqa,intervene]", "wandb.mode=disabled", *extra]
    job = plan_job(overrides)
    with TemporaryDirectory() as folder:
        results, ours = timed(lambda: dp.run([*overrides, f"results_dir={folder}"]))
        our_positions, our_answers, vqa = results.positions, results.answers, results.vqa.set_index("condition")
    study, loading = timed(lambda: PeerStudy(job, bench.load_peer()))
    (positions, answers), seconds = timed(study.run)

    # Rounding and the solvers' tolerances can tip a probe into another penalty, so only the means must be close.
    keys = ["component", "layer", "subset", "position"]
    errors = (our_positions.set_index(keys)[SCORES] - positions.set_index(keys)[SCORES]).abs().mean(axis=1)
    limit = bench.limit(float32=0.03, bfloat16=0.1)
    checks = [
        Check(f"{component}: mean difference in a position's scores", found.mean(skipna=False), limit)
        for component, found in errors.groupby("component")
    ]
    paired = pd.merge(answers, our_answers, on=["condition", "subset", "image"])
    differing = (paired["text_x"] != paired["text_y"]).mean()
    checks.append(Check("share of answers that differ", differing, bench.limit(float32=0.05, bfloat16=0.25)))

    source, asked = job.source, answers["condition"].value_counts()
    yield Result(
        name="One aspect end to end",
        ours=ours,
        peer=loading + seconds,
        notes=(
            f"{' '.join(size)}: {source.train_images} training and {source.test_images * settings.layouts} test images",
            f"both search {len(PENALTIES)} penalties for every probe; each solver at its default tolerance",
            f"{vqa['patched_ratio']['paper_patched']:.1%} of the patches are our targets; the peer's answers: "
            + ", ".join(f"{count} {condition}" for condition, count in asked.items()),
            "the peer's time: " + ", ".join(f"{step} {spent:.0f} s" for step, spent in study.seconds.items()),
        ),
        checks=tuple(checks),
    )
