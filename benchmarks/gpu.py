"""The paper's four architectures on a GPU, at full size with random weights, so that nothing is downloaded.

It measures node colour's training pass, probes and answers, and projects from them the time for all 11 aspects.
Run it from the repository root: `make bench-gpu`, or `python -m benchmarks.gpu [FAMILY ...]`.
"""

import argparse
import gc
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch

import diagram_probe as dp
from diagram_probe.data_gen import Question
from diagram_probe.data_gen.dataset import Pictures
from diagram_probe.errors import UsageError
from diagram_probe.models.components import COMPONENTS
from diagram_probe.models.machine import choose_device, choose_dtype, keep_freed_memory
from diagram_probe.pipeline.job import Job
from diagram_probe.pipeline.launching.composing import load_aspect
from diagram_probe.pipeline.measuring.series import Series
from diagram_probe.pipeline.session.limits import GB, memory_limit
from diagram_probe.pipeline.session.workspace import Workspace
from diagram_probe.probing.annotations import classes_of
from diagram_probe.probing.codes import encode
from diagram_probe.probing.probe import Probe
from diagram_probe.probing.recipes import LinearRecipe
from diagram_probe.reporting.text import CONDITIONS

from .architectures import SIZES, build
from .bench import plan_job
from .conditions import answer_all, region_conditions
from .drawing import ASPECTS
from .measuring import Value, timed

PAPER_PER_CLASS, PAPER_LAYOUTS = 100, 5


@dataclass(frozen=True, kw_only=True)
class Speed:
    """In seconds. `fit` (the shared probe), `located` and `predict` are for one layer, on all `images`."""

    images: int
    per_image: float
    per_answer: float
    fit: dict[str, float]
    located: dict[str, float]
    predict: dict[str, float]
    layers: dict[str, int]


def _timed_on(device: str, work: Callable[[], Value]) -> tuple[Value, float]:
    def finished(value: Value) -> Value:
        torch.get_device_module(device).synchronize(device)
        return value

    torch.get_device_module(device).synchronize(device)
    return timed(lambda: finished(work()))


def measure(family: str, job: Job, device: str, scratch: Path, *, tiny: bool) -> Speed:
    model = build(family, device, getattr(torch, choose_dtype(None, device)), tiny=tiny)
    clock, size = partial(_timed_on, device), model.image_size[0]
    prompt, train = model.prompt(job.aspect.question, job.message()), job.source.train_set(size)
    y = torch.from_numpy(classes_of(job.aspect, train))

    # A job answers `per_class` images at a time, since those share an order of the choices.
    test = job.source.evaluation_set(0, size)[: job.config.data.per_class]
    streams = [patches.to(device) for patches in model.projector_inputs(Pictures(test))]
    choices, length = list(job.aspect.wordings.values()), job.config.prompt.max_new_tokens
    answer = partial(answer_all, model, streams, prompt, choices=choices, max_new_tokens=length)
    answer({"clean": None})  # a warm-up, for the training pass too
    conditions = region_conditions(model, test)
    _, answering = clock(partial(answer, conditions))
    streams.clear()

    allocate = Workspace(memory_limit(None), scratch, device).allocate
    layers = model.extract(Pictures(train), allocate=allocate).layers(prompt, COMPONENTS)
    extracting = 0.0
    fit: dict[str, float] = {}
    located: dict[str, float] = {}
    predict: dict[str, float] = {}
    while (step := clock(partial(next, layers, None)))[0] is not None:
        found, extracting = step[0], extracting + step[1]
        if found.layer == model.adapter.depth(found.component) // 2:
            fitting = partial(dp.fit_probe, per_position=found.component == "lm_text", device=device)
            if not fit:
                fitting(found.states[:, :2], y)  # loads the solver's libraries
            probe, fit[found.component] = clock(partial(fitting, found.states, y))
            own, grid = Series.of(found.component, LinearRecipe("linear", None)), model.grid(found.component)
            known = own.annotations(job, train[: own.train_images(job.source)], (grid.rows, grid.cols))
            locating = partial(own.recipe.train, found.states[: len(known.data)], known, seed=0, device=device)
            locating()  # a job finds the targets' places once, for all layers
            _, located[found.component] = clock(locating)
            del locating
            _, predict[found.component] = clock(partial(_predict, probe, found.states, len(choices)))
        del found, step  # or the last vision layer would outlive its use
    return Speed(
        images=len(train),
        per_image=extracting / len(train),
        per_answer=answering / len(test) / len(conditions),
        fit=fit,
        located=located,
        predict=predict,
        layers={name: model.adapter.depth(name) + 1 for name in COMPONENTS},
    )


