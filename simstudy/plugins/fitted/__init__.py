"""Fitted models and tests among a method's results, as the records that every kind of study reads.

The modules beside this one import their libraries, so each is imported only once it is needed.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from simstudy.plugins.plugin import Plugin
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
    module = type(result).__module__
    if module.startswith("statsmodels."):
        from simstudy.plugins.fitted.from_statsmodels import read_statsmodels

        result = read_statsmodels(result, warnings)
    elif module.startswith("scipy.stats."):
        from simstudy.plugins.fitted.from_scipy import read_scipy

        result = read_scipy(result)
    if terms and isinstance(result, FittedModel):
        return replace(result, chosen={**result.chosen, **terms})
    return result


def statsmodels_class(target: Any) -> Any:
    """The model class behind a statsmodels class or formula function, or None for anything else."""
    if getattr(target, "__name__", "") == "from_formula":
        target = getattr(target, "__self__", None)
    if isinstance(target, type) and any(
        base.__module__ == "statsmodels.base.model" for base in target.__mro__
    ):
        return target
    return None


def method_of_statsmodels(target: Any, warnings: Callable[[], Collection[str]]) -> Callable[..., Any]:
    """A statsmodels class or formula function as a method. `warnings` gives those of the present call."""
    from simstudy.plugins.fitted.statsmodels_method import StatsmodelsMethod

    return StatsmodelsMethod(statsmodels_class(target), warnings)


def statsmodels_fault(plugin: Plugin, choices: list[dict[str, Any]], is_regression: bool) -> str:
    """What is wrong with any of these choices of a statsmodels method's parameters, or nothing."""
    from simstudy.plugins.fitted.parameters import check_parameters

    namespace = plugin.namespace()
    with namespace.active():
        model_class = statsmodels_class(plugin.load(namespace))
    try:
        for parameters in choices:
            check_parameters(model_class, parameters, is_regression)
    except ValueError as error:
        return str(error)
    return ""
