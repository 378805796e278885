"""Seeds the random generators that a plug-in may use without being given them."""

import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from simstudy.records.streams import seed_words, stream

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class GlobalGenerators:
    """`np.random` and `random`.

    Seeding them takes as long as a small fit, and most plug-ins use neither. So they are seeded for every
    call only once a call has been seen to use one. Calls that used them unseeded before that must be
    repeated.
    """

    def __init__(self) -> None:
        self.in_use = False
        self._state: Any = None

    def seed(self, key: str, replication: int) -> None:
        _seed_globals(key, replication)
        if not self.in_use:
            self._state = _global_state()

    def newly_used(self) -> bool:
        """Whether a call since the last seeding was the first to use one."""
        if self.in_use or self._state is None or self._state == _global_state():
            return False
        self.in_use = True
        return True


def _seed_globals(key: str, replication: int) -> None:
    words = seed_words(f"{key} global", replication)
    np.random.seed(words)
    random.seed(int.from_bytes(words.tobytes()) + (1 << 128))  # the same words would give numpy's stream


def _global_state() -> Any:
    state: Any = np.random.get_state(legacy=False)
    return state["state"]["key"].tobytes(), state["state"]["pos"], state["gauss"], random.getstate()


@contextmanager
def seeded_apart(key: str) -> Iterator[None]:
    """What is drawn inside is the same whenever it is drawn, and disturbs no other draw."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    _seed_globals(key, 0)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)


class KeptGenerators:
    """Those in a plug-in's global variables, and numba's own if `with_numba`."""

    def __init__(self, with_numba: bool) -> None:
        self._with_numba = with_numba
        self._numba: Callable[[int], None] | None = None
        self._variables: dict[tuple[str, str], tuple[Mapping[str, Any], str]] = {}

    def __bool__(self) -> bool:
        return bool(self._variables or self._numba)

    def find(self, scopes: Mapping[str, Mapping[str, Any]], at_loading: bool = False) -> bool:
        """Look through these modules' variables, and return whether there is a new one."""
        before = len(self._variables), self._numba
        for module, scope in scopes.items():
            for name, value in list(scope.items()):
                if isinstance(value, _GENERATORS) and (module, name) not in self._variables:
                    # The order in which later ones appear depends on the worker's past.
                    self._variables[module, name] = (
                        scope,
                        str(len(self._variables)) if at_loading else f"{module}.{name}",
                    )
        if self._with_numba and "numba" in sys.modules:
            self._numba = _numba_seeder()
        return before != (len(self._variables), self._numba)

    def seed(self, key: str, replication: int) -> None:
        for (_, name), (scope, tag) in self._variables.items():
            kept, words = scope.get(name), stream(f"{key} kept {tag}", replication).integers(2**32, size=4)
            if isinstance(kept, np.random.Generator):
                kept.bit_generator.state = type(kept.bit_generator)(words).state
            elif isinstance(kept, random.Random):
                kept.seed(words.tobytes())
            elif isinstance(kept, np.random.RandomState):
                kept.seed(words)
        if self._numba:
            self._numba(int(seed_words(f"{key} numba", replication)[0]))


@cache
def _numba_seeder() -> Callable[[int], None]:
    """Compiled code has generators of its own, which only compiled code can seed."""
    import numba

    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return lambda seed: None

    @numba.njit("void(int64)")
    def seed_both(seed: int) -> None:
        np.random.seed(seed)
        random.seed(seed ^ 0x5BD1E995)

    return seed_both
