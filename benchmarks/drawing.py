"""Sampling and drawing one diagram, averaged over every aspect and both splits. It has no peer."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from diagram_probe.data_gen import Dataset, evaluation_set, train_set
from diagram_probe.pipeline.config.building import build_layout
from diagram_probe.pipeline.config.schema import CONFIG_FOLDER
from diagram_probe.pipeline.launching.composing import compose, load_aspect

from .bench import Bench
from .measuring import Result, timed

ASPECTS = sorted(file.stem for file in CONFIG_FOLDER.glob("aspect/*.yaml"))
SIZE = 512


def _draw(data: Dataset) -> None:
    for sample in data:
        sample.image.load()


def measure(bench: Bench) -> Iterator[Result]:
    layout = build_layout(compose([]))
    times: dict[str, tuple[float, float]] = {}
    for name in ASPECTS:
        aspect = load_aspect(name)
        splits = {"training": partial(train_set, aspect), "test": partial(evaluation_set, aspect, layout, 0)}
        for split, sample in splits.items():
            _draw(sample(per_class=1, seed=1, size=SIZE))  # fonts and graph tables load once in a process
            data, sampling = timed(partial(sample, per_class=bench.settings.drawn_per_class, seed=0, size=SIZE))
            times[f"{name}'s {split} set"] = sampling / len(data), timed(partial(_draw, data))[1] / len(data)
    sampling, drawing = np.mean(list(times.values()), axis=0)
    slowest = max(times, key=lambda name: sum(times[name]))
    yield Result(
        name="Sampling and drawing a diagram",
        ours=sampling + drawing,
        notes=(
            f"{len(ASPECTS)} aspects × 2 splits at {SIZE} px: sampling {sampling * 1e3:.2f} ms, "
            f"drawing {drawing * 1e3:.2f} ms",
            f"the slowest is {slowest}, at {sum(times[slowest]) * 1e3:.2f} ms",
        ),
    )
