"""Manifests as spreadsheets and scripts save them."""

import json
import re
import shutil

import pandas as pd
import pytest
from manifest_helpers import draw, noise, read, refusal, samples, write
from PIL import Image

LABELS = ["zurück", "not here"] * 5


@pytest.fixture
def rows(tmp_path):
    return draw(tmp_path, LABELS, group=[f"g{at // 2}" for at in range(10)], x0=1.5, y0=2, x1=9.25, y1=7)


def semicolons(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";"))


def quoted(text):
    return re.sub(r"[^,\n]+", r'"\g<0>"', text)


FORMS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "semicolons and decimal commas": semicolons,
    "semicolons and decimal points": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n  \n,,,,,,\n"),
    "no final line break": str.strip,
    "empty columns": lambda text: text.replace("\n", ",,,\n"),
    "empty split column": lambda text: text.replace("y1", "y1,split"),
    "unused column": lambda text: text.replace("\n", ',"a; b,\n""c"""\n'),
    "header case": lambda text: text.replace("image,label,group,x0", "Image,LABEL,Group,X0"),
    "spaces": lambda text: text.replace(",", " , ").replace("\n", "\xa0\n ").replace("not ", "not  "),
    "quotes": quoted,
    "spaces around quotes": lambda text: quoted(text).replace(",", " , "),
    "title": lambda text: "My flowcharts, second batch\n\n" + text,
    "separator hint": lambda text: "sep=;\n" + semicolons(text),
    "backslashes": lambda text: text.replace("img/", ".\\img\\"),
    "decomposed accents": lambda text: text.replace("ü", "u\u0308", 2),
    "group case": lambda text: text.replace("g1", "G1", 1),
    "all at once": lambda text: "\ufeff" + semicolons(text).replace("label", " Label").replace("\n", ";\r\n;;;\r\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_reads_like_the_clean_file(tmp_path, rows, form):
    path = write(tmp_path, rows)
    clean = read(path)
    path.write_bytes(FORMS[form](path.read_text(encoding="utf-8")).encode())
    images = read(path)
    assert images.digest == clean.digest
    assert [(sample.label, sample.pixel_box) for sample in samples(images)] == [(x, (1.5, 2, 9.25, 7)) for x in LABELS]


def test_files_written_by_pandas_read_like_the_clean_file(tmp_path, rows):
    frame = pd.DataFrame(rows).assign(note=[["a", 1]] * 10)
    frame.to_csv(tmp_path / "index.csv")
    frame.to_csv(tmp_path / "german.csv", sep=";", decimal=",", encoding="utf-8-sig")
    frame.rename(columns=str.title).to_json(tmp_path / "my.jsonl", orient="records", lines=True)
    digests = {read(tmp_path / name).digest for name in ("index.csv", "german.csv", "my.jsonl")}
    assert digests == {read(write(tmp_path, rows)).digest}


@pytest.mark.parametrize("as_json", [False, True])
def test_labels_stay_as_typed(tmp_path, as_json):
    typed = ["None", "NA", "01", "1", "1.0", "1.50", "1e3", "true", "null", "NaN", "a, b"]
    rows = draw(tmp_path, typed * 4)
    path = write(tmp_path, rows)
    if as_json:
        text = "\r\n".join(map(json.dumps, rows))
        path = tmp_path / "my.jsonl"
        path.write_text(re.sub(r'"(1|1\.50|1e3|true)"', r"\1", text))
    assert [sample.label for sample in samples(read(path))] == typed * 4


@pytest.mark.parametrize("name", ["my.jsonl", "my.parquet"])
def test_whole_numbers_read_alike_with_a_decimal_point(tmp_path, name):
    rows = draw(tmp_path, [1, 20] * 5, group=[at // 2 for at in range(10)])
    frame, path = pd.DataFrame(rows).astype({"label": float, "group": float}), tmp_path / name
    frame.to_json(path, orient="records", lines=True) if name == "my.jsonl" else frame.to_parquet(path)
    assert read(path).digest == read(write(tmp_path, rows)).digest


def test_labels_are_in_natural_order(tmp_path):
    assert read(write(tmp_path, draw(tmp_path, ["b", "10", "C", "2", "a"] * 4))).labels == ("2", "10", "a", "b", "C")


def test_paths_are_relative_to_the_manifest_or_absolute_or_at_home(tmp_path, monkeypatch):
    folder = tmp_path / "set"
    rows = draw(folder, LABELS)
    clean = read(write(folder, rows))
    shutil.copy(folder / "img/2.png", folder / "~draft.png")
    for at, path in enumerate([str(folder / "img/0.png"), "~/set/img/1.png", "~draft.png", "..\\set\\img\\3.png"]):
        rows[at]["image"] = path
    write(folder, rows)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    images = read("set/my.csv")
    monkeypatch.chdir(folder / "img")
    assert images.digest == clean.digest == read("~/set/my.csv").digest
    assert [sample.path for sample in samples(images)] == [row["image"] for row in rows]
    assert all(sample.image.size == (16, 16) for sample in samples(images))


def test_the_digest_ignores_location_row_order_and_file_format(tmp_path):
    rows = draw(tmp_path / "a", LABELS)
    before = read(write(tmp_path / "a", rows))
    folder = (tmp_path / "a").rename(tmp_path / "b")
    noise(0).save(folder / "other.bmp")
    rows[0]["image"] = "other.bmp"
    after = read(write(folder, rows[::-1]))
    assert (after.digest, after.labels) == (before.digest, before.labels)
    for split in ("train", "test"):
        assert [x.digest for x in after.dataset(split, 8)] == [x.digest for x in before.dataset(split, 8)]


def test_the_digest_follows_all_that_changes_the_numbers(tmp_path):
    rows = draw(tmp_path, ["a", "b"] * 6, split=["train"] * 6 + ["test"] * 6, group="", x0=1, y0=1, x1=5, y1=5)
    edits = [{}, {"label": "b"}, {"split": "test"}, {"group": "g"}, {"x1": 5.5}]
    digests = [read(write(tmp_path, [rows[0] | edit, *rows[1:]])).digest for edit in edits]
    retouched = noise(0)
    retouched.putpixel((0, 0), (1, 2, 3))
    for image in (retouched, Image.frombytes("RGB", (8, 12), noise(0).tobytes())):
        image.save(tmp_path / rows[0]["image"])
        digests.append(read(write(tmp_path, rows)).digest)
    assert len(set(digests)) == 7


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_with_the_remedy(tmp_path, encoding):
    path = tmp_path / "my.csv"
    path.write_text("image,label\na.png," + ("zurück" if encoding == "cp1252" else "back"), encoding=encoding)
    assert 'save it as "CSV UTF-8"' in refusal(path)
