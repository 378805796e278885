"""One random stream for each key and replication."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import NDArray

_WORTH_VECTORISING = 24
_WORDS = 4
_PCG_STATE = (4, np.uint64)


def _entropy(key: str, replication: int) -> bytes:
    return hashlib.blake2b(f"{key}:{replication}".encode(), digest_size=4 * _WORDS).digest()


def seed_words(key: str, replication: int) -> NDArray[np.uint32]:
    """Always four words, since `SeedSequence` entropies of unequal length can collide."""
    return np.frombuffer(_entropy(key, replication), dtype="<u4")


def stream(key: str, replication: int) -> Generator:
    """The random numbers of one replication. This defines them, and all below only gets there sooner."""
    # The bit generator is named because numpy may change its default.
    return Generator(PCG64(seed_words(key, replication)))


class Streams:
    """`stream(key, replication)` for these replications, whose seeds are all hashed at once.

    Without that, each stream takes three times as long to make, and the benchmarked studies of cheap fits
    take about a seventh longer.
    """

    def __init__(self, key: str, replications: Sequence[int]) -> None:
        self.key = key
        self._replications = replications
        self._states: dict[int, NDArray[np.uint64]] = {}

    def part(self, name: str) -> "Streams":
        """Streams that are independent of these, for a part of the data that must not disturb the rest."""
        return Streams(f"{self.key} {name}", self._replications)

    def __call__(self, replication: int) -> Generator:
        if len(self._replications) < _WORTH_VECTORISING:
            return stream(self.key, replication)
        if not self._states:
            entropy = b"".join([_entropy(self.key, each) for each in self._replications])
            states = _pcg_states(np.frombuffer(entropy, "<u4").reshape(-1, _WORDS))
            self._states = dict(zip(self._replications, states, strict=True))
        seed: Any = _ReadySeed(self.key, replication, self._states[replication])
        return Generator(PCG64(seed))


class _ReadySeed(ISpawnableSeedSequence):
    """Hands PCG64 a state that is computed already. For any other use it is the real `SeedSequence`."""

    def __init__(self, key: str, replication: int, state: NDArray[np.uint64]) -> None:
        self._key = key
        self._replication = replication
        self._state = state

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        if (n_words, dtype) == _PCG_STATE:
            return self._state
        return self._real.generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> list[Any]:
        return self._real.spawn(n_children)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __reduce__(self) -> Any:
        return self._real.__reduce__()

    @cached_property
    def _real(self) -> SeedSequence:
        return SeedSequence(seed_words(self._key, self._replication))


def _pcg_states(entropy: NDArray[np.uint32]) -> NDArray[np.uint64]:
    """`SeedSequence(row).generate_state(4, np.uint64)` for each row, by O'Neill's seed_seq algorithm."""
    hash_in = _Hash(constant=0x43B0D7E5, multiplier=0x931E8875)
    pool = [hash_in(column) for column in entropy.T]
    for source, target in permutations(range(_WORDS), 2):
        mixed = 0xCA01F9DD * pool[target] - 0x4973F715 * hash_in(pool[source])
        pool[target] = mixed ^ (mixed >> 16)

    hash_out = _Hash(constant=0x8B51F9DD, multiplier=0x58F38DED)
    halves = np.column_stack([hash_out(words) for words in pool + pool])
    return halves.astype("<u4").view("<u8").astype(np.uint64)


@dataclass
class _Hash:
    """A hash of 32-bit words, whose constant moves on with each use."""

    constant: int
    multiplier: int

    def __call__(self, words: Any) -> Any:
        words = words ^ self.constant
        self.constant = self.constant * self.multiplier % 2**32
        words *= self.constant
        return words ^ (words >> 16)
