"""Folders in place of a manifest: one for each class, Hugging Face's imagefolders, and our own exports."""

import pandas as pd
import pytest
from diagram_helpers import evaluation, labelled, training
from manifest_helpers import draw, noise, read, refusal, samples, write

from diagram_probe.data_gen.imagefolder import imagefolder_files

SIDES = ["train"] * 4 + ["validation"] * 2 + ["test"] * 4
LABELS = ["valid", "not valid"] * 5  # also the name of a split


def fill(root, pattern):
    """Ten images, each where `pattern` puts it, and their paths."""
    paths = [pattern.format(n=n, label=LABELS[n].replace("not ", "in"), side=SIDES[n]) for n in range(10)]
    for n, path in enumerate(paths):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        noise(n).save(root / path)
    return paths


def as_manifest(folder, labels, **columns):
    return read(write(folder, draw(folder, labels, **columns)))


def save(root, splits):
    for path, content in imagefolder_files(splits):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)
    return root


@pytest.mark.parametrize(
    "pattern",
    [
        "{label}/{n}.png",
        "images/{label}/{n}.BMP",
        "{side}/{label}/{n}.png",
        "data/{side}_set/{label}/{n}.png",
        "{label}/{side}/{n}.png",
    ],
)
def test_one_folder_for_each_class_reads_like_its_manifest(tmp_path, pattern):
    root = tmp_path / "test"
    first = root / fill(root, pattern)[0]
    for clutter in (first.with_name("._0.png"), first.with_name("Thumbs.db"), root / "README.md"):
        clutter.write_text("no picture")
    fill(root / "__MACOSX", pattern)
    (root / "loop").symlink_to(root)
    images = read(root)
    expected = as_manifest(tmp_path, ["valid", "invalid"] * 5, split=SIDES if "side" in pattern else "")
    assert (images.digest, images.notes) == (expected.digest, ())


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_an_imagefolder_reads_like_its_manifest(tmp_path, kind):
    columns = {"group": [n // 2 for n in range(10)], "x0": 1.5, "y0": 2, "x1": 9, "y1": 7}
    expected = as_manifest(tmp_path, LABELS, split=SIDES, **columns)
    one, many, name = tmp_path / "one", tmp_path / "many", f"metadata.{kind}"
    frame = pd.DataFrame({"file_name": fill(one, "{side}/{n}.png"), "label": LABELS, **columns})
    WRITERS[kind](frame, one / name)
    fill(many, "{side}/{n}.png")
    for side, part in frame.assign(file_name=[f"{n}.png" for n in range(10)]).groupby(pd.Series(SIDES)):
        WRITERS[kind](part, many / side / name)
    assert {(x.digest, x.notes) for x in map(read, (one, one / name, many))} == {(expected.digest, ())}


def test_what_is_left_out_or_decided_is_noted(tmp_path):
    paths = fill(tmp_path, "train/{label}/{n}.png")
    (tmp_path / "train/valid/a.svg").touch()
    unread, unsplit = read(tmp_path).notes
    assert "train/valid/a.svg" in unread and "no test folder" in unsplit
    pd.DataFrame({"file_name": paths, "label": LABELS})[1:].to_csv(tmp_path / "metadata.csv")
    assert read(tmp_path).notes[0].endswith("no metadata file lists them: train/valid/0.png")


def test_an_export_of_drawn_diagrams_comes_back_without_its_absent_ones(tmp_path):
    splits = {"train": training("edge_direction", 3), "test": evaluation("edge_direction", 3)}
    images = read(save(tmp_path, splits))
    assert images.labels == ("backward", "forward")
    assert images.notes == ("images labelled ⊥ (no answer) are left out: 6 of 18",)
    for split, data in splits.items():
        loaded, drawn = (
            {(x.label, x.image.tobytes()) for x in xs} for xs in (images.dataset(split, 224), labelled(data))
        )
        assert loaded == drawn


def test_an_export_of_own_images_keeps_groups_and_boxes(tmp_path):
    before = as_manifest(tmp_path, LABELS, split=SIDES, group=[n // 2 for n in range(10)], x0=3, y0=2, x1=9, y1=7)
    after = read(save(tmp_path / "export", {split: before.dataset(split, 24) for split in ("train", "test")}))
    assert (len(set(after.train_units)), len(set(after.test_units))) == (3, 2)
    assert {sample.box for sample in samples(after)} == {(6 / 24, 8 / 24, 18 / 24, 18 / 24)}


@pytest.mark.parametrize(
    ("patterns", "words"),
    [
        ([], "holds no image files"),
        (["{n}.png"], "does not say which class"),
        (["{side}/{n}.png"], "does not say which class"),
        (["{label}/{n}.png", "preview.png"], "another depth than the rest (preview.png)"),
        (["{label}/{n}/a.png"], "could be the folders invalid, valid, or those inside (0, 1, 2, 3, 4 and 5 more)"),
    ],
)
def test_a_folder_with_unclear_classes_is_refused(tmp_path, patterns, words):
    for pattern in patterns:
        fill(tmp_path, pattern)
    assert words in refusal(tmp_path)


def test_problems_name_their_file(tmp_path):
    fill(tmp_path / "classes", "{label}/{n}.png")
    (tmp_path / "classes/valid/2.png").write_text("no picture")
    assert "\n  valid/2.png: the image is broken" in refusal(tmp_path / "classes")
    export = save(tmp_path / "export", {"train": training("edge_style", 2), "test": evaluation("edge_style", 2)})
    (export / "test/000002.png").unlink()
    assert "\n  test/metadata.jsonl row 3: the image '000002.png' is missing" in refusal(export)
    (export / "test/metadata.csv").touch()
    assert "holds 2 metadata files" in refusal(export)
