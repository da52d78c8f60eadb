"""What many chapters say of seeds, ladders and earlier results."""

from collections.abc import Iterable, Sequence

import pandas as pd

from ..draw.tables import Cells
from ..results.groups import Group
from ..results.jobs import Row
from ..results.scores import span

EARLIER_SCORING = " The earlier method counted ⊥ as wrong, so its uninformed probes score 0."


def seeds_cell(group: Group, groups: Sequence[Group]) -> Cells:
    """A column that is there only if some group has several seeds."""
    return {"Seeds": str(len(group.jobs))} if any(len(other.jobs) > 1 for other in groups) else {}


def seeds_suffix(row: Row, group: Group) -> str:
    """Says so where only some of a group's seeds have this score."""
    return f" ({row['seeds']}/{len(group.jobs)})" if 0 < row["seeds"] < len(group.jobs) else ""


def seeds_caption(groups: Sequence[Group]) -> str:
    """A caption's last sentence, if any of these groups has several seeds."""
    pooled = " Jobs that differ only in their seed are pooled; (1/3) marks a score that one of three seeds has."
    return pooled * any(len(group.jobs) > 1 for group in groups)


def earlier_text(groups: Iterable[Group]) -> str:
    """A sentence for a caption, if any of these groups' curves can run far below chance."""
    return EARLIER_SCORING * any(group.jobs[0].is_earlier for group in groups)


def ladder_text(groups: Iterable[Group]) -> str:
    """A sentence for a caption, lest a ladder's own scores be taken for those of its strongest rung."""
    rungs = {job.probe for group in groups for job in group.jobs if job.config.get("probe.name") == "ladder"}
    return f" With probe=ladder, the scores here are of its first rung alone ({', '.join(sorted(rungs))})." * bool(
        rungs
    )


def seeds_text(rows: pd.DataFrame) -> str:
    """A sentence for the caption, if these rows pool several seeds."""
    seeds = rows["seeds"][rows["seeds"] > 0]
    return f" Pooled over {span(seeds)} seeds." if len(seeds) and seeds.max() > 1 else ""
