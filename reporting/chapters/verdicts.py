"""The tables of the main finding: verdicts, and the key to the settings."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ..draw.tables import Cells, tabulate
from ..exhibits import Link, ShownTable
from ..results.groups import EARLIER_TAG, NO_TAG, Group, gather, named_rows, natural_order
from ..text import COMPONENTS, MISSING, aspect_name, estimate, percent, printable, verdict_text
from .captions import ladder_text, seeds_caption, seeds_cell, seeds_suffix


def verdict_table(groups: Sequence[Group]) -> Iterator[ShownTable]:
    """One row per group: each component's verdict and peak."""
    if not (probed := [group for group in groups if group.findings]):
        return
    rows = []
    for group in probed:
        row: Cells = {"Model": group.model, "Aspect": (aspect_name(group.aspect), Link(group.id))}
        row |= {"Settings": group.tag, **seeds_cell(group, probed)}
        row |= {"Chance": percent(group.chance, ""), "Floor": percent(group.layers["floor"].max(), "")}
        row["Detectable"] = percent(group.layers["detectable"].max(), "")
        for component, name in COMPONENTS.items():
            found = group.findings.get(component)
            row[name, "Decodable"] = verdict_text(found, yes="from layer", no="no") if found else MISSING
            row[name, "Peak (%)"] = estimate(found, "max_acc") + seeds_suffix(found, group) if found else MISSING
        rows.append(row)
    yield tabulate(
        rows,
        data=named_rows(probed, "verdicts"),
        name="verdicts",
        title="Verdicts",
        caption="A layer is decodable if its probe beats chance, refits on shuffled labels, decoys and shortcuts. It "
        "is confounded if it beats chance but not the tests named. Later layers may lose it again. A probe as accurate "
        "as “Detectable” would be found nine times in ten. The peak is the highest max_acc of any layer, so it is a "
        "little optimistic, which its 95% interval does not allow for."
        f"{ladder_text(probed)}{seeds_caption(probed)}",
    )


def unprobed_table(groups: Sequence[Group]) -> Iterator[ShownTable]:
    """Why some groups have no verdict at all, though they asked for probes."""
    rows: list[Cells] = [
        {"Model": group.model, "Aspect": aspect_name(group.aspect), "Settings": group.tag, "Reason": reason}
        for group in groups
        if not group.findings
        for reason in group.ladder.sort_values("component", key=_by_depth)["note"].dropna()[:1]
        if reason
    ]
    if rows:
        yield tabulate(
            rows,
            data=pd.DataFrame(rows),
            name="not-probed",
            title="Not probed",
            caption="The chosen probe does not apply to these jobs, so they have no verdict.",
        )


def _by_depth(components: pd.Series) -> pd.Series:
    return components.map({name: place for place, name in enumerate(COMPONENTS)})


def settings_table(groups: Sequence[Group]) -> Iterator[ShownTable]:
    """The key to the tags, if they leave settings out."""
    kinds = gather((group for group in groups if group.settings), lambda group: (group.tag, group.settings))
    if all(tag.count("=") >= len(set(settings) - {EARLIER_TAG}) for tag, settings in kinds):
        return
    rows: list[Cells] = [
        {
            "Shown as": tag or NO_TAG,
            "Models": ", ".join(dict.fromkeys(group.model for group in own)),
            "In full": printable("; ".join(settings)),
        }
        for (tag, settings), own in sorted(kinds.items(), key=lambda kind: natural_order(kind[0][0]))
    ]
    yield tabulate(
        rows,
        data=pd.DataFrame(rows),
        name="settings",
        title="Settings",
        caption="These jobs ran under different settings, and are never averaged. Figures and tables name only "
        "the unusual settings, or number them.",
    )