def _predict(probe: Probe, states: torch.Tensor, labels: int) -> None:
    encode(probe.logits(states).cpu().numpy(), labels=labels)


def _text_positions(aspect: Question) -> int:
    """A token for each word or mark, and the answer position."""
    return len(re.findall(r"\w+|\S", aspect.question)) + 1


def projected_seconds(speed: Speed, measured: Question, aspects: Sequence[Question]) -> float:
    """At the paper's size, if all costs are linear in the images, and the text probes' in the tokens too."""
    total = 0.0
    for aspect in aspects:
        labelled = PAPER_PER_CLASS * len(aspect.labels)
        train, test = 2 * labelled, PAPER_LAYOUTS * labelled
        total += (train + test) * speed.per_image + len(CONDITIONS) * test * speed.per_answer
        for name, layers in speed.layers.items():
            scale = _text_positions(aspect) / _text_positions(measured) if name == "lm_text" else 1
            seconds = train * (speed.fit[name] + speed.located[name]) + 2 * test * speed.predict[name]
            total += layers * scale * seconds / speed.images
    return total


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("families", nargs="*", metavar="FAMILY", default=list(SIZES), help="the models to run")
    parser.add_argument("--device", default="cuda", help="cuda or cuda:N; cpu needs --tiny")
    parser.add_argument("--tiny", action="store_true", help="toy models, to check that the script runs")
    parser.add_argument("--per-class", type=int, default=PAPER_PER_CLASS, help="diagrams of each colour")
    parser.add_argument("--answer-tokens", type=int, default=3, help="of each answer, its end included")
    args = parser.parse_args(arguments)
    if unknown := set(args.families) - set(SIZES):
        parser.error(f"the families are {', '.join(SIZES)}, got {', '.join(sorted(unknown))}")
    try:
        on_gpu = choose_device(args.device) != "cpu"
    except UsageError as error:
        raise SystemExit(f"this benchmark needs a CUDA GPU: {error}. On a CPU, run `make bench`") from None
    if not (on_gpu or args.tiny):
        parser.error("--device cpu needs --tiny: the full models would take hours")

    keep_freed_memory()  # as loading a checkpoint does
    sizes = [f"data.per_class={args.per_class}", f"prompt.max_new_tokens={args.answer_tokens}"]
    job, aspects = plan_job(["aspect=node_color", "stages=[audit]", *sizes]), list(map(load_aspect, ASPECTS))
    where = torch.cuda.get_device_name(args.device) if on_gpu else "CPU"
    print(f"{where}, {choose_dtype(None, args.device)}, {'toy' if args.tiny else 'full-size'} models, random weights")
    table = {}
    for family in args.families:
        print(f"Measuring {family}", flush=True)
        with TemporaryDirectory() as scratch:
            speed = measure(family, job, args.device, Path(scratch), tiny=args.tiny)
        table[family] = {
            "Extraction, images/s": 1 / speed.per_image,
            "Answers/s": 1 / speed.per_answer,
            **{f"One {name} layer's located probes, s": speed.located[name] for name in COMPONENTS},
            **{f"One {name} layer's shared probes, s": speed.fit[name] for name in COMPONENTS},
            "Peak GPU memory, GB": torch.cuda.max_memory_allocated(args.device) / GB if on_gpu else None,
            f"PROJECTED: {len(aspects)} aspects, min": projected_seconds(speed, job.aspect, aspects) / 60,
        }
        gc.collect()
        if on_gpu:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(args.device)
    print(pd.DataFrame(table, dtype=float).to_string(float_format="{:.2f}".format, na_rep="none"))
    print(
        f"The last line is a projection, not a measurement, for {PAPER_PER_CLASS} diagrams per class and "
        f"{PAPER_LAYOUTS} layouts. It assumes node colour's\nprompt, answers of {args.answer_tokens} tokens, and "
        "probes that converge as they do on random weights. It leaves out loading, the audit,\ndrawing the controls, "
        "the statistics and the report."
    )


if __name__ == "__main__":
    main()
