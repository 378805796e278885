"""Calls users' own statistics in another process, with a bootstrap for their Monte Carlo errors."""

import math
import warnings

from simstudy.analysis.scores import Bootstrap
from simstudy.errors import InputError
from simstudy.plugins.describe import Plugins
from simstudy.plugins.plugin import Plugin, describe_error
from simstudy.plugins.returns import number
from simstudy.records import Floats
from simstudy.records.streams import stream
from simstudy.workers.loading import load

_RESAMPLES = 500


def evaluate_statistic(plugins: Plugins, use: str, values: Floats) -> Bootstrap:
    """Raises InputError if the statistic fails on the values themselves."""
    return plugins.apart(use, _bootstrap, plugins[use], values)


def _bootstrap(plugin: Plugin, values: Floats) -> Bootstrap:
    statistic = load(plugin, "a statistic")

    def of(sample: Floats) -> float:
        statistic.begin()
        statistic.seed("statistic", 1)
        with warnings.catch_warnings():
            return number(statistic.call((sample,), {}), "its value")

    try:
        value = of(values.copy())
    except Exception as error:
        advice = "The fits are stored, so mend it and run again."
        raise InputError(f"the statistic {plugin.use} failed: {describe_error(error)}. {advice}") from None
    # Every cell has the same resamples, which pairs the methods.
    rng = stream("bootstrap", 0)
    try:
        resampled = [of(values[rng.integers(len(values), size=len(values))]) for _ in range(_RESAMPLES)]
    except Exception:  # as where it cannot take ties; it then has no error
        resampled = [math.nan, math.nan]
    return Bootstrap(value, resampled)
