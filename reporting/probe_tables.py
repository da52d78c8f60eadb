"""Tables of the probes: verdicts, baselines, every layer's numbers, and the settings behind them."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ..probing.verdict import TESTS
from .exhibits import Link, Table, exhibit_name
from .groups import (
    EARLIER_TAG,
    NO_TAG,
    Group,
    by_setup,
    dotted,
    gather,
    job_ids,
    ladder_text,
    named_rows,
    natural_order,
)
from .job import Row, records
from .settings import setting_texts
from .style import (
    BASELINES,
    COMPONENTS,
    MISSING,
    aspect_name,
    count_text,
    estimate,
    interval,
    number,
    percent,
    printable,
    verdict_text,
)
from .tables import Cells, tabulate


def seeds_suffix(row: Row, group: Group) -> str:
    """Says so where only some of a group's seeds have this score."""
    return f" ({row['seeds']}/{len(group.jobs)})" if 0 < row["seeds"] < len(group.jobs) else ""


def seeds_caption(groups: Sequence[Group]) -> str:
    """A caption's last sentence, if any of these groups has several seeds."""
    pooled = " Jobs that differ only in their seed are pooled; (1/3) marks a score that one of three seeds has."
    return pooled * any(len(group.jobs) > 1 for group in groups)


def seeds_cell(group: Group, groups: Sequence[Group]) -> Cells:
    """A column that is there only if some group has several seeds."""
    return {"Seeds": str(len(group.jobs))} if any(len(other.jobs) > 1 for other in groups) else {}


def verdict_table(groups: Sequence[Group]) -> Iterator[Table]:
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


def unprobed_table(groups: Sequence[Group]) -> Iterator[Table]:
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


def baseline_tables(groups: Sequence[Group]) -> Iterator[Table]:
    """For each model and settings: the probes' peaks beside their baselines."""
    for setup, own in by_setup(group for group in groups if len(group.baselines) and group.findings).items():
        pairs = [_baseline_row(group, component) for group in own for component in group.findings]
        yield tabulate(
            [cells for cells, _ in pairs],
            data=pd.DataFrame([numbers for _, numbers in pairs]),
            name=exhibit_name("baselines", setup),
            title=f"Probes beside their baselines: {setup}",
            caption="max_acc (%) with 95% intervals. Selectivity is the probe's peak less what shuffled labels score "
            "at that layer. Each other baseline is at its own best layer. Without ⊥ a probe may score by reading its "
            f"own patch, whatever the question asks about (the paper's Appendix C.1).{seeds_caption(own)}",
            jobs=job_ids(own),
        )


def _baseline_row(group: Group, component: str) -> tuple[Cells, Row]:
    peak = group.findings[component]
    cells: Cells = {"Aspect": aspect_name(group.aspect), "Component": COMPONENTS[component]}
    cells |= {"Layer": str(peak["peak_layer"]), "Probe": estimate(peak, "max_acc") + seeds_suffix(peak, group)}
    numbers = {
        name: peak[name] for name in ("model", "aspect", "component", "peak_layer", "max_acc", "ci_low", "ci_high")
    }
    for baseline, name in BASELINES.items():
        rows = [row for row in records(group.curve(component, baseline)) if pd.notna(row["max_acc"])]
        if baseline == "shuffled":
            rows = [row for row in rows if row["layer"] == peak["peak_layer"]]
        found = max(rows, key=lambda row: row["max_acc"], default=None)
        cells[name] = estimate(found, "max_acc") + seeds_suffix(found, group) if found else MISSING
        if found:
            numbers |= {f"{baseline}_{column}": found[column] for column in ("layer", "max_acc", "ci_low", "ci_high")}
        if baseline == "shuffled":
            numbers["selectivity"] = _selectivity(group, component, peak["peak_layer"])
            cells["Selectivity"] = percent(numbers["selectivity"], "", signed=True)
    return cells, numbers


def _selectivity(group: Group, component: str, layer: int) -> float:
    """Seed by seed, so that a seed without the baseline counts on neither side."""

    def here(rows: pd.DataFrame) -> list[Row]:
        return [row for row in records(rows) if (row["component"], row["layer"]) == (component, layer)]

    differences = [
        true["max_acc"] - other["max_acc"]
        for job in group.jobs
        for true in here(job.results.layers)
        for other in here(job.results.baselines)
        if other["baseline"] == "shuffled"
    ]
    return float(pd.Series(differences, dtype=float).mean())


def layer_tables(groups: Sequence[Group]) -> Iterator[Table]:
    """Each group's numbers at every layer."""
    for group in groups:
        if group.layers.empty:
            continue
        rows: list[Cells] = [
            {
                "Component": name,
                "Layer": str(row["layer"]),
                "max_acc": estimate(row, "max_acc") + seeds_suffix(row, group),
                "Across layouts": interval(row["layout_ci_low"], row["layout_ci_high"]),
                "Across seeds": interval(row["seed_ci_low"], row["seed_ci_high"]),
                "paper_max_acc": percent(row["paper_max_acc"], ""),
                "Decoys": percent(row["decoy_acc"], ""),
                **{("p, against", test): number(row[column], 3) for test, column in TESTS.items()},
                "Verdict": MISSING if pd.isna(row["verdict"]) else row["verdict"],
                "Failed": MISSING if pd.isna(row["failed_test"]) else row["failed_test"],
                "Images": count_text(row["images"]),
            }
            for component, name in COMPONENTS.items()
            for row in records(group.curve(component))
        ]
        probes = named_rows([group], "layers").assign(series="probe")
        baselines = named_rows([group], "baselines").rename(columns={"baseline": "series"})
        yield tabulate(
            rows,
            data=pd.concat([f for f in (probes, baselines) if len(f)]).sort_values(["series", "component", "layer"]),
            **group.naming("layers", "Every layer's numbers"),
            caption=f"Accuracy (%) with 95% intervals; chance is {percent(group.chance)} and the floor "
            f"{percent(group.layers['floor'].max())}. Decoys is what the same probe scores for the closest decoys. "
            "p is corrected for the layers tested." + seeds_caption([group]),
            folded=True,
        )


def settings_table(groups: Sequence[Group]) -> Iterator[Table]:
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


def config_tables(groups: Sequence[Group]) -> Iterator[Table]:
    """Each job's whole config."""
    for group in groups:
        for job in group.jobs:
            texts = records(setting_texts(job.results.jobs))[0]
            rows: list[Cells] = [{"Setting": name, "Value": value} for name, value in texts.items() if value != MISSING]
            yield tabulate(
                rows,
                data=pd.DataFrame({"setting": job.config.keys(), "value": job.config.values()}).dropna(),
                name=exhibit_name("config", job.id),
                title=f"All settings: {dotted(group.title, f'seed {job.seed}')}",
                caption="The resolved config, the checkpoint's revision and the libraries' versions.",
                jobs=(job.id,),
                folded=True,
            )
