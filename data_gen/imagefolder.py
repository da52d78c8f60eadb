"""Datasets as PNG files with metadata, in the form that Hugging Face's `load_dataset("imagefolder")` reads."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from io import BytesIO

from .dataset import Dataset, Sample
from .own_images.cells import BOX_COLUMNS
from .own_images.rows import ABSENT_LABEL
from .own_images.sample import PictureSample

# `datasets` infers each split's column types by itself and refuses splits that disagree, as a column of nulls would.
NO_LAYOUT = -1


def imagefolder_files(splits: Mapping[str, Dataset]) -> Iterator[tuple[str, bytes]]:
    """The relative path and the content of every file, each image drawn only when its turn comes.

    A split's folder holds `000000.png` and so on, and then `metadata.jsonl`, with a line for each image: its
    `file_name`, `label` ("⊥" for none), `layout` (-1 for none) and `diagram` (null for a user's image). A user's image
    also has a `group` and any box, so that the export is scored as its manifest is.
    """
    for split, dataset in splits.items():
        lines = []
        for number, sample in enumerate(dataset):
            name, png = f"{number:06d}.png", BytesIO()
            sample.image.save(png, "PNG")
            yield f"{split}/{name}", png.getvalue()
            record = {
                "file_name": name,
                "label": ABSENT_LABEL if sample.label is None else sample.label,
                "layout": NO_LAYOUT if sample.layout is None else sample.layout,
                "diagram": None if sample.diagram is None else asdict(sample.diagram),
            }
            lines.append(json.dumps(record | _own_columns(sample)) + "\n")
        if lines:
            yield f"{split}/metadata.jsonl", "".join(lines).encode()


def _own_columns(sample: Sample) -> dict[str, str | float]:
    if not isinstance(sample, PictureSample):
        return {}
    box = zip(BOX_COLUMNS, sample.box, strict=True) if sample.box else ()
    # Once enlarged, copies may no longer pass for copies, so the group must link them too.
    return {"group": sample.unit, **{name: share * sample.size for name, share in box}}
