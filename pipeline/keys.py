"""The names under which results are stored. A key covers all that changes the numbers, and nothing else."""

import hashlib
import inspect
import json
import pkgutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .. import data_gen
from .job import Job

# Raise it with any change to the numbers that extraction, probes, answers or interventions give.
METHOD_VERSION = 2
# Raise this one instead if only parsing or statistics change: tables are then rebuilt without a model.
TABLES_VERSION = 1


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def _user_code(kind: type) -> list[str]:
    """The source files of a user's class, so that editing them does not reuse old results."""
    modules = (inspect.getmodule(base) for base in kind.__mro__)
    built_in = ("diagram_probe", "builtins", "abc", "typing")
    own = [module for module in modules if module and module.__name__.split(".")[0] not in built_in]
    return [
        Path(file).read_text("utf-8") if (file := getattr(module, "__file__", None)) else _methods(kind)
        for module in own
    ]


def _methods(kind: type) -> str:
    """A class typed into a notebook has no file."""
    return "".join(inspect.getsource(method) for _, method in inspect.getmembers(kind, inspect.isfunction))


class Keys:
    def __init__(self, job: Job) -> None:
        config, aspect, family = job.config, job.config.aspect, job.checkpoint.family
        family_code = [] if config.model.family is None else [family, _user_code(pkgutil.resolve_name(family))]
        model = [METHOD_VERSION, job.checkpoint.identity, family_code, config.model.image_size, config.dtype]
        model.append(config.model.trust_remote_code)
        sampler = [aspect._target_, _user_code(type(job.aspect)), aspect.name, aspect.labels, aspect.options]
        self._states: list[Any] = [model, data_gen.VERSION, sampler, config.data.per_class, config.seed]
        self._recipe = [config.probe, _user_code(type(job.recipe))]
        self._layout = [asdict(config.layout), _user_code(type(job.layout))]
        self._job = job
        rest = [TABLES_VERSION, asdict(aspect), asdict(config.prompt), config.data.layouts]
        digest = _digest(self._states, self._recipe, self._layout, rest)
        self.job = f"{config.model.name}-{aspect.name}-{config.layout.name}-{digest[:12]}"

    def probes(self, component: str) -> str:
        # Image positions come before the text, and so cannot depend on it.
        text = [self._job.aspect.question, self._job.message()] if component == "lm_text" else None
        return f"{component}-{_digest(self._states, self._recipe, text)}"

    def predictions(self, component: str, subset: int) -> str:
        return f"{component}-{_digest(self.probes(component), self._layout, subset)}"

    def answers(self, condition: str, subset: int) -> str:
        job = self._job
        targets = self.probes("vision") if condition != "clean" and job.layout.is_fixed else None
        asked = [job.message(), job.aspect.choices, job.config.prompt.max_new_tokens]
        return f"{condition}-{_digest(self._states, self._layout, subset, asked, targets)}"
