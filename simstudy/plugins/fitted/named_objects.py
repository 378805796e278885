"""The objects that statsmodels takes as parameters, from the names that a study file gives them."""

import inspect
from functools import cache
from typing import Any

from statsmodels.genmod import cov_struct
from statsmodels.genmod.families import family, links
from statsmodels.robust import norms

from simstudy.errors import unknown

_BASES = {
    "family": family.Family,
    "link": links.Link,
    "M": norms.RobustNorm,
    "cov_struct": cov_struct.CovStruct,
}
_EXAMPLES = {
    "family": "binomial, or {binomial: {link: probit}}",
    "link": "probit, or {power: {power: 0.5}}",
    "M": "HuberT, or {HuberT: {t: 2}}",
    "cov_struct": "exchangeable, or {stationary: {max_lag: 2}}",
}


def with_objects(parameters: dict[str, Any]) -> dict[str, Any]:
    """The parameters, with a new object for each that names one. Raises ValueError for a wrong name."""
    built = dict(parameters)
    for key in _BASES.keys() & parameters.keys():
        if parameters[key] is not None:
            built[key] = _build(key, parameters[key])
    return built


def _build(key: str, given: Any) -> Any:
    name = given
    options: Any = {}
    if isinstance(given, dict) and len(given) == 1:
        [(name, options)] = given.items()
    if not isinstance(name, str) or not isinstance(options, dict | None):
        raise ValueError(f"write {key} as in {_EXAMPLES[key]}.")

    classes = _classes(key)
    chosen = classes.get(_plain(name))
    if chosen is None:
        message = unknown(key, name, (each.__name__ for each in classes.values()))
        raise ValueError(f"{message} Write it as in {_EXAMPLES[key]}.")
    for option, value in (options or {}).items():
        known = inspect.signature(chosen).parameters
        if option not in known:
            raise ValueError(unknown(f"parameter of {chosen.__name__} called", option, known))
        if option not in _BASES and not isinstance(value, int | float | None):
            raise ValueError(f"{option} must be a number, or true or false.")
    return chosen(**with_objects(options or {}))


def _plain(name: str) -> str:
    """`sm.families.InverseGaussian()` and `inverse_gaussian` are the same."""
    if name.startswith(("sm.", "statsmodels.")):
        name = name.rpartition(".")[2]
    return name.removesuffix("()").replace("_", "").lower()


@cache
def _classes(key: str) -> dict[str, type]:
    base = _BASES[key]
    found = {}
    for name, each in vars(inspect.getmodule(base)).items():
        # The links in lower case are deprecated copies.
        if isinstance(each, type) and issubclass(each, base) and each is not base and name[0].isupper():
            found[_plain(name)] = each
    return found
