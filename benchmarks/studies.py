"""Ordinary studies beside a bare loop and R's SimDesign, and two jobs beside one.

    python -m benchmarks.studies [--cpu] [STUDY ...]

The first Rscript on the PATH is used. conda-forge has r-simdesign.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from tabulate import tabulate

from benchmarks import estimands
from benchmarks.commands import (
    DATA,
    Cost,
    has_simdesign,
    one_core,
    scratch_folder,
    simstudy,
    timed,
    write_study,
)
from benchmarks.timing import duration, publish, verdict

CHEAP_REPLICATIONS = 60_000
JOBS_REPLICATIONS = 50_000
LEAST_OVER_SIMDESIGN = 2
MOST_OVER_THE_LOOP = 1.3
LEAST_FROM_TWO_JOBS = 1.85


class Case(NamedTuple):
    """A study, as the `keys` in which it differs from that of `write_study`."""

    title: str
    keys: dict[str, Any]
    replications: int = CHEAP_REPLICATIONS


def _from_estimands(name: str) -> dict[str, Any]:
    generator, methods = estimands.STUDIES[name]
    return {
        "data": {"use": f"estimands.py:{generator.__name__}"},
        "methods": {method.__name__: f"estimands.py:{method.__name__}" for method in methods},
    }


_OLS = {"use": "statsmodels.formula.api:ols"}
_NO_CODE = {
    "unadjusted": _OLS | {"formula": "y ~ treated"},
    "adjusted": _OLS | {"formula": "y ~ treated + age", "fit": {"cov_type": "HC3"}},
}

CHEAP = {
    "plain": Case("a user's least squares, t errors", {}),
    "scipy": Case("errors from scipy's laplace", {"data": DATA | {"error": "laplace"}}),
    "generator": Case("a user's generator", {"data": {"use": "plugins.py:draw"}}),
    "measure": Case("a user's measure", {"measures": ["plugins.py:largest"]}),
    "methods": Case(
        "three plug-ins",
        {"methods": {name: f"plugins.py:{name}" for name in ("ols", "ridge", "thresholded")}},
    ),
    "test": Case("100 test rows", {"data": DATA | {"test": 100}, "measures": ["rmspe"]}),
    "estimand": Case(
        "Welch's estimate", {"data": {"use": "plugins.py:groups"}, "methods": {"W": "plugins.py:welch"}}
    ),
}
REAL = {
    "series": Case("a generator of 1 ms and five cheap methods", _from_estimands("series"), 6000),
    "survival": Case("Cox and exponential models of 500 patients", _from_estimands("survival"), 300),
    "statsmodels": Case("two linear models from statsmodels' formulas", _from_estimands("statsmodels"), 1000),
    "no_code": Case("the same with no code", _from_estimands("statsmodels") | {"methods": _NO_CODE}, 1000),
    "no_code_design": Case(
        "statsmodels' `RLM` with no code, on a built-in design",
        {"methods": {"RLM": "statsmodels.api:RLM"}},
        3000,
    ),
}

PAGE = """# Ordinary studies

From `python -m benchmarks.studies`. Each time is {clock} of one run, start-up included, and on one core \
unless it says otherwise. simstudy stores every fit and writes its tables; the others keep only each fit's \
measures.

## Studies whose time is in the user's code

The loop calls the same functions, which are in `benchmarks/estimands.py`. Where a study has no code, the \
loop fits the same models and reads the same numbers from each. The target is to take at most \
{most_over_the_loop} times as long.

{real}

## Studies of very cheap fits

Each has {replications:,} replications, with n = 100 and d = 8. The target is to be \
{least_over_simdesign} times as fast as SimDesign.

{cheap}

## Two jobs against one

The first study above, with {jobs_replications:,} replications, on two cores and by the wall clock. The \
target is {least_from_two_jobs}. The machine's limit is what two bare loops gain by running side by side.

{jobs}
"""


def race(name: str, with_r: bool, by_cpu: bool) -> dict[str, str]:
    """One row of a table."""

    def seconds(cost: Cost) -> float:
        return cost.cpu_seconds if by_cpu else cost.seconds

    case = (CHEAP | REAL)[name]
    study = write_study(name, case.replications, **case.keys)
    script = "estimands.py" if name in REAL else "plugins.py"
    ours = seconds(simstudy("run", study, "--jobs", 1))
    loop = seconds(timed([sys.executable, script, name, str(case.replications)]))
    row = {
        "study": f"{case.title}, {case.replications:,} times" if name in REAL else case.title,
        "simstudy": duration(ours),
        "bare loop": duration(loop),
        "ours over the loop": f"{ours / loop:.2f}",
    }
    if name in REAL:
        row["target"] = verdict(ours / loop <= MOST_OVER_THE_LOOP)
    elif with_r:
        theirs = seconds(timed(["Rscript", "simdesign.R", name, str(case.replications)]))
        row["SimDesign"] = duration(theirs)
        row["SimDesign over ours"] = f"{theirs / ours:.2f}"
        row["target"] = verdict(theirs / ours >= LEAST_OVER_SIMDESIGN)
    return row


def race_jobs() -> dict[str, str]:
    study = write_study("jobs", JOBS_REPLICATIONS, **REAL["series"].keys)
    one = simstudy("run", study, "--out", "one", "--jobs", 1).seconds
    two = simstudy("run", study, "--out", "two", "--jobs", 2).seconds
    loop = [sys.executable, "estimands.py", "series", str(REAL["series"].replications)]
    alone = timed(loop).seconds
    with ThreadPoolExecutor(2) as threads:
        side_by_side = max(cost.seconds for cost in threads.map(timed, [loop, loop]))
    return {
        "one job": duration(one),
        "two jobs": duration(two),
        "one over two": f"{one / two:.2f}",
        "target": verdict(one / two >= LEAST_FROM_TWO_JOBS),
        "the machine's limit": f"{2 * alone / side_by_side:.2f}",
    }


def _table(rows: list[dict[str, str]]) -> str:
    return tabulate(rows, "keys", "github", disable_numparse=True) if rows else "Not run."


def main() -> None:
    known = [*REAL, *CHEAP, "jobs"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"Some of: {', '.join(known)}.")
    parser.add_argument("--cpu", action="store_true", help="Compare CPU times, as on a busy machine.")
    options = parser.parse_args()
    names = options.studies or known
    if not set(names) <= set(known):
        parser.error(f"the studies are: {', '.join(known)}")
    with_r = has_simdesign()
    with scratch_folder():
        with one_core():
            real = [race(name, with_r, options.cpu) for name in REAL if name in names]
            cheap = [race(name, with_r, options.cpu) for name in CHEAP if name in names]
        jobs = [race_jobs()] if "jobs" in names else []
    page = PAGE.format(
        clock="the CPU time" if options.cpu else "the wall-clock time",
        real=_table(real),
        cheap=_table(cheap),
        jobs=_table(jobs),
        replications=CHEAP_REPLICATIONS,
        jobs_replications=JOBS_REPLICATIONS,
        most_over_the_loop=MOST_OVER_THE_LOOP,
        least_over_simdesign=LEAST_OVER_SIMDESIGN,
        least_from_two_jobs=LEAST_FROM_TWO_JOBS,
    )
    publish("studies", page, whole=with_r and not options.studies)


if __name__ == "__main__":
    main()
