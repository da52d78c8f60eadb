"""The split of a manifest, and what a long manifest costs."""

import cProfile
import itertools
import pstats
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from manifest_helpers import draw, noise, read, refusal, rows_with, samples, write
from PIL import Image
from scipy.sparse.csgraph import connected_components

from diagram_probe.data_gen.own_images.split import choose_test_units


def held_out(images):
    return {sample.path for sample in images.dataset("test", 8)}


@pytest.mark.parametrize(
    ("share", "counts"), [(0.3, (18, 6, 2)), (0.5, (30, 10, 2)), (0.01, (2, 2, 2)), (0.99, (58, 18, 2))]
)
def test_every_class_is_split_by_the_share(tmp_path, share, counts):
    images = read(write(tmp_path, draw(tmp_path, "a" * 60 + "b" * 20 + "c" * 4)), test_share=share)
    assert Counter(sample.label for sample in images.dataset("test", 8)) == dict(zip("abc", counts, strict=True))
    assert [sample.row for sample in samples(images)] == list(range(2, 86))
    assert images.test_units.tolist() == list(range(sum(counts)))


def test_the_seed_decides_the_split_and_the_row_order_does_not(tmp_path):
    rows = draw(tmp_path, "ab" * 20, group=[at // 3 for at in range(40)])
    first, other = (read(write(tmp_path, rows), seed=seed) for seed in (0, 1))
    shuffled = read(write(tmp_path, list(np.random.default_rng(0).permutation(rows))))
    assert held_out(first) == held_out(shuffled) != held_out(other)
    assert first.digest == shuffled.digest != other.digest
    assert first.test_units.tolist() == shuffled.test_units.tolist()


def test_a_given_split_is_kept_and_validation_images_train(tmp_path):
    words = ["train", "Train", "val", "VALIDATION", "test", "Test ", "TEST", "test"]
    path = write(tmp_path, draw(tmp_path, "ab" * 4, split=words))
    assert held_out(read(path)) == {f"img/{at}.png" for at in range(4, 8)}
    assert read(path).digest == read(path, seed=1, test_share=0.9).digest


@pytest.mark.parametrize("seed", range(3))
def test_chains_of_groups_and_copies_stay_together(tmp_path, seed):
    rng = np.random.default_rng(seed)
    pictures, groups = rng.integers(0, 120, 90), rng.integers(0, 90, 90)
    rows = []
    for at, (picture, group) in enumerate(zip(pictures, groups, strict=True)):
        name = f"{at}.{('png', 'bmp')[at % 2]}"  # copies share their pixels and nothing else
        noise(picture).save(tmp_path / name)
        rows.append({"image": name, "label": picture % 3, "group": group if group < 60 else ""})
    linked = (pictures[:, None] == pictures) | ((groups[:, None] == groups) & (groups < 60))
    component = connected_components(linked)[1]
    images = read(write(tmp_path, rows), seed=seed)
    train, test = (component[[x.row - 2 for x in images.dataset(split, 8)]] for split in ("train", "test"))
    assert not set(train) & set(test) and abs(len(test) - 27) <= 3
    for units, side in ((images.train_units, train), (images.test_units, test)):
        assert np.array_equal(units[:, None] == units, side[:, None] == side)
        assert set(units) == set(range(len(set(side))))


def test_a_split_is_found_whenever_brute_force_finds_one():
    rng, outcomes = np.random.default_rng(0), []
    for seed in range(200):
        labels, units = rng.integers(0, 3, 18), rng.integers(0, 6, 18)
        counts = np.zeros((6, 3), dtype=int)
        np.add.at(counts, (units, labels), 1)
        chosen = choose_test_units(list(map(str, labels)), units.tolist(), seed=seed, test_share=0.3)
        splits = np.array([[unit in chosen for unit in range(6)], *itertools.product([False, True], repeat=6)])
        valid = ((splits @ counts >= 2) & (~splits @ counts >= 2)).all(axis=1)
        assert valid[0] == valid[1:].any()
        outcomes.append(valid[0])
    assert 40 < sum(outcomes) < 160


@pytest.mark.parametrize(("large", "share"), [([100], 0.3), ([100], 0.9), ([70, 70], 0.45)])
def test_large_groups_do_not_spoil_the_share(large, share):
    units = np.repeat(np.arange(len(large) + 200 - sum(large)), large + [1] * (200 - sum(large)))
    for seed in range(20):
        chosen = choose_test_units(["a", "b"] * 100, units.tolist(), seed=seed, test_share=share)
        assert np.isin(units, list(chosen)).mean() == pytest.approx(share, abs=0.011)


def test_a_class_held_by_one_group_is_refused(tmp_path):
    rows = draw(tmp_path, "aaaaabbbb", group=["g"] * 4 + [""] * 5)
    assert rows_with(refusal(write(tmp_path, rows)), "keeps groups and copies together") == [2, 3, 4, 5, 6]


def long_manifest(folder, count):
    """Half of the rows are one chain of groups and copies, and the rest are pairs."""
    folder.mkdir()
    rows = []
    for at in range(count):
        picture, group = (at // 2, (at + 1) // 2) if at < count // 2 else (at, at // 2 + count)
        (folder / f"{at}.pgm").write_bytes(b"P5 2 2 255\n" + picture.to_bytes(4))
        rows.append({"image": f"{at}.pgm", "label": picture % 5, "group": group})
    return write(folder, rows)


def test_twenty_thousand_rows_take_ten_times_the_work_of_two_thousand(tmp_path, monkeypatch):
    opened, calls, pillow_open = [], [], Image.open
    monkeypatch.setattr(Image, "open", lambda file: opened.append(file.name) or pillow_open(file))
    read(long_manifest(tmp_path / "imports", 100))
    for count in (2_000, 20_000):
        path = long_manifest(tmp_path / str(count), count)
        opened.clear()
        with cProfile.Profile(builtins=False) as profile:
            images = read(path)
        calls.append(pstats.Stats(profile).total_calls)
        assert len(images.dataset("test", 8)) == pytest.approx(0.3 * count, rel=0.01)
        assert len(opened) == 2 * count  # the header, then the pixels
    assert calls[1] < 12 * calls[0]


def test_memory_grows_linearly(tmp_path):
    peaks = []
    for count in (50, 300, 3_000):  # the first pays for the imports
        path = long_manifest(tmp_path / str(count), count)
        tracemalloc.start()
        read(path)
        peaks.append(tracemalloc.get_traced_memory()[1] / count)
        tracemalloc.stop()
    assert peaks[2] < min(1.2 * peaks[1], 4_000)
