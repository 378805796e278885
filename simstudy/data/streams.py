"""One random stream for each key and replication."""

import hashlib

import numpy as np
from numpy.typing import NDArray


def seed_words(key: str, replication: int) -> NDArray[np.uint32]:
    """Always four words, since `SeedSequence` entropies of unequal length can collide."""
    digest = hashlib.blake2b(f"{key}:{replication}".encode(), digest_size=16).digest()
    return np.frombuffer(digest, dtype="<u4")


def stream(key: str, replication: int) -> np.random.Generator:
    # The bit generator is named because numpy may change its default.
    return np.random.Generator(np.random.PCG64(seed_words(key, replication)))
