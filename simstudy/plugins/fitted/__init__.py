"""Fitted models and tests among a method's results, as the records that every kind of study reads."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from simstudy.records.fitted import FittedModel


def with_models_read(result: Any, terms: Mapping[str, str | None], warnings: Collection[str]) -> Any:
    """A method's result, or each entry of a dict of them, ready to be scored.

    Args:
        result: What the method returned for one label.
        terms: The method's key `terms`.
        warnings: Those of the call, which are some models' only record that they did not converge.
    """
    if isinstance(result, dict):
        return {name: _read(entry, terms, warnings) for name, entry in result.items()}
    return _read(result, terms, warnings)


def _read(result: Any, terms: Mapping[str, str | None], warnings: Collection[str]) -> Any:
    if terms and isinstance(result, FittedModel):
        return replace(result, chosen={**result.chosen, **terms})
    return result
