"""The names under which results are stored. A key covers all that changes the numbers, and nothing else."""

import hashlib
import json
import pkgutil
from dataclasses import asdict
from typing import Any

from .job import Job
from .readers import Reader
from .sources import Manifest
from .user_code import user_code

# Raise it with any change to the numbers that extraction, probes, answers or interventions give.
METHOD_VERSION = 3
# Raise this one instead if only parsing, statistics or the audit change: tables are then rebuilt without a model.
TABLES_VERSION = 4


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def _model(job: Job) -> list[Any] | None:
    if job.checkpoint is None:
        return None
    model, family = job.config.model, job.checkpoint.family
    code = [] if model.family is None else [family, user_code(pkgutil.resolve_name(family))]
    return [METHOD_VERSION, job.checkpoint.identity, code, model.image_size, job.config.dtype, model.trust_remote_code]


class Keys:
    def __init__(self, job: Job) -> None:
        config, source, model = job.config, job.source, _model(job)
        self._job, self._testing = job, source.testing
        self._states = [model, *source.sampling, config.seed]
        self._asked = [
            job.aspect.question,
            job.message(),
            job.aspect.choices,
            job.aspect.wordings,
            config.prompt.max_new_tokens,
        ]
        self.dataset = _digest(source.sampling, config.seed, source.testing, len(source.subsets))
        self.audit = _digest(TABLES_VERSION, self.dataset, asdict(config.audit))
        groups: tuple[Any, ...] = (
            config.aspect,
            config.prompt,
            config.audit,
            config.twins,
            config.knockout,
            config.dose,
        )
        settings = [
            *map(asdict, groups),
            config.trace_dtype,
            config.paper_measures,
            config.probe,
            [user_code(type(rung.recipe)) for rung in job.rungs],
        ]
        if isinstance(source, Manifest):  # another seed brings no new images, so it must not be pooled
            settings.append(config.seed)
        self.variant = _digest(TABLES_VERSION, model, source.sampling, source.testing, len(source.subsets), settings)
        """Shared by the jobs that differ in their seed alone."""
        digest = _digest(self.variant, config.seed)
        self.job = f"{job.model_name}-{config.aspect.name}-{config.layout.name}-{digest[:12]}"

    def probes(self, reader: Reader) -> str:
        # Image positions come before the text, and so cannot depend on it.
        text = [self._asked, self._job.config.prompt.probe_choices] if reader.component == "lm_text" else None
        recipe = [reader.rung.settings, user_code(type(reader.rung.recipe)), reader.baseline, reader.shared]
        return f"{reader.component}-{_digest(self._states, recipe, text)}"

    def lead_in(self, random_weights: bool) -> str:
        return f"lead_in-{_digest(self._states, self._asked, random_weights)}"

    def predictions(self, reader: Reader, subset: int) -> str:
        return f"{reader.component}-{_digest(self.probes(reader), self._testing, subset)}"

    def answers(self, condition: str, subset: int) -> str:
        job = self._job
        chooser = None if condition in ("clean", "blank", "other_question") else job.target_reader
        targets = [chooser and self.probes(chooser), condition.startswith("paper_") and job.config.paper_measures]
        return f"{condition}-{_digest(self._states, self._testing, subset, self._asked, targets)}"

    def trace(self, instrument: str, subset: int) -> str:
        """For the logits of `twins` or `knockout`."""
        job, config = self._job, self._job.config
        step = config.twins.layer_step if instrument == "twins" else config.knockout.window
        asked = [self._asked, config.prompt.probe_choices, job.traced_per_subset(instrument), step]
        states = [_model(job.tracing), *self._states[1:]]
        return f"{instrument}-{_digest(states, self._testing, subset, asked)}"
