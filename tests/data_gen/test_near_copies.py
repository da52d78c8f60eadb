"""Re-encoded and resized copies count as one picture, and diagrams that differ by one edit do not."""

import json
from dataclasses import replace
from io import BytesIO
from itertools import product

import numpy as np
import pytest
from diagram_helpers import aspect, evaluation
from manifest_helpers import read, refusal, samples, write
from PIL import Image, ImageDraw

from diagram_probe.data_gen.audit.floors import check_splits
from diagram_probe.data_gen.imagefolder import imagefolder_files
from diagram_probe.data_gen.own_images import copies, manifest, neighbours
from diagram_probe.data_gen.own_images.likeness import are_copies
from diagram_probe.data_gen.twins import twin_of


def jpeg(image, quality=75):
    file = BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


def scaled(image, factor):
    return image.resize((round(image.width * factor), round(image.height * factor)), Image.Resampling.BICUBIC)


def diagrams(count):
    return evaluation("edge_direction", count // 2, size=256)  # one layout, so they are all alike


def rows_of(folder, images, labels, **columns):
    rows = []
    for at, (image, label) in enumerate(zip(images, labels, strict=True)):
        image.save(folder / f"{at}.png", compress_level=1)
        rows.append({"image": f"{at}.png", "label": label, **{name: cells[at] for name, cells in columns.items()}})
    return rows


def pictures(images):
    """For each row, the first row that shows the same picture."""
    names = [sample.picture for sample in samples(images)]
    return list(map(names.index, names))


def test_copies_stay_on_one_side_and_count_once(tmp_path):
    forms = [lambda x: x, jpeg, lambda x: jpeg(x, 40), lambda x: scaled(x, 1.3), lambda x: jpeg(scaled(x, 0.6))]
    pairs = list(product(diagrams(14), forms))
    images = read(write(tmp_path, rows_of(tmp_path, [f(x.image) for x, f in pairs], [x.label for x, _ in pairs])))
    assert pictures(images) == [at // 5 * 5 for at in range(70)]
    assert "56 of 70 images repeat another" in images.notes[0] and len(images.notes) == 1
    train, test = (images.dataset(split, 32) for split in ("train", "test"))
    sources = [np.array([(sample.row - 2) // 5 for sample in side]) for side in (train, test)]
    assert not set(sources[0]) & set(sources[1])
    for units, source in zip((images.train_units, images.test_units), sources, strict=True):
        assert np.array_equal(units[:, None] == units, source[:, None] == source)
    assert check_splits(train, [test], images.labels).duplicates_in_test == 16
    assert check_splits(train[:-1], [train[-1:]], images.labels).duplicates_across_splits == 1


def test_rough_copies_are_found_too(tmp_path):
    data = diagrams(10)
    rows = rows_of(tmp_path, [sample.image for sample in data], [sample.label for sample in data])
    for at, sample in enumerate(data):
        sample.image.save(tmp_path / f"{at}.jpg", quality=15)
        sample.image.resize((179, 179), Image.Resampling.NEAREST).save(tmp_path / f"{at}-small.png")
        rows += [{"image": name, "label": sample.label} for name in (f"{at}.jpg", f"{at}-small.png")]
    assert pictures(read(write(tmp_path, rows))) == [*range(10), *np.repeat(range(10), 2)]


@pytest.mark.parametrize("name", ["edge_direction", "edge_style", "edge_color", "node_shape"])
def test_one_edit_makes_another_picture(name):
    rng = np.random.default_rng(0)
    for sample in evaluation(name, 5, layout="random", size=256)[:8]:
        twin = twin_of(aspect(name), sample, rng)
        assert not any(are_copies(sample.image, other) for other in (twin.image, jpeg(twin.image)))
        assert not are_copies(replace(sample, size=128).image, replace(twin, size=128).image)


def chart(arrows, ink=0, fill=255):
    """A column of boxes with hairlines and small arrowheads between them."""
    image = Image.new("RGB", (200, 400), "white")
    pen = ImageDraw.Draw(image)
    for at, down in enumerate(arrows):
        top = 10 + 75 * at
        pen.rectangle((50, top, 150, top + 30), (fill,) * 3, (ink,) * 3)
        pen.line((100, top + 30, 100, top + 75), (ink,) * 3)
        tip, base = (top + 75, top + 66) if down else (top + 30, top + 39)
        pen.polygon([(100, tip), (96, base), (104, base)], (ink,) * 3)
    return image


def test_a_copy_finds_its_original_among_all_versions_of_a_chart(tmp_path):
    versions = [chart(arrows) for arrows in product([True, False], repeat=5)]
    rows = rows_of(tmp_path, [*versions, *map(jpeg, versions)], "ab" * 32)
    assert pictures(read(write(tmp_path, rows))) == [*range(32), *range(32)]


def test_faint_edits_and_changes_of_shade_are_seen():
    assert are_copies(chart([True], ink=200), jpeg(chart([True], ink=200)))
    assert not are_copies(chart([True], ink=225), jpeg(chart([False], ink=225)))
    assert not are_copies(chart([True]), jpeg(chart([True], fill=237)))


def test_copies_with_different_labels_stay_together_and_are_pointed_out(tmp_path):
    data = [sample.image for sample in diagrams(10)]
    images = read(write(tmp_path, rows_of(tmp_path, [*data, jpeg(data[1])], "ab" * 5 + "a")))
    assert pictures(images) == [*range(10), 1]
    assert "different labels" in images.notes[1] and images.notes[1].endswith("rows 3, 12")


def test_an_export_keeps_copies_linked(tmp_path):
    pairs = [(form(scaled(x.image, 0.4)), x.label) for x in diagrams(8) for form in (lambda x: x, jpeg)]
    images = read(write(tmp_path, rows_of(tmp_path, *zip(*pairs, strict=True))))
    files = dict(imagefolder_files({"test": images.dataset("test", 32)}))
    groups = [json.loads(line)["group"] for line in files["test/metadata.jsonl"].splitlines()]
    assert len(groups) == 2 * len(set(groups))


def test_a_stretched_image_is_another_picture(tmp_path):
    plain = [Image.new("RGB", (40 * width, 40), "red") for width in range(1, 9)]
    assert pictures(read(write(tmp_path, rows_of(tmp_path, plain, "ab" * 4)))) == list(range(8))


@pytest.fixture
def leaky_rows(tmp_path):
    """Rows 2 to 7 train and 8 to 11 test. Row 12 trains on a copy of row 8, and shares its group with row 2."""
    data = diagrams(10)
    images, labels = [*(x.image for x in data), jpeg(data[6].image)], [*(x.label for x in data), data[6].label]
    return rows_of(
        tmp_path, images, labels, split=["train"] * 6 + ["test"] * 4 + ["train"], group=["g", *[""] * 9, "g"]
    )


def test_a_given_split_keeps_its_test_images_and_loses_their_relatives_in_training(tmp_path, leaky_rows):
    images = read(write(tmp_path, leaky_rows))
    assert [sample.row for sample in samples(images)] == list(range(3, 12))
    (note,) = images.notes
    assert "copies of test images" in note and "2 (rows 2, 12)" in note
    assert images.digest == read(write(tmp_path, leaky_rows[1:-1])).digest


def test_a_class_that_this_leaves_too_small_is_refused_with_the_cause(tmp_path, leaky_rows):
    message = refusal(write(tmp_path, [leaky_rows[0], *leaky_rows[3:]]))
    assert "copies of test images" in message and "'forward' has only 3 images" in message


def test_the_digest_follows_which_images_are_copies(tmp_path, leaky_rows, monkeypatch):
    leaky_rows[-1] |= {"split": "test", "group": ""}
    before = read(write(tmp_path, leaky_rows))
    monkeypatch.setattr(copies, "are_copies", lambda first, second: False)
    after = read(write(tmp_path, leaky_rows))
    assert list(map(manifest._content, before.entries)) == list(map(manifest._content, after.entries))
    assert before.digest != after.digest


def test_close_pairs_are_found_without_comparing_all(monkeypatch):
    rng, sizes, pairs_within = np.random.default_rng(0), [], neighbours._pairs_within
    monkeypatch.setattr(neighbours, "_pairs_within", lambda x, gaps: sizes.append(len(x)) or pairs_within(x, gaps))
    originals = rng.integers(5, 250, (1500, 40))
    vectors = np.vstack([originals, originals + rng.integers(-2, 3, originals.shape)]).astype(np.uint8)
    assert sorted(neighbours.close_pairs(vectors, np.full(3000, 2.0))) == [(at, at + 1500) for at in range(1500)]
    assert max(sizes) <= 256 and sum(sizes) == 6 * 3000
