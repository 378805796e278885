"""Seeds the random generators that a plug-in may use without being given them."""

import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simstudy.records.streams import seed_words, stream

_GENERATOR_TYPES = (np.random.Generator, np.random.RandomState, random.Random)


class GlobalGenerators:
    """`np.random` and `random`, which most plug-ins never use.

    Seeding them for every call would slow the benchmarked studies of cheap methods by more than a tenth. So
    only a plug-in's first call is seeded, until some call is seen to have used them.

    Attributes:
        in_use: True once a call has used them. From then on, every call is seeded.
    """

    def __init__(self) -> None:
        self.in_use = False
        self._was_missed = False
        self._state: Any = None

    def seed_first_call(self, key: str, replication: int) -> None:
        self.were_used_unseeded()  # seeding would hide that
        seed_globals(key, replication)
        self._state = _global_state()

    def after_first_call(self) -> None:
        self.in_use = self.in_use or self._have_moved()

    def were_used_unseeded(self) -> bool:
        """Whether that has ever happened in this process. It happens only once."""
        if not self.in_use and self._have_moved():
            self.in_use = True
            self._was_missed = True
        return self._was_missed

    def _have_moved(self) -> bool:
        return self._state is not None and self._state != _global_state()


global_generators = GlobalGenerators()


def seed_globals(key: str, replication: int) -> None:
    words = seed_words(f"{key} global", replication)
    np.random.seed(words)
    random.seed(int.from_bytes(words.tobytes()) + (1 << 128))  # the same words would give numpy's stream


def _global_state() -> tuple[Any, Any]:
    """That of `np.random`, and that of `random`."""
    numpy_state: Any = np.random.get_state(legacy=False)
    twister = numpy_state["state"]
    return (twister["key"].tobytes(), twister["pos"], numpy_state["gauss"]), random.getstate()


@contextmanager
def seeded_apart(key: str) -> Iterator[None]:
    """What is drawn inside is the same whenever it is drawn, and disturbs no other draw."""
    numpy_state = np.random.get_state()
    python_state = random.getstate()
    seed_globals(key, 0)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)


class DrawsOnImport:
    """What a plug-in's modules draw from the global generators as they are imported.

    Each plug-in has its own copy of a module. A design that is drawn there must be the same in every copy.

    Args:
        of_generator: Those of the generator whose data the plug-in is given.
    """

    def __init__(self, of_generator: "DrawsOnImport | None" = None) -> None:
        self._states_left: dict[tuple[str, int], Any] = {}
        self._left_for_generator = of_generator._states_left if of_generator else {}

    @contextmanager
    def compared(self, path: str) -> Iterator[None]:
        """Surrounds the import of a file, and raises if that drew other numbers for the generator."""
        states_before = _global_state()
        yield
        for place, state in enumerate(_global_state()):
            if state == states_before[place]:
                continue
            self._states_left[path, place] = state
            if self._left_for_generator.get((path, place), state) != state:
                raise RuntimeError(
                    f"{Path(path).name} draws other random numbers here than it does for the generator. "
                    "Set a seed in that file, before it draws."
                )


class _Variable(NamedTuple):
    scope: Mapping[str, Any]
    name: str
    stream_name: str


class KeptGenerators:
    """The generators in a plug-in's global variables, and those of numba's compiled code.

    Attributes:
        count: How many have been found.
    """

    def __init__(self) -> None:
        self.count = 0
        self._variables: dict[str, _Variable] = {}
        self._with_numba = False

    def find(self, scopes: Mapping[str, Mapping[str, Any]], at_loading: bool = False) -> None:
        """Look through the variables of these modules, which are given by name."""
        for module, scope in scopes.items():
            for name, value in list(scope.items()):
                full_name = f"{module}.{name}"
                if isinstance(value, _GENERATOR_TYPES) and full_name not in self._variables:
                    # The order in which later ones appear depends on the worker's past, so they go by name.
                    stream_name = str(len(self._variables)) if at_loading else full_name
                    self._variables[full_name] = _Variable(scope, name, stream_name)
        self._with_numba = "numba" in sys.modules
        self.count = len(self._variables) + self._with_numba

    def seed(self, key: str, replication: int) -> None:
        for variable in self._variables.values():
            kept = variable.scope.get(variable.name)
            words = stream(f"{key} kept {variable.stream_name}", replication).integers(2**32, size=4)
            if isinstance(kept, np.random.Generator):
                kept.bit_generator.state = type(kept.bit_generator)(words).state
            elif isinstance(kept, random.Random):
                kept.seed(words.tobytes())
            elif isinstance(kept, np.random.RandomState):
                kept.seed(words)
        if self._with_numba:
            seed_numba(int(seed_words(f"{key} numba", replication)[0]))


def seed_numba(seed: int) -> None:
    """What `np.random.seed` and `random.seed` do in compiled code, without half a second of compiling."""
    helpers = sys.modules["numba._helperlib"]
    helpers.rnd_seed(helpers.rnd_get_np_state_ptr(), seed)
    helpers.rnd_seed(helpers.rnd_get_py_state_ptr(), seed ^ 0x5BD1E995)
