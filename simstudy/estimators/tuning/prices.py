"""How much evidence a variable needs under `lam: auto`. Evidence and prices are squared z-values."""

import functools
import math
from statistics import NormalDist

_AIC_PRICE = 2.0
_FEW = 8  # with more variables left than this, a chance likeness is likelier and must be closer
_ALIKE = 1.96 * math.sqrt(2)  # two z-values that are closer do not differ at the 5% level


def error_rate(n: int) -> float:
    """The accepted chance that a useless variable is called clear.

    Small samples cannot afford 0.2%, and in large ones it falls to 0, which makes selection consistent.
    """
    return min(0.002 * max((100 / n) ** 2, min(1.0, 400 / n)), 0.2)


@functools.cache
def lenient_price(n: int, others: int) -> float:
    """BIC's price or, among many other variables, a little over the 2 ln(others) that chance reaches."""
    return max(math.log(n), 2.3 * math.log(others), _AIC_PRICE)


@functools.cache
def strict_price(n: int, others: int) -> float:
    """Bonferroni's price for the best of so many other variables."""
    return max(NormalDist().inv_cdf(error_rate(n) / (2 * others)) ** 2, lenient_price(n, others))


def model_price(n: int, d: int, size: int) -> float:
    """The extended BIC's price of a model of that size, but never falling as the model nears the full one."""
    return size * math.log(n) + 2 * _log_choices(d, min(size, d // 2))


def number_to_keep(evidence: list[float], n: int, d: int) -> int:
    """How many variables to keep, given the evidence for each against the model of those before it.

    Variables up to the last that pays the strict price are clear. Those up to the last that pays the lenient
    price are doubtful. If what is then left out matters as a whole, the effects are many and small, and AIC
    decides.
    """
    clear = liberal = useful = 0
    for place, value in enumerate(evidence):
        useful = place + 1 if value >= _AIC_PRICE else useful
        if value >= lenient_price(n, d - place):
            liberal = place + 1
            clear = liberal if value >= strict_price(n, d - place) else clear
    count = liberal if _doubtful_are_plausible(evidence[:clear], evidence[clear:liberal], n, d) else clear
    left_out_matters = useful > count and _log_chance(sum(evidence[count:]), d - count) < math.log(
        error_rate(n) / 4
    )
    return useful if left_out_matters else count


def _doubtful_are_plausible(clear: list[float], doubtful: list[float], n: int, d: int) -> bool:
    """None is clear, or one of them is like the weakest clear one, or together they are beyond chance."""
    if not clear or not doubtful:
        return True
    others, count = d - len(clear), len(doubtful)
    if math.sqrt(clear[-1]) - math.sqrt(max(doubtful)) < _ALIKE * min(1.0, math.sqrt(_FEW / others)):
        return True
    return count > 1 and _log_chance(sum(doubtful), count) + _log_choices(others, count) < math.log(
        error_rate(n)
    )


def _log_choices(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def _log_chance(value: float, dof: int) -> float:
    """The leading term of the chi-squared tail: exact for 2 degrees of freedom, and close if it is small."""
    if value <= dof:
        return 0.0
    log_density = (dof / 2 - 1) * math.log(value / 2) - value / 2 - math.lgamma(dof / 2)
    return log_density + math.log(value / max(value - dof + 2, 1))
