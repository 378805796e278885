"""CPU time per fit, with a cap for hopeless contenders."""

import math
import signal
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.problems import Problem
from simstudy.estimators.compiling import seconds_compiling
from simstudy.records import Fit, Floats

LEAST_SECONDS = 0.2
_WARM_UPS = [Problem(60, 5).samples[0], Problem(60, 20, "diffuse").samples[0]]
Fitter = Callable[[Floats, Floats], Fit]


@dataclass(frozen=True)
class Timing:
    """`fits` is empty where the contender was stopped, so that `seconds` is a lower bound, or failed."""

    seconds: float
    fits: list[Fit] = field(default_factory=list)
    failure: str = ""

    def __str__(self) -> str:
        if self.failure:
            return self.failure
        return duration(self.seconds) if self.fits else f"> {duration(self.seconds)} (stopped)"


class _OutOfTime(BaseException):
    pass


def _interrupt(*_: object) -> None:
    raise _OutOfTime


def time_fits(fitter: Fitter, problem: Problem, cap: float = 600) -> Timing:
    """Fit every sample, again and again until the clock can be trusted. `cap` is in seconds per fit."""
    samples = problem.samples
    signal.signal(signal.SIGPROF, _interrupt)
    try:
        with warnings.catch_warnings(action="ignore"):
            for sample in _WARM_UPS:  # imports and the loading of kernels belong to start-up
                fitter(sample.X, sample.y)
            signal.setitimer(signal.ITIMER_PROF, cap * len(samples) + LEAST_SECONDS)
            elapsed = 0.0
            count = 0
            while elapsed < LEAST_SECONDS:
                compiled_before = seconds_compiling()
                start = time.thread_time()
                fits = [fitter(sample.X, sample.y) for sample in samples]
                if seconds_compiling() == compiled_before:  # or these data needed a kernel for the first time
                    elapsed += time.thread_time() - start
                    count += len(fits)
        return Timing(elapsed / count, fits)
    except _OutOfTime:
        return Timing(cap)
    except ValueError as error:
        return Timing(math.inf, failure=f"failed: {str(error)[:60]}")
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def publish(name: str, page: str, *, whole: bool) -> None:
    """Print the page. Only a whole run replaces the one in results/benchmarks."""
    print(page)
    if whole:
        folder = Path(__file__).parents[1] / "results" / "benchmarks"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.md").write_text(page, "utf-8")
