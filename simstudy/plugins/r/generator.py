"""A generator that is written in R."""

from collections.abc import Sequence
from dataclasses import MISSING, fields
from typing import Any

import numpy as np

from simstudy.plugins.plugin import Plugin
from simstudy.plugins.r.from_r import from_r
from simstudy.plugins.r.loaded import Answer, LoadedR
from simstudy.plugins.r.serial import text
from simstudy.plugins.returns import BadReturn
from simstudy.records import Dataset, Sample
from simstudy.records.foreign import RData
from simstudy.records.streams import seed_words

_SEEDS = 2**31
_DATASET_FIELDS = [field.name for field in fields(Dataset)]
_REQUIRED_FIELDS = [field.name for field in fields(Dataset) if field.default is MISSING]


class RGenerator(LoadedR):
    """It draws from R's own random numbers, and so is not passed the `rng` that a call is given.

    Args:
        plugin: The function.
        truth_is_stated: Whether the study file gives the truth, so that the function returns only the data.
    """

    def __init__(self, plugin: Plugin, truth_is_stated: bool) -> None:
        super().__init__(plugin)
        self.returns = "data" if truth_is_stated else "record"

    def seeds(self, key: str, replications: Sequence[int]) -> list[int]:
        """A permutation of the replications' numbers.

        R's seeds have 31 bits, so among 40,000 random ones there would often be two alike.
        """
        seeds = np.array(replications, np.int64) % _SEEDS
        for word in seed_words(f"{key} R", 0).tolist():
            # Each of these steps can be undone, so different numbers stay different.
            seeds = (seeds ^ (word % _SEEDS)) * 0x45D9F3B % _SEEDS
            seeds ^= seeds >> 16
        return seeds.tolist()

    def call(self, arguments: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
        return super().call((), parameters)

    def accept(self, answer: Answer) -> Any:
        result = super().accept(answer)
        if self.returns == "data":
            return self._data(result)
        if not isinstance(result, dict):
            raise _no_record(result if isinstance(result, str) else "a list with no names")
        if result.keys() == {"data", "truth"}:
            return Sample(self._data(result["data"]), result["truth"])
        if not set(_REQUIRED_FIELDS) <= result.keys() <= set(_DATASET_FIELDS):
            raise _no_record(f"a list of {', '.join(result)}")
        return Dataset(**result)

    def _data(self, packed: dict[str, Any] | None) -> RData | None:
        if packed is None:
            return None
        return RData(packed["bytes"], packed["digest"], self._convert)

    def _convert(self, content: bytes) -> Any:
        self._keep_running()
        return from_r(self._ask(do=text(["convert"]), data=content)["data"], "the data")


def _no_record(found: str) -> BadReturn:
    return BadReturn(
        f"returned {found}. Name the estimands beside `use`, as in truth: {{effect: 0.5}}. Or return "
        "list(data = , truth = ), or for a regression list(X = , y = , beta = , second_moment = ), "
        "with beta = NULL if the truth is not linear"
    )
