"""Which figures and tables there are, in the order of the page."""

from collections.abc import Iterator, Sequence

from ..exhibits import Chapter, Exhibit
from ..results.frames import Frames
from ..results.groups import Group
from . import audit, dose, knockout, knows, ladder, plain, swept, twins
from .answers import accuracy_figure, accuracy_tables, comparison_table
from .confusion import confusion_figures, raw_tables
from .intervention import condition_tables, effect_figure, intervention_tables
from .jobs import config_tables, example_figures
from .layers import aspect_curves, baseline_tables, group_curves, layer_tables, side_by_side
from .overview import overview
from .positions import ablation_figures, layer_map_exhibits, patch_figures
from .verdicts import settings_table, unprobed_table, verdict_table

_WITH_A_CHAPTER = ("layers", "baselines", "vqa", "audit", "shortcuts", "ladder", "twins", "knockout", "dose", "knows")
"""The tables that the chapters below show. Any other gets a plain one."""


def all_chapters(results: Frames, groups: Sequence[Group]) -> Iterator[Chapter]:
    """The chapters that have something to show. Each is made when it is asked for."""
    answered = any(len(job.results.answers) for group in groups for job in group.jobs)  # the page lists them
    yield from (own for own in _own_chapters(groups) if own.exhibits or (own.name == "answers" and answered))
    yield from instrument_chapters(results, groups)
    if groups:
        yield Chapter(
            name="jobs",
            title="Images and settings",
            lead="What the model was shown, and how each job was set up.",
            exhibits=[*example_figures(groups), *config_tables(groups)],
        )


def export_only(groups: Sequence[Group]) -> list[Exhibit]:
    """The still forms of what the page shows interactively."""
    return [
        *ablation_figures(groups),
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
            *verdict_table(groups),
            *unprobed_table(groups),
            *settings_table(groups),
        ],
    )
    yield Chapter(
        name="layers",
        title="By layer",
        lead="How well does a probe read the label at the best position of each layer?",
        exhibits=[
            *group_curves(groups),
            *layer_tables(groups),
            *aspect_curves(groups),
            *baseline_tables(groups),
            *side_by_side(groups),
        ],
    )
    yield Chapter(
        name="positions",
        title="Where in the image",
        lead="Which patches hold the label?",
        exhibits=[*patch_figures(groups), *layer_map_exhibits(groups, ["vision", "lm_image"])],
    )
    yield Chapter(
        name="tokens",
        title="Where in the question",
        lead="Which of the question's tokens hold the label?",
        exhibits=[*layer_map_exhibits(groups, ["lm_text"])],
    )
    yield Chapter(
        name="answers",
        title="Answers",
        lead="Does the model itself give the right answer?",
        exhibits=[
            *accuracy_figure(groups),
            *comparison_table(groups),
            *accuracy_tables(groups),
        ],
    )
    yield Chapter(
        name="intervention",
        title="Intervention",
        lead="Does the model's answer come from the target's own patches?",
        exhibits=[
            *effect_figure(groups),
            *intervention_tables(groups),
            *condition_tables(groups),
        ],
    )


def instrument_chapters(results: Frames, groups: Sequence[Group]) -> list[Chapter]:
    """One for each instrument that some job ran. A figure is drawn only when its `draw` is called."""
    found = [audit.chapter(results)] if len(results.audit) else []
    found += [instrument.chapter(groups) for instrument in (swept, ladder, twins, knockout, dose, knows)]
    others = [table for table in results.tables.values() if not table.is_raw and table.name not in _WITH_A_CHAPTER]
    found += [plain.chapter(table, groups) for table in others]
    return [chapter for chapter in found if chapter.exhibits]
