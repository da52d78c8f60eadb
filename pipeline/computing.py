"""Filling the store with what some parts of a job need. The model is loaded only if something is missing."""

from collections.abc import Sequence
from typing import Any

from .artefacts import Artefacts
from .asking import Asking
from .engine import ENGINES, Engine
from .evaluation import Evaluation
from .job import Job
from .parts import TRACES
from .readers import Reader
from .tracing import trace
from .training import train_probes


def compute(job: Job, parts: Sequence[str], artefacts: Artefacts) -> dict[str, Any]:
    """Returns how the model was run, if it was."""
    facts = _trace(job.tracing, [part for part in parts if part in TRACES], artefacts)
    for states in ENGINES:
        facts |= _read_and_ask(states, job, [part for part in parts if part not in TRACES], artefacts)
    return facts


def _trace(job: Job, instruments: list[str], artefacts: Artefacts) -> dict[str, Any]:
    work = [[name for name in instruments if artefacts.trace(name, subset) is None] for subset in job.source.subsets]
    if not any(work):
        return {}
    engine = Engine(job, instruments, artefacts.folder)
    for subset, missing in enumerate(work):
        for instrument, found in trace(missing, Evaluation(engine, artefacts, subset)):
            artefacts.save_trace(instrument, subset, found)
    return engine.facts


def _read_and_ask(states: str, job: Job, parts: list[str], artefacts: Artefacts) -> dict[str, Any]:
    readers = [reader for reader in job.readers(parts) if reader.states == states]
    conditions = job.conditions(parts) if states == "model" else []

    def missing(subset: int) -> tuple[list[Reader], list[str]]:
        return (
            [reader for reader in readers if artefacts.predictions(reader, subset) is None],
            [name for name in conditions if artefacts.answers(name, subset) is None],
        )

    work = [missing(subset) for subset in job.source.subsets]
    if not any(map(any, work)):
        return {}
    engine = ENGINES[states](job, parts, artefacts.folder)
    train_probes(engine, artefacts, list(dict.fromkeys(reader for unread, _ in work for reader in unread)))
    for subset in job.source.subsets:
        _evaluate(Evaluation(engine, artefacts, subset), *missing(subset))
    return engine.facts


def _evaluate(test: Evaluation, readers: list[Reader], conditions: list[str]) -> None:
    if readers:
        test.predict(readers, keep_projector_inputs=bool(conditions))
    asking = Asking(test)
    for condition in conditions:
        test.artefacts.save_answers(condition, test.subset, asking.answer(condition))
