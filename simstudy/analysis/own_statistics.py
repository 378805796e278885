"""The values of users' own statistics. Only a run may call their code, so it keeps what tables will need."""

import json
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from simstudy.analysis.scores import Bootstrap
from simstudy.records import Floats
from simstudy.records.keys import digest_bytes
from simstudy.store.files import delete, write_atomically

STATISTICS_FILE = "store/statistics.json"

Evaluate = Callable[[str, Floats], Bootstrap]
"""Calls the statistic FILE:name on some values, and on bootstrap samples of them."""

_NOT_COMPUTED = Bootstrap(math.nan, [])


class OwnStatistics:
    """Results by the statistic's name and a digest of its values, so none can be shown for other values.

    Args:
        folder: The results folder.
        evaluate: Given by a run, which computes everything afresh. Without it, results are looked up.
    """

    def __init__(self, folder: Path, evaluate: Evaluate | None = None) -> None:
        self._path = folder / STATISTICS_FILE
        self._evaluate = evaluate
        self._results = {} if evaluate else _read(self._path)

    def bootstrap(self, use: str, values: Floats) -> Bootstrap:
        """The statistic FILE:name of these values. It is NaN if no run has computed it."""
        key = f"{use} {_digest(values)}"
        if key not in self._results and self._evaluate:
            self._results[key] = self._evaluate(use, values)
        return self._results.get(key, _NOT_COMPUTED)

    def delete_saved(self) -> None:
        """For when the statistics' code may have changed, since the keys do not cover it."""
        delete(self._path)

    def save(self) -> None:
        """Keep all that was computed. From now on, results are only looked up."""
        self._evaluate = None
        if self._results:
            write_atomically(self._path, json.dumps(self._results).encode())


def _digest(values: Floats) -> str:
    """Of seven figures of each value, however large or small it is. Processors differ in the last ones."""
    mantissas, exponents = np.frexp(values)
    return digest_bytes(np.array([mantissas, exponents], "<f4").tobytes())


def _read(path: Path) -> dict[str, Bootstrap]:
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):  # tables then say that a run must compute them
        return {}
    return {key: Bootstrap(*result) for key, result in content.items()}
