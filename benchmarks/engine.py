"""Times whole `simstudy` processes: python -m benchmarks.engine [SECTION ...]"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import yaml
from sklearn.linear_model import QuantileRegressor
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.timing import duration, publish, verdict
from simstudy.data.design import Design
from simstudy.data.streams import stream
from simstudy.study.bundled import find_study
from simstudy.study.loading import load_study

Line = tuple[str, str, str, bool | None]
"""What was measured, the target, the measurement, and whether it is met (None where there is no target)."""

PLUGINS = """
import numpy as np

def nothing(X, y, variant=0):
    return np.zeros(X.shape[1])

def ten(X, y):
    coef = np.zeros(X.shape[1])
    coef[:10] = y[:10]
    return coef
"""
NORMAL_DATA: dict[str, Any] = {"n": 100, "beta": [1, 1.5, 2, 1], "d": 8}
METHOD = (
    "Times are wall-clock, start-up included. Memory is the sum of the peaks of a process and its workers. "
    "`QuantileRegressor` does LAD and one adaptive step, on one data set in five, and its time is scaled up."
)
PEER_SHARE = 5  # the peer fits one data set in so many, and its time is scaled up


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    messages: str


def simstudy(*words: object, **environment: str) -> Cost:
    command = [sys.executable, "-m", "simstudy", *map(str, words)]
    with tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0.0
        process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=log, env=os.environ | environment
        )
        while process.poll() is None:
            peak = max(peak, _megabytes(process.pid))
            time.sleep(min(0.2, 0.002 + (time.perf_counter() - start) / 200))
        seconds = time.perf_counter() - start
        log.seek(0)
        messages = log.read()
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{messages}")
    return Cost(seconds, peak or np.nan, messages)


def _megabytes(pid: int) -> float:
    with suppress(OSError, IndexError):  # it has ended, or this is not Linux
        own = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
        return own + sum(_megabytes(int(child)) for child in children.split())
    return 0.0


def typical(*words: object, repeats: int = 3) -> Cost:
    return sorted((simstudy(*words) for _ in range(repeats)), key=lambda cost: cost.seconds)[repeats // 2]


def write_study(name: str, replications: int, variants: int = 1, **changes: Any) -> str:
    Path("plugins.py").write_text(PLUGINS)
    study = {
        "seed": 1,
        "replications": replications,
        "data": NORMAL_DATA,
        "methods": {f"M{each}": {"use": "plugins.py:nothing", "variant": each} for each in range(variants)},
    }
    Path(f"{name}.yaml").write_text(yaml.safe_dump(study | changes))
    return f"{name}.yaml"


def peer_seconds() -> float:
    """LAD, and then one adaptive lasso step by rescaling the columns, on Table 1's data sets."""
    study, total = load_study("table1"), 0.0
    for scenario in study.scenarios:
        design = Design(scenario.data)
        for replication in range(1, study.replications.max + 1, PEER_SHARE):
            data, start = design.draw(stream(scenario.draw_key, replication)), time.perf_counter()
            first = QuantileRegressor(alpha=0, fit_intercept=False).fit(data.X, data.y)
            alpha = np.log(design.n) / design.n / 2  # its loss is half the absolute residual
            QuantileRegressor(alpha=alpha, fit_intercept=False).fit(data.X * np.abs(first.coef_), data.y)
            total += time.perf_counter() - start
    return total * PEER_SHARE


def table1() -> Iterator[Line]:
    ours = typical("run", "table1", "--jobs", 1, "--fresh")
    with threadpool_limits(1):
        peer = peer_seconds()
    ratio = peer / ours.seconds
    measured = f"{ratio:.1f}x ({duration(ours.seconds)} against {duration(peer)})"
    yield "`run table1 --jobs 1` against `QuantileRegressor`", ">= 10x", measured, ratio >= 10
    yield "its peak memory", "< 400 MB", f"{ours.megabytes:.0f} MB", ours.megabytes < 400
    again = typical("run", "table1").seconds
    yield "a finished Table 1 again", "< 2 s", duration(again), again < 2
    quick = typical("--help", repeats=9).seconds
    yield "`--help`", "<= 0.3 s", duration(quick), quick <= 0.3


