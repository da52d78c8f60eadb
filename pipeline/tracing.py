"""Activation patching between twins, and attention knockout, on some images of one test set."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
from torch import Tensor

from ..data_gen import Aspect, Dataset, Sample
from ..data_gen.dataset import DrawnSample
from ..data_gen.places import image_regions
from ..data_gen.seeding import generator
from ..data_gen.twins import twin_of, why_no_twins
from ..errors import UsageError
from ..interventions.activation_patching import answer_region, image_region, patch_from_twins, question_region
from ..interventions.knockout import knock_out
from ..models.adapter import Grid
from ..models.reruns.choices import comparable
from ..probing.answers.scores import rank_in_class
from .artefacts import Trace
from .console import progress_bar
from .evaluation import Evaluation
from .sources import Manifest

WHOLE_IMAGE = "whole image"


Streams = Callable[[np.ndarray], list[Tensor]]


def trace(instruments: Sequence[str], test: Evaluation) -> Iterator[tuple[str, Trace]]:
    try:
        comparable(test.engine.model, test.engine.prompts[0], list(test.job.aspect.wordings.values()))
    except UsageError as error:
        yield from ((name, _not_applicable(str(error))) for name in instruments)
        return
    rows = {name: _balanced_rows(test, name) for name in instruments}

    @cache
    def encoded() -> tuple[np.ndarray, list[Tensor]]:
        used = np.unique(np.concatenate(list(rows.values())))
        images = Dataset(test.data[row] for row in used)
        return used, test.engine.projector_inputs(f"{test.title}: reading {len(used)} images", images)

    def streams(wanted: np.ndarray) -> list[Tensor]:
        used, found = encoded()
        return [patches[used.searchsorted(wanted)] for patches in found]

    for name in instruments:
        yield name, (_twins if name == "twins" else _knockout)(test, rows[name], streams)


def _not_applicable(reason: str) -> Trace:
    return Trace({}, {"why_not": reason})


def _balanced_rows(test: Evaluation, instrument: str) -> np.ndarray:
    """Equally many independent images of each class, so that the model's standing preferences cancel."""
    rows = np.sort(np.unique(test.job.source.units(test.data), return_index=True)[1])
    per_class = min(test.job.traced_per_subset(instrument), np.bincount(test.classes[rows]).min())
    return np.asarray(rows[rank_in_class(test.classes[rows]) < per_class])


def _regions(test: Evaluation, pairs: Sequence[tuple[Sample, Sample | None]], grid: Grid) -> dict[str, np.ndarray]:
    """For each region, an (images, positions) mask."""
    whole = {WHOLE_IMAGE: np.ones((len(pairs), grid.size), bool)}
    if isinstance(test.job.source, Manifest) and not test.job.source.by_region:
        return whole
    found = [image_regions(sample, grid.rows, grid.cols, twin=twin) for sample, twin in pairs]
    return {name: np.array([masks[name] for masks in found]) for name in found[0]} | whole


def _twins(test: Evaluation, rows: np.ndarray, streams: Streams) -> Trace:
    job, engine, aspect = test.job, test.engine, test.job.aspect
    if reason := why_no_twins(aspect):
        return _not_applicable(reason)
    assert isinstance(aspect, Aspect)
    found = {
        row: (sample, twin)
        for row in rows
        if isinstance(sample := test.data[row], DrawnSample)
        and (twin := twin_of(aspect, sample, generator(job.config.seed, "twin", test.subset, row)))
    }
    if not found:
        return _not_applicable("no single edit of these diagrams changes their label")
    rows, pairs, twins = np.array(list(found)), list(found.values()), Dataset(twin for _, twin in found.values())

    model, prompt = engine.model, engine.prompts[0]
    tokens, patches = (_regions(test, pairs, model.grid(component)) for component in ("lm_image", "vision"))
    regions = {name: image_region(model, prompt, tokens[name], patches[name]) for name in tokens}
    regions |= {"question": question_region(prompt, len(rows)), "answer position": answer_region(prompt, len(rows))}
    layers = list(range(0, engine.depth("lm_text") + 1, job.config.twins.layer_step))
    inputs = streams(rows), engine.projector_inputs(f"{test.title}: reading {len(twins)} twins", twins)
    with progress_bar(f"{test.title}: patching from twins", len(rows)) as advance:
        asked = model, prompt, list(aspect.wordings.values()), *inputs, [*regions.values()]
        length = job.config.prompt.max_new_tokens
        logits = patch_from_twins(*asked, layers=layers, max_new_tokens=length, advance=advance)
    classes = {"classes": test.classes[rows], "twin_classes": job.source.classes(twins)}
    return Trace(
        {name: part.numpy() for name, part in vars(logits).items()} | classes, {"layers": layers, "regions": [*regions]}
    )


def _knockout(test: Evaluation, rows: np.ndarray, streams: Streams) -> Trace:
    model, prompt, size = test.engine.model, test.engine.prompts[0], test.job.config.knockout.window
    blocks = range(test.engine.depth("lm_text"))
    windows = list(dict.fromkeys([*(blocks[start : start + size] for start in blocks[::size]), blocks]))
    sources = {"question": prompt.question_mask, "answer position": prompt.answer_mask, "all text": ~prompt.image_mask}
    regions = _regions(test, [(test.data[row], None) for row in rows], model.grid("lm_image"))
    asked = model, prompt, list(test.job.aspect.wordings.values()), streams(rows)
    with progress_bar(f"{test.title}: attention knockout", len(rows)) as advance:
        cells, length = ([*sources.values()], [*regions.values()], windows), test.job.config.prompt.max_new_tokens
        logits = knock_out(*asked, *cells, max_new_tokens=length, advance=advance)
    names = {"sources": [*sources], "regions": [*regions], "windows": [(w[0], w[-1]) for w in windows]}
    return Trace({name: part.numpy() for name, part in vars(logits).items()} | {"classes": test.classes[rows]}, names)
