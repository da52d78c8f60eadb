"""Every problem is listed, with the rows that a spreadsheet shows."""

import json
import struct
import warnings
import zlib

import pytest
from manifest_helpers import draw, noise, read, refusal, rows_with, samples, write
from PIL import Image

from diagram_probe.errors import UsageError


def test_one_error_lists_problems_of_every_kind(tmp_path):
    rows = draw(tmp_path, ["a", "b"] * 12 + ["rare"] * 3)
    for name in ("cut.png", "cut.jpg", "flipped.png"):
        noise(99, (64, 64)).save(tmp_path / name)
        data = bytearray((tmp_path / name).read_bytes())
        data[-14] ^= 1  # in a PNG, the checksum of the pixels
        (tmp_path / name).write_bytes(data[: len(data) * 2 // 3] if "cut" in name else data)
    (tmp_path / "empty.png").touch()
    (tmp_path / "a.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    noise(0).save(tmp_path / "a.pdf")
    noise(0).save(tmp_path / "a.eps")
    names = ["gone.png", "cut.png", "cut.jpg", "flipped.png", "empty.png", "a.svg", "a.pdf", "a.eps", "img", ""]
    for row, name in zip(rows, names, strict=False):
        row["image"] = name
    rows[10]["label"] = " "
    noise(12).save(tmp_path / "copy.bmp")
    rows[13]["image"] = "copy.bmp"
    message = refusal(write(tmp_path, rows))
    expected = {
        "'gone.png' is missing": [2],
        "is broken": [3, 4, 5, 6],
        "export it as PNG": [7, 8, 9],
        "is not a file": [10],
        "path is empty": [11],
        "label is empty": [12],
        "identical images have different labels: 'a' in row 14; 'b' in row 15": [14, 15],
        "'rare' has only 3 images": [26, 27, 28],
    }
    assert {words: rows_with(message, words) for words in expected} == expected
    assert "has 13 problems" in message and len(message.splitlines()) == 14


def test_rows_are_numbered_as_in_a_spreadsheet(tmp_path):
    path = tmp_path / "my.csv"
    path.write_bytes(b'image;label;note\r\n\r\nx.png;a;"two\r\nlines"\r\n;;\r\ny.png;b\r\n')
    assert rows_with(refusal(path), "is missing") == [3, 5]


def test_json_lines_are_numbered_by_line(tmp_path):
    lines = [json.dumps(row) for row in draw(tmp_path, "ab" * 4)]
    lines += ["", '{"image": "img/0.png", "label": null}', "{'image': 1}", "[1]", '{"image": "a", "label": ["a"]}']
    lines += ['{"image": "img/0.png", "label": "b", "Label": "a"}']
    path = tmp_path / "my.jsonl"
    path.write_text("\n".join(lines))
    message = refusal(path)
    expected = {"label is empty": [10], "not one JSON object": [11, 12], "one value": [13], "2 columns": [14]}
    assert {words: rows_with(message, words) for words in expected} == expected


def test_thousands_of_problems_keep_every_row_number(tmp_path):
    good = draw(tmp_path, "ab")
    rows = [good[at % 2] if at % 500 in (0, 1, 3) else {"image": f"{at}.png", "label": "a"} for at in range(3000)]
    message = refusal(write(tmp_path, rows))
    assert rows_with(message, "is missing") == [at + 2 for at, row in enumerate(rows) if row not in good]
    assert len(message.splitlines()) < 60 and len(message.splitlines()[-1]) < 300


@pytest.mark.parametrize("side", [8001, 10_000, 60_000])  # above our limit, Pillow's warning and Pillow's error
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    rows = draw(tmp_path, "ab" * 4)
    data = bytearray((tmp_path / "img/0.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)  # the pixels do not match, so decoding would call it broken
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "img/0.png").write_bytes(data)
    with warnings.catch_warnings(action="error"):
        assert rows_with(refusal(write(tmp_path, rows)), "above the limit of 64,000,000 pixels") == [2]


def test_images_that_shrinking_would_wipe_out_are_refused(tmp_path):
    rows = draw(tmp_path, "ab" * 4)
    for at, (size, line) in enumerate([((20000, 60), 30), ((60, 1921), 30), ((6000, 200), 1), ((6000, 200), 6)]):
        image = Image.new("L", size, 255)
        image.paste(0, (0, 20, size[0], 20 + line))
        image.save(tmp_path / rows[at]["image"])
    message = refusal(write(tmp_path, rows))
    assert (rows_with(message, "a sliver"), rows_with(message, "vanish")) == ([2, 3], [4])
    assert "has 3 problems" in message


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"x0": "", "y0": "", "x1": "", "y1": ""}, "on every row, or on none"),
        ({"y1": ""}, "lacks y1"),
        ({"x0": "nan"}, "got 'nan'"),
        ({"x1": "1e999"}, "outside the image"),
        ({"x1": 2}, "needs x0 < x1"),
        ({"y1": 9}, "outside the image, which is 12 × 8"),
        ({"x0": -1}, "outside the image"),
        ({"x0": 0.1, "y0": 0.1, "x1": 0.9, "y1": 1}, "fractions"),
        ({"image": "wide.png", "x0": "1,200", "x1": 1400}, "write 1200 or 1.200"),
    ],
)
def test_a_bad_box(tmp_path, edit, words):
    rows = draw(tmp_path, "ab" * 4, x0=2, y0=2, x1=6, y1=6)
    noise(0, (1500, 48)).save(tmp_path / "wide.png")
    rows[3] |= edit
    message = refusal(write(tmp_path, rows))
    assert rows_with(message, words) == [5] and "has 1 problem:" in message


