"""Which figures and tables there are, in the order of the page."""

from collections.abc import Iterator, Sequence

from . import answer_figures, answer_tables, instruments, layer_figures, map_figures, probe_tables
from .confusion_figures import confusion_figures
from .exhibits import Chapter, Exhibit
from .groups import Group
from .overview import overview
from .raw_tables import raw_tables
from .results import Results


def all_chapters(results: Results, groups: Sequence[Group]) -> Iterator[Chapter]:
    """The chapters that have something to show. Each is made when it is asked for."""
    answered = any(len(job.results.answers) for group in groups for job in group.jobs)  # the page lists them
    yield from (own for own in _own_chapters(groups) if own.exhibits or (own.name == "answers" and answered))
    yield from instruments.chapters(results, groups)
    if groups:
        yield Chapter(
            name="jobs",
            title="Images and settings",
            lead="What the model was shown, and how each job was set up.",
            exhibits=[*map_figures.example_figures(groups), *probe_tables.config_tables(groups)],
        )


def export_only(groups: Sequence[Group]) -> list[Exhibit]:
    """The still forms of what the page shows interactively."""
    return [
        *map_figures.ablation_figures(groups),
        *confusion_figures(groups),
        *raw_tables(groups),
    ]


def _own_chapters(groups: Sequence[Group]) -> Iterator[Chapter]:
    yield Chapter(
        name="finding",
        title="Main finding",
        lead="",
        exhibits=[
            *overview(groups),
            *probe_tables.verdict_table(groups),
            *probe_tables.unprobed_table(groups),
            *probe_tables.settings_table(groups),
        ],
    )
    yield Chapter(
        name="layers",
        title="By layer",
        lead="How well does a probe read the label at the best position of each layer?",
        exhibits=[
            *layer_figures.group_curves(groups),
            *probe_tables.layer_tables(groups),
            *layer_figures.aspect_curves(groups),
            *probe_tables.baseline_tables(groups),
            *layer_figures.side_by_side(groups),
        ],
    )
    yield Chapter(
        name="positions",
        title="Where in the image",
        lead="Which patches hold the label?",
        exhibits=[*map_figures.patch_figures(groups), *map_figures.layer_map_exhibits(groups, ["vision", "lm_image"])],
    )
    yield Chapter(
        name="tokens",
        title="Where in the question",
        lead="Which of the question's tokens hold the label?",
        exhibits=[*map_figures.layer_map_exhibits(groups, ["lm_text"])],
    )
    yield Chapter(
        name="answers",
        title="Answers",
        lead="Does the model itself give the right answer?",
        exhibits=[
            *answer_figures.accuracy_figure(groups),
            *answer_tables.comparison_table(groups),
            *answer_tables.accuracy_tables(groups),
        ],
    )
    yield Chapter(
        name="intervention",
        title="Intervention",
        lead="Does the model's answer come from the target's own patches?",
        exhibits=[
            *answer_figures.effect_figure(groups),
            *answer_tables.intervention_tables(groups),
            *answer_tables.condition_tables(groups),
        ],
    )
