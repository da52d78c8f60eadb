import csv
import re

import numpy as np
import pytest
from PIL import Image

from diagram_probe.data_gen.own_images.manifest import read_manifest
from diagram_probe.errors import UsageError


def noise(seed, size=(12, 8)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), dtype=np.uint8))


def draw(folder, labels, **columns):
    """Save a different image for each label, and return the manifest's rows. A column is a list, or one value."""
    (folder / "img").mkdir(parents=True, exist_ok=True)
    rows = []
    for at, label in enumerate(labels):
        noise(at).save(folder / f"img/{at}.png")
        cells = {name: values[at] if isinstance(values, list) else values for name, values in columns.items()}
        rows.append({"image": f"img/{at}.png", "label": label, **cells})
    return rows


def write(folder, rows):
    path = folder / "my.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for row in rows for name in row), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return path


def read(path, seed=0, test_share=0.3):
    return read_manifest(path, seed=seed, test_share=test_share)


def samples(images, size=16):
    """Every sample, in the manifest's order."""
    return sorted([*images.dataset("train", size), *images.dataset("test", size)], key=lambda sample: sample.row)


def refusal(path):
    with pytest.raises(UsageError) as caught:
        read(path)
    return str(caught.value)


def rows_with(message, words):
    """The rows named by those lines of an error that hold `words`."""
    rows = []
    for line in message.splitlines():
        if words in line and (match := re.match(r"\s*rows? ([\d, -]+):", line)):
            for part in match[1].split(","):
                first, _, last = part.partition("-")
                rows += range(int(first), int(last or first) + 1)
    return rows
