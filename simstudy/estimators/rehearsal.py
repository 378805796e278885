"""Compiles what a study's built-in methods will need before its workers start, where the user can see it."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from simstudy.estimators.cache import cache_folder, kernel_sources
from simstudy.estimators.catalog import METHODS, method_function
from simstudy.estimators.parameters import is_number
from simstudy.records import Truth

_ROWS = 60
_SLOPES = ([9.0, 9.0, 0.0], [0.3, 0.2, 0.0])  # one model that is clear-cut, and one that is not


def rehearse(name: str, parameters: Mapping[str, Any]) -> None:
    """Fit a method to made-up data, unless that was done before with parameters of these kinds.

    A kernel that only other data need is compiled by the first worker that comes to it.
    """
    # A list belongs to the study's own columns, and no number but 0 changes which kernels are used.
    given: dict[str, Any] = {key: value for key, value in parameters.items() if np.isscalar(value)}
    kinds = {key: bool(value) if is_number(value) else value for key, value in sorted(given.items())}
    # numba compiles a file again when its place or time has changed.
    stamps = [(path, path.stat().st_mtime) for path in kernel_sources()]
    digest = hashlib.sha256(repr([name, METHODS[name], kinds, stamps]).encode())
    marker = cache_folder() / f"rehearsed-{digest.hexdigest()[:16]}"
    if marker.exists():
        return
    rng = np.random.default_rng(0)
    for slopes in _SLOPES:
        X = rng.normal(size=(_ROWS, len(slopes)))
        y = X @ slopes + rng.standard_t(2, _ROWS)
        if name == "oracle":
            given["truth"] = Truth(np.array(slopes), None, np.ones(_ROWS, bool))
        if "validation" in kinds.values():
            given["validation"] = X, y
        with suppress(ValueError):  # the study's own fits will report it
            method_function(name)(X, y, **given)
    marker.touch()
