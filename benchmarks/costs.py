"""What our own estimators cost: the interfaces' overhead, growth with size, memory, and the rivals' times."""

import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from threadpoolctl import threadpool_limits

from benchmarks.jobs import through_class
from benchmarks.problems import Problem
from benchmarks.r_peers import ONE_THREAD
from benchmarks.races import accuracy
from benchmarks.timing import duration, time_fits, verdict
from simstudy import LADLasso, MTELasso
from simstudy.estimators.catalog import METHODS, method_function
from simstudy.estimators.mte import fit_mte

Rows = Iterator[dict[str, str]]
MEMORY_TARGET = 3
RIVAL_CAP = 3.0
_STATUS = Path("/proc/self/status")


def overhead() -> Rows:
    """The default MTE through each interface. `simstudy fit` is a whole process, reading a CSV file."""
    as_class = through_class(MTELasso())
    for problem in (
        Problem(100, 8),
        Problem(1000, 20),
        Problem(10**5, 20),
        Problem(10**6, 10),
        Problem(200, 5000),
    ):
        yield {
            "n x d": problem.size,
            "function": str(time_fits(fit_mte, problem)),
            "class, array": str(time_fits(as_class, problem)),
            "class, data frame": str(
                time_fits(lambda X, y: as_class(pd.DataFrame(X, copy=False), y), problem)
            ),
            "simstudy fit": duration(_command_seconds(problem)),
        }


def _command_seconds(problem: Problem) -> float:
    sample = problem.samples[0]
    columns = {f"x{j}": column for j, column in enumerate(sample.X.T.round(6))} | {"y": sample.y.round(6)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        arrow_csv.write_csv(pa.table(columns), path)
        command = [str(Path(sys.executable).with_name("simstudy")), "fit", str(path), "--response", "y"]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | ONE_THREAD)
        return time.perf_counter() - start


def growth() -> Rows:
    """Time at ten times n and d. Least squares needs n d min(n, d) operations."""
    for regressor in (MTELasso, LADLasso):
        fitter = through_class(regressor())
        for n, d in ((10_000, 10), (100_000, 10), (200, 2000)):
            base = time_fits(fitter, Problem(n, d))
            row = {"estimator": regressor.__name__, "n x d": Problem(n, d).size, "time": str(base)}
            for title, larger in (("10 n", Problem(10 * n, d)), ("10 d", Problem(n, 10 * d))):
                timing = time_fits(fitter, larger, cap=20)
                row[title] = f"{timing} ({timing.seconds / base.seconds:.1f}x)"
            yield row


def memory() -> Rows:
    """Peak resident memory of a default fit in a new process, beyond X and the imports. Linux only."""
    if not _STATUS.exists():
        return
    for problem in (Problem(10**6, 5), Problem(10**6, 10, "tied"), Problem(10**5, 100), Problem(500, 20_000)):
        sample = problem.samples[0]
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "X.npy"), sample.X)
            np.save(Path(folder, "y.npy"), sample.y)
            for regressor in (MTELasso, LADLasso):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    extra = pool.submit(_peak_bytes, regressor, Path(folder)).result()
                yield {
                    "estimator": regressor.__name__,
                    "n x d": problem.size,
                    "X": f"{sample.X.nbytes / 1e6:.0f} MB",
                    "beyond X": f"{extra / 1e6:.0f} MB",
                    "ratio": f"{extra / sample.X.nbytes:.2f}x",
                    "target": f"{MEMORY_TARGET}x",
                    "result": verdict(extra <= MEMORY_TARGET * sample.X.nbytes),
                }


def _peak_bytes(regressor: type, folder: Path) -> int:
    threadpool_limits(1)
    X, y = np.load(folder / "X.npy"), np.load(folder / "y.npy")
    regressor().fit(X[:100, :200], y[:100])
    before = _status_bytes("VmRSS")
    regressor().fit(X, y)
    return _status_bytes("VmHWM") - before


def _status_bytes(key: str) -> int:
    return int(re.findall(rf"{key}:\s*(\d+) kB", _STATUS.read_text())[0]) * 1024


def rivals() -> Rows:
    """Each built-in method with its defaults: time per fit, then accuracy as above."""
    problems = [Problem(100, 8), Problem(400, 8), Problem(10_000, 20), Problem(200, 500)]
    for name in METHODS:
        if name == "oracle":
            continue
        row = {"method": name}
        for problem in problems:
            timing = time_fits(method_function(name), problem, RIVAL_CAP)
            row[problem.size] = f"{timing} ({accuracy(problem, timing)})" if timing.fits else str(timing)
        yield row