def test_a_box_that_overshoots_by_less_than_a_pixel_is_clipped(tmp_path):
    images = read(write(tmp_path, draw(tmp_path, "ab" * 4, x0=-0.4, y0=0, x1=12.3, y1=8)))
    assert samples(images)[0].pixel_box == (0, 0, 12, 8)


def test_a_given_split_is_checked_for_words_leaks_and_sizes(tmp_path):
    rows = draw(tmp_path, "ab" * 6 + "cccc", split=["train"] * 6 + ["test"] * 7 + ["train"] * 3, group="")
    rows[0]["split"], rows[1]["split"] = "holdout", ""
    rows[2]["group"] = rows[7]["group"] = "page"
    rows[8]["image"] = rows[4]["image"]
    message = refusal(write(tmp_path, rows))
    expected = {
        "got 'holdout'": [2],
        "got ''": [3],
        "a group is on both sides of the split ('page')": [4, 9],
        "identical images are on both sides": [6, 10],
        "'c' has 3 for training (train or val) and 1 for testing": [14, 15, 16, 17],
    }
    assert {words: rows_with(message, words) for words in expected} == expected
    assert "has 5 problems" in message


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ("aaaa", "from 2 to 128 different labels, got 1: 'a'"),
        ([str(at) for at in range(129)], "got 129"),
        (["Red", "red"] * 4, "letter case, so answers cannot tell them apart"),
    ],
)
def test_labels_that_make_no_question(tmp_path, labels, words):
    assert words in refusal(write(tmp_path, draw(tmp_path, labels)))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "lists no images"),
        ("image,label\n,\n", "lists no images"),
        ("file;label\na.png;a\n", "row 1: no column is named 'image' or 'file_name' (found: 'file', 'label')"),
        ("a.png,up\nb.png,down\n", "row 1: no column is named 'label' (found: 'a.png', 'up')"),
        ('{"image": "a.png", "class": "a"}', "no column is named 'label' (found: 'image', 'class')"),
        ("image,label,Label\na.png,a,b\n", "row 1: 2 columns are named 'label'"),
        ("image,label,x1,y1,x2,y2\na.png,a,1,1,2,2\n", "(missing: x0, y0)"),
        ("image,label,x0\na.png,a,1\n", "row 2: the image 'a.png' is missing"),
        ("image,label\na.png,yes, really\n", "row 2: more cells than the header has"),
        ('image,label,note\na.png,a,\nb.png,b,"draft\nc.png,a,\n', 'row 3: a quote (") is not closed'),
        ('[\n {"image": "a.png", "label": "a"}\n]', "one object on each line"),
    ],
)
def test_a_malformed_table(tmp_path, text, words):
    (tmp_path / "my.txt").write_text(text)
    assert words in refusal(tmp_path / "my.txt")


@pytest.mark.parametrize("name", ["gone.csv", "gone.parquet"])
def test_an_unreadable_manifest(tmp_path, name):
    assert f"cannot read the manifest {tmp_path / name}" in refusal(tmp_path / name)


@pytest.mark.parametrize("share", [0, 1, 30, float("nan")])
def test_an_impossible_share(tmp_path, share):
    with pytest.raises(UsageError, match=f"test_share .* got {share}"):
        read(write(tmp_path, draw(tmp_path, "ab" * 4)), test_share=share)
