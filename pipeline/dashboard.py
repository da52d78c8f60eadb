"""The W&B dashboard. Save it with `python -m diagram_probe.pipeline.dashboard ENTITY [PROJECT]`."""

import argparse
import sys
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..reporting.text import COMPONENTS, CONDITIONS
from .tracking import names

if TYPE_CHECKING:
    from wandb_workspaces.workspaces import Workspace

DEFAULT_PROJECT = "diagram-probe"
MAX_RUNS = 50  # W&B's default of 10 would hide most of a sweep


def dashboard(entity: str, project: str = DEFAULT_PROJECT) -> "Workspace":
    """Build the dashboard. Only saving it needs a server."""
    try:
        import wandb_workspaces.reports.v2.interface as wr
        import wandb_workspaces.workspaces as ws
    except ImportError as error:
        raise UsageError("the dashboard needs a package: pip install wandb-workspaces") from error

    def bars(title: str, keys: list[str], top: float | None = 1) -> wr.BarPlot:
        metrics = [wr.SummaryMetric(key) for key in keys]
        return wr.BarPlot(title=title, metrics=[*metrics], range_x=(0, top), max_runs_to_show=MAX_RUNS)

    def curves(score: str) -> list[wr.LinePlot]:
        return [
            wr.LinePlot(
                title=f"{title}: {score}",
                x=names.curve(component, "layer"),
                y=[names.curve(component, score)],
                range_y=(0, 1),
                title_x="Layer",
                title_y="Accuracy at the best position",
                max_runs_to_show=MAX_RUNS,
            )
            for component, title in COMPONENTS.items()
        ]

    sections: dict[str, list[wr.PanelTypes]] = {
        "Layer curves": [*curves("max_acc"), *curves("paper_max_acc")],
        "Peaks": [
            bars(f"{title}: {what}", [names.peak(component, column)], top)
            for column, what, top in (("max_acc", "best max_acc", 1), ("layer", "best layer", None))
            for component, title in COMPONENTS.items()
        ],
        "Position maps": [
            wr.MediaBrowser(title=title, media_keys=[names.position_map(component)])
            for component, title in COMPONENTS.items()
        ],
        "Answers and interventions": [
            bars(f"{title}: {column}", [names.answer_score(condition, column)])
            for column in ("accuracy", "calibrated")
            for condition, title in CONDITIONS.items()
        ],
        "Tables": [wr.WeavePanelSummaryTable(table_name=names.table(name)) for name in ("samples", "vqa", "layers")],
    }
    return ws.Workspace(
        entity=entity,
        project=project,
        name="diagram-probe",
        sections=[ws.Section(name=name, panels=panels, is_open=True) for name, panels in sections.items()],
        settings=ws.WorkspaceSettings(max_runs=MAX_RUNS),
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m diagram_probe.pipeline.dashboard", description="Save the dashboard as a new W&B view."
    )
    parser.add_argument("entity", help="your W&B user or team")
    parser.add_argument("project", nargs="?", default=DEFAULT_PROJECT, help="default: %(default)s")
    arguments = parser.parse_args()
    try:
        dashboard(arguments.entity, arguments.project).save()  # type: ignore[no-untyped-call]
    except UsageError as error:
        sys.exit(f"error: {error}")
    except Exception as error:  # wandb's and its transport's errors share no base class
        sys.exit(f"error: the dashboard was not saved: {' '.join(str(error).split())}")


if __name__ == "__main__":
    main()
