"""Finding the files that are re-encoded or resized copies of each other."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from networkx.utils import UnionFind

from .files import PictureFile
from .likeness import are_copies, have_one_shape, is_made_from, max_thumbnail_gap
from .neighbours import close_pairs

_FALSE_LEADS = 3  # that are followed for each image. Each costs two decodings, and the likeliest come first


def find_pictures(files: Iterable[PictureFile]) -> dict[str, str]:
    """For each file's digest, a name for the picture that it shows: the lowest digest among its copies."""
    by_digest = {file.digest: file for file in files}
    compared = [file for _, file in sorted(by_digest.items()) if file.thumbnail]
    pictures: UnionFind[str] = UnionFind(by_digest)
    false_leads: Counter[str] = Counter()
    for one, other in _lookalikes(compared):
        pair = one.digest, other.digest
        if pictures[one.digest] == pictures[other.digest] or min(false_leads[each] for each in pair) >= _FALSE_LEADS:
            continue
        if _show_one_picture(one, other):
            pictures.union(*pair)
        else:
            false_leads.update(pair)
    names: dict[str, str] = {}
    return {digest: names.setdefault(pictures[digest], digest) for digest in sorted(by_digest)}


def _show_one_picture(one: PictureFile, other: PictureFile) -> bool:
    first, second = one.read(), other.read()
    return (
        are_copies(first, second)
        or is_made_from(first, second, one.jpeg_options())
        or is_made_from(second, first, other.jpeg_options())
    )


def _lookalikes(files: list[PictureFile]) -> Iterable[tuple[PictureFile, PictureFile]]:
    if not files:
        return []
    thumbnails = np.frombuffer(b"".join(file.thumbnail for file in files), dtype=np.uint8).reshape(len(files), -1)
    pairs = close_pairs(thumbnails, np.array([max_thumbnail_gap(file.size) for file in files]))
    return ((files[at], files[to]) for at, to in pairs if have_one_shape(files[at].size, files[to].size))
