"""Random generators that depend on a key alone."""

import hashlib

import numpy as np


def generator(*key: str | int) -> np.random.Generator:
    """A generator for `key`, the same in every process (which Python's `hash` is not)."""
    digest = hashlib.sha256("\0".join(map(str, key)).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16], "little"))
