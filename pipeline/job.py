"""One checked job: what it is to compute, and on which images."""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from math import ceil
from typing import Any

from ..data_gen import Aspect, Question
from ..models.checkpoint import Checkpoint, find_checkpoint
from ..models.machine import choose_dtype
from ..probing.answers.scores import rotated
from ..probing.recipes import Recipe
from ..reporting.results.frames import NO_MODEL
from .config import build
from .parts import MODEL_STAGES, PART_CONDITIONS, PARTS, PROBING_PARTS, derived_from, dose_condition, with_sources
from .readers import Reader, Rung
from .schema import Config
from .sources import Drawn, Manifest, Source

IMAGE_SIZE_WITHOUT_MODEL = 512


@dataclass(frozen=True)
class Job:
    config: Config
    """Its `dtype` is settled."""
    source: Source
    rungs: tuple[Rung, ...]
    """The first is the job's own probe. Only `probe=ladder` has more."""
    checkpoint: Checkpoint | None
    """None if no stage needs a model."""

    @property
    def aspect(self) -> Question:
        return self.source.question

    @property
    def model_name(self) -> str:
        return self.config.model.name if self.checkpoint else NO_MODEL

    @property
    def asked_parts(self) -> list[str]:
        """Some of these may not apply."""
        config = self.config
        wanted = set(config.stages)
        if "probe" in wanted:
            on_ladder = len(self.rungs) > 1 or self.rungs[0].recipe.needs_control
            kinds = {None, *config.baselines, *["ladder"] * on_ladder}
            components = config.component.parts
            wanted |= {part for part, (kind, name) in PROBING_PARTS.items() if kind in kinds and name in components}
            wanted.add("audit")  # for the shortcuts
        if "intervene" in wanted:
            wanted.add("audit")  # for the causal verdict
        if "blank" in config.baselines and self.checkpoint:
            wanted.add("blank")
        if wanted & {"intervene", "dose", "blank"}:
            wanted.add("vqa")  # other answers mean nothing without the clean ones
        return [part for part in PARTS if part in wanted]

    @property
    def parts(self) -> list[str]:
        """The ladder stays even where no rung applies, since its table gives the reasons."""
        idle = {part for part in PROBING_PARTS if not part.startswith("ladder") and not self.readers([part])}
        parts = [part for part in self.asked_parts if part not in idle]
        return parts + derived_from(parts)

    def candidates(self, part: str) -> list[Reader]:
        """The readers of a probing part, whether or not they apply."""
        kind, component = PROBING_PARTS[part]
        if kind == "ladder":
            return [Reader(component, rung, baseline) for rung in self.rungs for baseline in (None, "shuffled")]
        return [Reader(component, self.rungs[0], kind)]

    def readers(self, parts: Sequence[str]) -> list[Reader]:
        """All whose predictions these parts need."""
        probing = [part for part in PROBING_PARTS if part in with_sources(parts)]
        readers = [reader for part in probing for reader in self.candidates(part)]
        if self.target_reader and {"intervene", "dose"} & set(parts):
            readers.append(self.target_reader)
        readers += [reader.control for reader in readers if reader.control]
        if self.config.paper_measures:
            readers += [reader.paper for reader in readers]
        return [reader for reader in dict.fromkeys(readers) if not reader.why_not_applicable(self.source)]

    def train_images(self, readers: Sequence[Reader]) -> int:
        """How many pass the model for these readers. Located probes need no ⊥ diagrams, which come last."""
        if isinstance(self.source, Drawn) and all(reader.located for reader in readers):
            return self.source.train_images // 2 * bool(readers)
        return self.source.train_images * bool(readers)

    @property
    def target_reader(self) -> Reader | None:
        """The probes that choose what an intervention patches, if any do."""
        chooses = self.source.probes_choose_targets and self.rungs[0].recipe.scores_positions
        return Reader("vision", self.rungs[0]) if chooses else None

    def conditions(self, parts: Sequence[str]) -> list[str]:
        """All whose answers these parts need. `clean` comes first."""
        wanted = [name for part, names in PART_CONDITIONS.items() if part in with_sources(parts) for name in names]
        if "dose" in parts:
            wanted += [dose_condition(c, share) for share in self.config.dose.shares for c in ("patched", "control")]
        return list(dict.fromkeys(["clean", *wanted])) if wanted else []

    @property
    def tracing(self) -> "Job":
        """The job as `twins` and `knockout` run it."""
        return replace(self, config=replace(self.config, dtype=self.config.trace_dtype))

    def traced_per_subset(self, instrument: str) -> int:
        """How many images of each class `twins` or `knockout` takes from each test set, if it has that many."""
        total = self.config.twins.pairs if instrument == "twins" else self.config.knockout.images
        return ceil(total / len(self.source.subsets) / len(self.aspect.labels))

    def message(self, rotation: int = 0, rename: Callable[[str], str] = str) -> str:
        choices = ", ".join(rotated(list(self.aspect.choices.values()), rotation))
        return self.config.prompt.template.format(question=rename(self.aspect.question), choices=rename(choices))

    @property
    def why_no_decoys(self) -> str | None:
        if not self.source.names_target:
            return "the question names no node, so there is no decoy"
        assert isinstance(self.aspect, Aspect)
        return None if self.aspect.reads_labels else "the aspect has no `label_of`, so its decoys have no labels"

    def other_question(self, rotation: int, subset: int) -> tuple[str, str]:
        """The question and the message, with a decoy's letter in place of a target's. They take turns."""
        aspect = self.aspect
        assert isinstance(aspect, Aspect)
        names, stimulus = aspect.target_nodes, aspect.stimulus
        others = [letter for letter in stimulus.alphabet[: stimulus.nodes] if letter not in names]
        other = (others or [stimulus.alphabet[-1]])[(rotation + subset) % max(len(others), 1)]
        rename = partial(re.sub, rf"\b{names[rotation % len(names)]}\b", other)
        return rename(aspect.question), self.message(rotation, rename)

    def settings(self) -> dict[str, Any]:
        """The config as it is recorded: with the labels filled in, and None for what played no part."""
        settings = asdict(self.config)
        settings["aspect"]["labels"] = list(self.aspect.labels)
        if self.checkpoint is None:
            settings["model"] = dict.fromkeys(settings["model"]) | {"name": NO_MODEL}
        if isinstance(self.source, Manifest):
            settings["data"] |= {"per_class": None, "layouts": 1}
            settings |= {group: dict.fromkeys(settings[group]) for group in ("diagram", "render")}
        return settings


def image_size(job: Job) -> int:
    """The side at which the job's images are drawn. No weights are loaded to find it."""
    if job.checkpoint is None:
        return job.config.model.image_size or IMAGE_SIZE_WITHOUT_MODEL
    from ..models.loading import outline
    from .engine import model_spec

    return outline(model_spec(job, "cpu")).image_size[0]


def prepare(config: Config) -> Job:
    """Build a validated config's objects and find its checkpoint, with no model loaded."""
    recipes = config.probe["rungs"].values() if "rungs" in config.probe else [config.probe]
    rungs = tuple(Rung(build("probe", settings, Recipe), settings) for settings in recipes)
    source = Drawn(config) if config.data.manifest is None else Manifest(config)
    if not set(config.stages) & set(MODEL_STAGES):
        return Job(config, source, rungs, None)
    model = config.model
    checkpoint = find_checkpoint(model.checkpoint, revision=model.revision, family=model.family)
    return Job(replace(config, dtype=choose_dtype(config.dtype, config.device)), source, rungs, checkpoint)
