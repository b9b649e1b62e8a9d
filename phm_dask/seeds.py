"""Random numbers that depend on the item, never on the partition or the order of work."""

import zlib

import numpy as np


def generator(seed: int, *item: int | str) -> np.random.Generator:
    """Return the generator for one purpose and item, such as ``(seed, "jitter", image_index)``."""
    keys = [zlib.crc32(key.encode()) if isinstance(key, str) else int(key) for key in item]
    return np.random.default_rng([seed, *keys])
