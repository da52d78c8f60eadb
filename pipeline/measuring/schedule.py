"""Filling the store with a job's measurements. A model is loaded only if something is missing."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np

from ...errors import UsageError
from ...models.answers.wordings import Wordings
from ...models.loading import ModelSpec
from ...models.machine import choose_device
from ...models.self_check import check_question
from ..job import Job
from ..session.limits import memory_limit
from ..session.session import Session, is_loaded
from ..session.workspace import Workspace
from .demand import BATCH_BYTES, by_weights, check_room, estimate, least_spec, whole_spec
from .measurement import Measurement, Weights
from .series import Series
from .testset import TestSet


def measure(job: Job, wanted: Sequence[Measurement]) -> dict[str, Any]:
    """Returns how the model was run, if it was."""
    facts: dict[str, Any] = {}
    for weights, own in by_weights(job, wanted).items():
        if any(_missing(job, own, subset) for subset in job.source.subsets):
            facts |= _measure_with(_session(job, weights, own), job, own)
    return facts


def _missing(job: Job, wanted: Sequence[Measurement], subset: int) -> list[Measurement]:
    return [measurement for measurement in wanted if job.store.get(measurement.key(job, subset)) is None]


def _session(job: Job, weights: Weights, wanted: Sequence[Measurement]) -> Session:
    """Refuses a job that cannot fit, then loads the model."""
    whole = whole_spec(job, weights, choose_device(job.config.device))
    spec = least_spec(whole, wanted)
    if spec != whole and is_loaded(whole):  # it serves too, and a sweep's next job may need it again
        with suppress(UsageError):  # unless it leaves this job no room
            return _session_of(whole, job, wanted)
    return _session_of(spec, job, wanted)


def _session_of(spec: ModelSpec, job: Job, wanted: Sequence[Measurement]) -> Session:
    config = job.config
    demand = estimate(job, wanted, spec, on_gpu=spec.device != "cpu", limit=memory_limit(config.memory_gb))
    check_room(demand, spec, job.store.root)
    workspace = Workspace(demand.budget, job.store.scratch, spec.device)
    return Session(spec, workspace, batch_size=config.batch_size, batch_bytes=BATCH_BYTES + demand.spare)


def _measure_with(session: Session, job: Job, wanted: Sequence[Measurement]) -> dict[str, Any]:
    model, aspect = session.model, job.aspect
    prompt = model.prompt(aspect.question, job.message(), job.config.prompt.probe_choices)
    check_question(model, prompt)
    Wordings(model.vocabulary, prompt, list(aspect.wordings.values()))  # refused now, not after the probes are fitted
    for subset in job.source.subsets:
        # Series go first, since their pass leaves the projector inputs that the others start from.
        if missing := sorted(_missing(job, wanted, subset), key=lambda own: not isinstance(own, Series)):
            _measure_on(TestSet(job, session, subset), missing)
    return session.facts(prompt)


def _measure_on(test: TestSet, missing: Sequence[Measurement]) -> None:
    test.wanted = np.unique(np.concatenate([measurement.rows(test) for measurement in missing]))
    for kind, alike in groupby(missing, lambda measurement: type(measurement)):
        for measurement, artefact in kind.measure_together(list(alike), test):
            test.job.store.put(measurement.key(test.job, test.subset), artefact)
