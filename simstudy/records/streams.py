"""One random stream for each key and replication."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import NDArray

_WORTH_VECTORISING = 24


def _entropy(key: str, replication: int) -> bytes:
    return hashlib.blake2b(f"{key}:{replication}".encode(), digest_size=16).digest()


def seed_words(key: str, replication: int) -> NDArray[np.uint32]:
    """Always four words, since `SeedSequence` entropies of unequal length can collide."""
    return np.frombuffer(_entropy(key, replication), dtype="<u4")


def stream(key: str, replication: int) -> Generator:
    # The bit generator is named because numpy may change its default.
    return Generator(PCG64(seed_words(key, replication)))


class Streams:
    """`stream(key, r)` for these replications, several times faster because all are seeded at once."""

    def __init__(self, key: str, replications: Sequence[int]) -> None:
        self.key, self._replications = key, replications
        self._states: dict[int, NDArray[np.uint64]] = {}

    def part(self, name: str) -> "Streams":
        """Streams that are independent of these, for a part of the data that must not disturb the rest."""
        return Streams(f"{self.key} {name}", self._replications)

    def __call__(self, replication: int) -> Generator:
        if len(self._replications) < _WORTH_VECTORISING:
            return stream(self.key, replication)
        if not self._states:
            entropy = b"".join([_entropy(self.key, each) for each in self._replications])
            states = _pcg_states(np.frombuffer(entropy, "<u4").reshape(-1, 4))
            self._states = dict(zip(self._replications, states, strict=True))
        seed: Any = _ReadySeed(self.key, replication, self._states[replication])
        return Generator(PCG64(seed))


class _ReadySeed(ISpawnableSeedSequence):
    """Hands PCG64 a state that is computed already. For any other use it is the real `SeedSequence`."""

    def __init__(self, key: str, replication: int, state: NDArray[np.uint64]) -> None:
        self._key, self._replication, self._state = key, replication, state

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return (
            self._state if (n_words, dtype) == (4, np.uint64) else self._real().generate_state(n_words, dtype)
        )

    def spawn(self, n_children: int) -> list[Any]:
        return self._real().spawn(n_children)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real(), name)

    def __reduce__(self) -> Any:
        return self._real().__reduce__()

    def _real(self) -> SeedSequence:
        if "_sequence" not in vars(self):
            self._sequence = SeedSequence(seed_words(self._key, self._replication))
        return self._sequence


def _pcg_states(entropy: NDArray[np.uint32]) -> NDArray[np.uint64]:
    """`SeedSequence(row).generate_state(4, np.uint64)` for each row, by O'Neill's seed_seq hash."""
    constant, multiplier = 0x43B0D7E5, 0x931E8875

    def hashed(words: Any) -> Any:
        nonlocal constant
        words = words ^ constant
        constant = constant * multiplier % 2**32
        words *= constant
        return words ^ (words >> 16)

    pool = [hashed(column) for column in entropy.T]
    for source in range(4):
        for target in range(4):
            if source != target:
                mixed = 0xCA01F9DD * pool[target] - 0x4973F715 * hashed(pool[source])
                pool[target] = mixed ^ (mixed >> 16)
    constant, multiplier = 0x8B51F9DD, 0x58F38DED
    return np.column_stack([hashed(words) for words in pool * 2]).astype("<u4").view("<u8").astype(np.uint64)
