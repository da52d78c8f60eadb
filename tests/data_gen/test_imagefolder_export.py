from io import BytesIO

import pyarrow.json
import pytest
from diagram_helpers import evaluation, training
from PIL import Image

from diagram_probe.data_gen import Dataset, Diagram, Edge, Node
from diagram_probe.data_gen.imagefolder import imagefolder_files


@pytest.mark.parametrize("name", ["edge_count", "edge_direction"])
def test_every_sample_comes_back_and_the_splits_have_one_schema(name):
    splits = {"train": training(name, 1, size=48), "test": evaluation(name, 1, subset=3, size=48)}
    files = dict(imagefolder_files(splits))
    assert len(files) == sum(map(len, splits.values())) + 2
    # This is how `datasets` reads them, and it refuses splits whose schemas differ.
    tables = {split: pyarrow.json.read_json(BytesIO(files[f"{split}/metadata.jsonl"])) for split in splits}
    assert tables["train"].schema == tables["test"].schema
    for split, dataset in splits.items():
        for record, sample in zip(tables[split].to_pylist(), dataset, strict=True):
            assert Image.open(BytesIO(files[f"{split}/{record['file_name']}"])).tobytes() == sample.image.tobytes()
            assert (record["label"], record["layout"]) == (sample.label or "⊥", 3 if split == "test" else -1)
            nodes, edges = record["diagram"]["nodes"], record["diagram"]["edges"]
            assert Diagram(tuple(Node(**n) for n in nodes), tuple(Edge(**e) for e in edges)) == sample.diagram


def test_nothing_is_drawn_before_its_turn():
    first = training("edge_count", 1, size=48)[0]
    files = imagefolder_files({"empty": Dataset([]), "train": Dataset([first, "not a sample"])})
    assert next(files)[0] == "train/000000.png"
