"""What one job is to do: its identity, its stages, and the parts that are still to be made.

A job is identified by its model, images, prompt and seed, and by those settings of its stages that are not at their
defaults. So a stage that is run later joins the job, and a setting that none of its stages uses makes no new one.
"""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..models.checkpoint import find_checkpoint
from ..models.machine import choose_dtype
from ..reporting.results.tables import NO_MODEL
from .config.schema import Config, SharedSettings
from .job import Job
from .measuring.measurement import Measurement
from .registry import asked_stages, build_stages, shared_settings
from .sources import Drawn, Manifest
from .stage import Part, Stage
from .store.keys import TABLES_VERSION, code_digest, describe, digest
from .store.records import job_folder, read_record, record_path, record_paths


@dataclass(frozen=True)
class Plan:
    job: Job
    """Its `stage_settings` hold only those that are part of its identity."""
    idle: dict[str, Any] = field(default_factory=dict)
    """The settings that were changed from their defaults, and that none of its stages uses."""

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """Every stage that there is, with this job's settings."""
        return build_stages(self.job.config)

    @cached_property
    def asked(self) -> list[Stage]:
        return [self.stages[kind.name] for kind in asked_stages(self.job.config)]

    @cached_property
    def variant(self) -> str:
        """Shared by the jobs that differ in their seed alone."""
        job, source = self.job, self.job.source
        images = source.training_description, source.test_description, len(source.subsets)
        seed = job.config.seed if isinstance(source, Manifest) else None  # brings no new images, so is not pooled
        described = _described(job.config)
        settings = {name: described[name] for name in job.config.stage_settings}
        prompt = job.checkpoint and job.prompt_description
        return digest(TABLES_VERSION, job.model_description, prompt, images, seed, settings)

    @cached_property
    def id(self) -> str:
        config = self.job.config
        return (
            f"{self.job.model_name}-{config.aspect.name}-{config.layout.name}-{digest(self.variant, config.seed)[:12]}"
        )

    def joined(self, others: Collection[str] = ()) -> "Plan":
        """As part of a job whose other stages use its idle settings, if one is stored or has an id in `others`."""
        for count in range(len(self.idle), 0, -1):
            for chosen in combinations(self.idle.items(), count):
                config = replace(self.job.config, stage_settings=self.job.config.stage_settings | dict(chosen))
                plan = Plan(replace(self.job, config=config))
                if plan.id in others or job_folder(self.job.store, plan.id).is_dir():
                    return plan
        return self

    @cached_property
    def asked_parts(self) -> list[tuple[Stage, Part]]:
        """Some of these may not apply."""
        parts = [(stage, part) for stage in self.asked for part in stage.parts(self.job)]
        for stage, part in parts:
            if part.measurements and not stage.needs_model:
                raise UsageError(
                    f"stage {stage.name} reads measurements of the model, so it needs `needs_model = True`"
                )
        return parts

    def parts(self, finished: Collection[str] = ()) -> list[tuple[Stage, Part]]:
        """Those that apply, and those that join them or the `finished` ones."""
        parts = [(stage, part) for stage, part in self.asked_parts if not part.why_not]
        names = {*finished, *(part.name for _, part in parts)} if parts else set()
        joining = [stage for stage in self.stages.values() if stage.joins(names)]
        return parts + [(stage, part) for stage in joining for part in stage.parts(self.job)]

    def unfinished(self) -> list[tuple[Stage, Part]]:
        records = map(read_record, record_paths(job_folder(self.job.store, self.id)))
        keys = {record["part"]: record["key"] for record in records if record}
        return [(stage, part) for stage, part in self.parts(keys) if keys.get(part.name) != self.key(stage, part)]

    def key(self, stage: Stage, part: Part) -> str:
        """It changes with the stage's code and defaults too, which the job's id does not."""
        return digest(stage, stage.settings, [own.key(self.job, 0).name for own in part.measurements])

    @property
    def measurements(self) -> list[Measurement]:
        return [measurement for _, part in self.parts() for measurement in part.measurements]

    @property
    def records(self) -> list[Path]:
        return [record_path(self.job.store, self.id, part.name) for _, part in self.parts()]

    def settings(self) -> dict[str, Any]:
        """The config as it is recorded: with the labels filled in, and None for what played no part."""
        job, settings = self.job, asdict(self.job.config)
        del settings["stage_settings"], settings["config_dir"]
        settings |= {name: job.config.stage_settings.get(name, value) for name, value in vars(SharedSettings()).items()}
        for name, stage in self.stages.items():
            code = code_digest(type(stage))
            if code and stage in self.asked:
                settings[name] = stage.settings | {"code": code}
            elif not code and stage.settings:
                settings[name] = stage.settings
        settings["aspect"]["labels"] = list(job.aspect.labels)
        if job.checkpoint is None:
            settings["model"] = dict.fromkeys(settings["model"]) | {"name": NO_MODEL}
        if isinstance(job.source, Manifest):
            settings["data"] |= {"per_class": None, "layouts": 1}
            settings |= {group: dict.fromkeys(settings[group]) for group in ("diagram", "render")}
        return settings


def prepare(config: Config) -> Plan:
    """Build a checked config's objects and find its checkpoint, with no model loaded."""
    asked, given = asked_stages(config), config.stage_settings
    used = {name for kind in asked for name in (kind.name, *kind.shared_names())}
    now, usual = _described(config), _described(replace(config, stage_settings={}))
    changed = {name: value for name, value in given.items() if now[name] != usual[name]}
    config = replace(config, stage_settings={name: value for name, value in changed.items() if name in used})
    return Plan(make_job(config), {name: value for name, value in changed.items() if name not in used})


def make_job(config: Config) -> Job:
    source = Drawn(config) if config.data.manifest is None else Manifest(config)
    if not any(kind.needs_model for kind in asked_stages(config)):
        return Job(config, source, None)
    model = config.model
    checkpoint = find_checkpoint(model.checkpoint, revision=model.revision, family=model.family, base=model.base)
    config = replace(config, dtype=choose_dtype(config.dtype, config.device))
    own_size = Job(replace(config, model=replace(model, image_size=None)), source, checkpoint)
    if model.image_size is None or model.image_size == own_size.image_size:
        return own_size
    return Job(config, source, checkpoint)


def _described(config: Config) -> dict[str, Any]:
    """Each of the stages' settings as it takes effect, however it was spelt."""
    own = {name: stage.settings for name, stage in build_stages(config).items()}
    return dict(describe(own | shared_settings(config)))