def jobs() -> Iterator[Line]:
    one, two = (
        simstudy("run", "table1", "--fresh", "--replications", 20_000, "--jobs", n).seconds for n in (1, 2)
    )
    measured = f"{one / two:.2f}x ({duration(two)} against {duration(one)})"
    yield "two jobs against one, Table 1 at 20,000 replications", ">= 1.7x", measured, one / two >= 1.7
    for count in (50, 1000):
        words = ("run", "table1", "--out", "small", "--fresh", "--replications", count)
        pairs = [(simstudy(*words).seconds, simstudy(*words, "--jobs", 1).seconds) for _ in range(3)]
        default, single = map(median, zip(*pairs, strict=True))
        what = f"default jobs against one, at {count:,} replications"
        measured = f"{duration(default)} against {duration(single)}"
        yield what, "no slower (5% for noise)", measured, default <= 1.05 * single


def compiling() -> Iterator[Line]:
    words = ("run", "table1", "--out", "first", "--fresh", "--replications", 10, "--jobs", 4)
    cold, warm = (simstudy(*words, NUMBA_CACHE_DIR=str(Path("cache").absolute())) for _ in range(2))
    seconds, said = cold.seconds - warm.seconds, "compiling" in cold.messages
    measured = f"{duration(seconds)}, {'announced' if said else 'unannounced'}"
    yield "compiling, on an empty cache", "< 30 s, announced", measured, seconds < 30 and said


def overhead() -> Iterator[Line]:
    count = 100_000
    for name, data in (("normal", NORMAL_DATA), ("Table 1's", _table1_data())):
        micro = simstudy("run", write_study("idle", count, data=data), "--jobs", 1).seconds / count * 1e6
        what = f"a method that does nothing, per replication of {name} data (n = 100, d = 8)"
        yield what, "<= 100 µs", f"{micro:.0f} µs", micro <= 100
    wide = {"n": 20, "d": 5000, "beta": [1]}
    simstudy("run", write_study("wide", 1000, data=wide, methods={"Ten": {"use": "plugins.py:ten"}}))
    size = sum(path.stat().st_size for path in Path("results/wide/store").rglob("*.parquet")) / 1000
    yield (
        "stored per fit, ten of 5,000 coefficients not zero",
        "far below 40,000 B",
        f"{size:.0f} B",
        size < 2000,
    )


def _table1_data() -> dict[str, Any]:
    return yaml.safe_load(find_study("table1").read_text())["data"] | {"n": 100}


def scale() -> Iterator[Line]:
    small, large = (simstudy("run", write_study(f"r{count}", count)) for count in (200_000, 2_000_000))
    measured = f"{large.megabytes:.0f} MB, {duration(large.seconds)}"
    yield "two million fits, run and summarised", "<= 1 GB", measured, large.megabytes <= 1000
    yield _growth("ten times the replications (200,000 to 2,000,000)", small, large)
    yield "`table` on the two million", "", duration(simstudy("table", "results/r2000000").seconds), None


def scenarios() -> Iterator[Line]:
    costs = []
    for count in (60, 600):
        grid = {"n": list(range(50, 50 + count // 6)), "effect": [0.5, 1, 1.5, 2, 2.5, 3]}
        data = {"n": "$n", "d": 8, "beta": ["$effect"]}
        costs.append(simstudy("run", write_study(f"s{count}", 50, variants=2, grid=grid, data=data)))
    yield _growth("ten times the scenarios (60 to 600)", *costs)
    for command, target in (("table", "results/s600"), ("report", "results/s600"), ("check", "s600.yaml")):
        yield f"`{command}` on 600 scenarios", "", duration(simstudy(command, target).seconds), None


def _growth(what: str, small: Cost, large: Cost) -> Line:
    ratio = large.seconds / small.seconds
    measured = f"{ratio:.1f}x ({duration(small.seconds)} to {duration(large.seconds)})"
    return what, "<= 11x as long", measured, ratio <= 11


SECTIONS: dict[str, Callable[[], Iterator[Line]]] = {
    section.__name__: section for section in (table1, jobs, compiling, overhead, scale, scenarios)
}


def main(names: list[str]) -> None:
    if unknown := set(names) - SECTIONS.keys():
        sys.exit(f"There is no section {unknown.pop()}. The sections are: {', '.join(SECTIONS)}.")
    rows = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        simstudy("run", "table1", "--replications", 1)  # compiles, if need be
        for name in names or SECTIONS:
            print(f"Timing: {name}", file=sys.stderr)
            rows += [(*line, "" if met is None else verdict(met)) for *line, met in SECTIONS[name]()]
    table = tabulate(rows, ["engine", "target", "measured", "result"], "github", disable_numparse=True)
    publish(
        "engine",
        f"# The engine\n\nFrom `python -m benchmarks.engine`. {METHOD}\n\n{table}\n",
        whole=not names,
    )


if __name__ == "__main__":
    main(sys.argv[1:])
