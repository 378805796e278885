"""How many replications a scenario needs to reach its target standard errors."""

import math
from collections.abc import Callable

from simstudy.analysis.statistics import Measurement, Z
from simstudy.study.model import Replications

LEAST_GROWTH = 1.1
MOST_GROWTH = 2.0  # An early, noisy error must not commit the run to many times what it needs.


def cautious_error(found: Measurement, is_rate: bool) -> float:
    """The standard error that is held against a target.

    A rate's own error shrinks to nothing near 0 and 1, so a lucky start would stop the run. It is judged
    instead at the least favourable rate inside its interval, whose error is the interval's longer arm over z.
    """
    if found.used == 0 or math.isinf(found.value):
        return 0.0  # The method fails, or has no finite value of the measure: more runs would not help.
    if math.isnan(found.mcse):
        return math.inf
    if not is_rate:
        return found.mcse
    longer_arm = max(found.high - found.value, found.value - found.low)
    return max(found.mcse, longer_arm / Z)


def planned_replications(replications: Replications, complete: int, ratio_at: Callable[[int], float]) -> int:
    """The size of the first round that meets the targets, reaches the maximum or is not complete yet.

    Each round's size follows from the rounds before it alone, so it is the same however the study was run.

    Args:
        replications: The study's range and targets.
        complete: How many replications, from the first on, are stored.
        ratio_at: Gives the worst ratio of a standard error to its target, after so many replications.
    """
    count = replications.min
    while count < replications.max and count <= complete:
        ratio = ratio_at(count)
        if ratio <= 1:
            break
        growth = min(max(ratio * ratio, LEAST_GROWTH), MOST_GROWTH)
        count = min(math.ceil(count * growth), replications.max)
    return count
