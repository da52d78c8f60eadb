"""Reading the records of earlier formats as if they had the present one. Nothing on disk is changed."""

from pathlib import Path
from typing import Any

from ...models.components import COMPONENTS
from ...reporting.results.tables import EARLIER_METHOD

_STAGES_OF_FORMAT_1 = ("audit", "vqa", "intervene", "dose", "twins", "knockout")
_BASELINES_OF_FORMAT_1 = ("shuffled", "pixels", "random_weights", "no_absent", "blank")


def from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """It had no checksums and no method, and a part's name said what the part was."""
    part, lists = record["part"], {}
    if part in COMPONENTS:
        lists = {"stages": "probe", "component": part}
    elif part in _STAGES_OF_FORMAT_1:
        lists = {"stages": part}
    elif (baseline := part.partition("-")[0]) in _BASELINES_OF_FORMAT_1:
        lists = {"baselines": baseline}
    files = {f"{name}.parquet": {"table": Path(name).suffix[1:] or name, "sha256": None} for name in record["tables"]}
    return record | {"method": EARLIER_METHOD, "key": None, "lists": lists, "files": files, "declared": []}
