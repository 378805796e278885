"""How much evidence a variable needs under `lam: auto`. Evidence and prices are squared z-values."""

import functools
import math
from statistics import NormalDist

_ALIKE = 1.96 * math.sqrt(2)  # two z-values that are closer do not differ at the 5% level


def error_rate(n: int) -> float:
    """The accepted chance that a useless variable is called clear. Small samples cannot afford the lowest."""
    return min(0.002 * max(1.0, (100 / n) ** 2), 0.2)


@functools.cache
def lenient_price(n: int, others: int) -> float:
    """BIC's price or, for the best of many other variables, that of the risk inflation criterion."""
    return max(math.log(n), 2 * math.log(others), 2.0)


@functools.cache
def strict_price(n: int, others: int) -> float:
    """Bonferroni's price for the best of so many other variables."""
    return max(NormalDist().inv_cdf(error_rate(n) / (2 * others)) ** 2, lenient_price(n, others))


def model_price(n: int, d: int, size: int) -> float:
    """The extended BIC's price of a model of that size."""
    return size * math.log(n) + 2 * _log_choices(d, size)


def number_to_keep(evidence: list[float], n: int, d: int) -> int:
    """How many variables to keep, given the evidence for each against the model of those before it.

    Variables up to the last that pays the strict price are clear. Those up to the last that pays the lenient price
    are doubtful, and stay only if effects of their size are plausible: no variable is clear, or the strongest of
    them cannot be told from the weakest clear one, or together they are too strong for chance.
    """
    clear = liberal = 0
    for place, value in enumerate(evidence):
        if value >= lenient_price(n, d - place):
            liberal = place + 1
            clear = liberal if value >= strict_price(n, d - place) else clear
    doubtful = evidence[clear:liberal]
    if not doubtful or not clear:
        return liberal
    alike = math.sqrt(evidence[clear - 1]) - math.sqrt(max(doubtful)) < _ALIKE
    log_chance = _log_chi_squared_tail(sum(doubtful), len(doubtful)) + _log_choices(d - clear, len(doubtful))
    return liberal if alike or (len(doubtful) > 1 and log_chance < math.log(error_rate(n))) else clear


def _log_choices(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def _log_chi_squared_tail(value: float, dof: int) -> float:
    """The tail's leading term: exact for 2 degrees of freedom, and close wherever the tail is small."""
    log_density = (dof / 2 - 1) * math.log(value / 2) - value / 2 - math.lgamma(dof / 2)
    return log_density + math.log(value / max(value - dof + 2, 1))
