"""Filling the store with what some parts of a job need. The model is loaded only if something is missing."""

from collections.abc import Sequence
from typing import Any

from .artefacts import Artefacts
from .asking import Asking
from .engine import ENGINES
from .evaluation import Evaluation
from .job import Job
from .parts import TRACES
from .readers import Reader
from .tracing import trace
from .training import train_probes


def compute(job: Job, parts: Sequence[str], artefacts: Artefacts) -> dict[str, Any]:
    """Returns how the model was run, if it was."""
    facts: dict[str, Any] = {}
    for states in ENGINES:
        readers = [reader for reader in job.readers(parts) if reader.states == states]
        asked = parts if states == "model" else []
        facts |= _with_engine(states, job, parts, artefacts, readers, asked)
    return facts


def _with_engine(
    states: str, job: Job, parts: Sequence[str], artefacts: Artefacts, readers: Sequence[Reader], asked: Sequence[str]
) -> dict[str, Any]:
    def missing(subset: int) -> tuple[list[Reader], list[str], list[str]]:
        return (
            [reader for reader in readers if artefacts.predictions(reader, subset) is None],
            [name for name in job.conditions(asked) if artefacts.answers(name, subset) is None],
            [name for name in TRACES if name in asked and artefacts.trace(name, subset) is None],
        )

    work = [missing(subset) for subset in job.source.subsets]
    if not any(map(any, work)):
        return {}
    engine = ENGINES[states](job, parts, artefacts.folder)
    train_probes(engine, artefacts, list(dict.fromkeys(reader for unread, _, _ in work for reader in unread)))
    for subset in job.source.subsets:
        _evaluate(Evaluation(engine, artefacts, subset), *missing(subset))
    return {"device": engine.device, "batch_sizes": engine.batch_sizes}


def _evaluate(test: Evaluation, readers: list[Reader], conditions: list[str], instruments: list[str]) -> None:
    if readers:
        test.predict(readers, keep_projector_inputs=bool(conditions or instruments))
    asking = Asking(test)
    for condition in conditions:
        test.artefacts.save_answers(condition, test.subset, asking.answer(condition))
    for instrument in instruments:
        test.artefacts.save_trace(instrument, test.subset, trace(instrument, test))
