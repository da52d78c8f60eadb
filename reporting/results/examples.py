"""What a test layout looks like: an example picture, and the nodes that all its diagrams share."""

import io
import json
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

from .jobs import JobResults

SIDE = 448


@dataclass(frozen=True)
class Place:
    """A node's centre (0..1, y downwards). It has a name only if every diagram gives it the same one."""

    name: str | None
    x: float
    y: float


@dataclass(frozen=True)
class Example:
    """A test layout's first diagram, its label, and the layout's nodes (none for a user's own images)."""

    png: bytes
    label: str
    places: tuple[Place, ...]

    def picture(self) -> Image.Image:
        """The diagram at one size for every model, so that its contours are equally thin."""
        return picture(self.png, SIDE)


def picture(png: bytes, side: int) -> Image.Image:
    """A stored example, which is square, at this size."""
    return Image.open(io.BytesIO(png)).convert("RGB").resize((side, side), Image.Resampling.BICUBIC)


def first_examples(job: JobResults) -> dict[int, Example]:
    """The scene of each test layout that has an example."""
    found = {}
    for _, rows in job.results.examples.sort_values("image").groupby("subset"):
        first = rows.iloc[0]
        diagrams = [text for text in rows["diagram"].dropna() if text]
        found[int(first["subset"])] = Example(bytes(first["png"]), str(first["label"]), _shared_places(diagrams))
    return found


def outline(picture: Image.Image, *, opacity: float = 0.66) -> Image.Image:
    """The picture's contours in black on a clear ground. Over a heat map, a fill would pass for a score."""
    channels = np.array([np.asarray(band) for band in picture.filter(ImageFilter.BoxBlur(0.3)).split()], np.int16)
    step = np.zeros(channels.shape[1:], dtype=np.int16)
    step[1:] = np.abs(np.diff(channels, axis=1)).max(axis=0)
    step[:, 1:] = np.maximum(step[:, 1:], np.abs(np.diff(channels, axis=2)).max(axis=0))
    # Four levels look smooth and compress well.
    alpha = Image.fromarray((np.minimum(step // 28, 3) * round(85 * opacity)).astype(np.uint8))
    return Image.merge("LA", (Image.new("L", picture.size), alpha))


def _shared_places(diagrams: list[str]) -> tuple[Place, ...]:
    names = [
        {(round(node["x"], 4), round(node["y"], 4)): node["name"] for node in json.loads(text)["nodes"]}
        for text in diagrams
    ]
    if not names:
        return ()
    # Where a letter repeats, as for node_count, letters move, even if a few examples happen to agree.
    unique = all(len(set(other.values())) == len(other) for other in names)
    return tuple(
        Place(name if unique and all(other[centre] == name for other in names) else None, *centre)
        for centre, name in names[0].items()
        if all(centre in other for other in names)
    )
