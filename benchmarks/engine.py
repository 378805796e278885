"""Times whole `simstudy` processes: python -m benchmarks.engine [SECTION ...]"""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import QuantileRegressor
from statsmodels.datasets import stackloss
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.commands import DATA, scratch_folder, simstudy, typical, write_study
from benchmarks.timing import duration, publish
from simstudy import load_results
from simstudy.errors import counted
from simstudy.kinds.regression.context import RegressionData
from simstudy.study.load import load_study

Line = tuple[str, str]
"""What was measured, and the measurement."""

METHOD = (
    "Times are wall-clock, start-up included. Memory is the sum of the peaks of a process and its workers. "
    "`QuantileRegressor` does LAD and one adaptive step, on one data set in five, and its time is scaled up. "
    "Unless a line says otherwise, the method is a user's least squares at n = 100 and d = 8."
)
PEER_SHARE = 5


def peer_seconds() -> float:
    """LAD, and then one adaptive lasso step by rescaling the columns, on Table 1's data sets."""
    study = load_study("table1")
    total = 0.0
    for section in study.sections:
        contexts = RegressionData(section, None, {}, [])
        for replication in range(1, study.replications.max + 1, PEER_SHARE):
            X, y = contexts(replication).arguments()
            start = time.perf_counter()
            first = QuantileRegressor(alpha=0, fit_intercept=False).fit(X, y)
            alpha = np.log(len(y)) / len(y) / 2  # its loss is half the absolute residual
            QuantileRegressor(alpha=alpha, fit_intercept=False).fit(X * np.abs(first.coef_), y)
            total += time.perf_counter() - start
    return total * PEER_SHARE


def table1() -> Iterator[Line]:
    simstudy("run", "table1", "--replications", 1)  # compiles, if need be
    ours = typical("run", "table1", "--jobs", 1, "--fresh")
    with threadpool_limits(1):
        peer = peer_seconds()
    ratio = f"`QuantileRegressor` takes {peer / ours.seconds:.1f} times as long for its LAD half"
    yield "Table 1 on one job", f"{duration(ours.seconds)}, {ours.megabytes:.0f} MB. {ratio}"
    yield "a finished Table 1 again, with its checks", duration(typical("run", "table1").seconds)
    yield "`--help`", duration(typical("--help", repeats=9).seconds)


def compiling() -> Iterator[Line]:
    for name in ("mte", "ls_lasso"):
        words = "run", write_study(f"first_{name}", 2, methods={"A": name}), "--fresh"
        cold, warm = (simstudy(*words, NUMBA_CACHE_DIR=str(Path(name).absolute())) for _ in range(2))
        yield f"compiling `{name}`, on an empty cache", duration(cold.seconds - warm.seconds)
    cost = simstudy("run", "table1", "--fresh", NUMBA_CACHE_DIR=str(Path("for_table1").absolute()))
    yield "all of Table 1, on an empty cache", duration(cost.seconds)
    stackloss.load_pandas().data.to_csv("stackloss.csv", index=False)
    fit = "fit", "stackloss.csv", "--response", "STACKLOSS"
    cost = simstudy(*fit, NUMBA_CACHE_DIR=str(Path("for_fit").absolute()))
    yield "`fit` of the 21 rows of stack loss, on an empty cache", duration(cost.seconds)


def scale() -> Iterator[Line]:
    study = write_study("many", 2_000_000, data=DATA | {"n": 20, "d": 10}, methods={"A": "plugins.py:ten"})
    cost = simstudy("run", study)
    yield (
        "two million trivial fits at 20 x 10, run and summarised",
        f"{duration(cost.seconds)}, {cost.megabytes:.0f} MB",
    )
    yield "`table` on those", duration(simstudy("table", "results/many").seconds)


def _files(name: str) -> str:
    sizes = [path.stat().st_size for path in Path("results", name, "store").rglob("*.parquet")]
    return f"{sum(sizes) / 1e6:.1f} MB in {counted(len(sizes), 'file')}"


def scenarios() -> Iterator[Line]:
    grid = {"n": list(range(20, 120)), "effect": list(range(1, 51))}
    study = write_study("grid", 10, grid=grid, data=DATA | {"n": "$n", "beta": ["$effect"]})
    yield (
        "5,000 scenarios of 10 replications",
        f"{duration(simstudy('run', study).seconds)}, {_files('grid')}",
    )
    yield "the same again, with nothing to fit", duration(simstudy("run", study).seconds)


def wide() -> Iterator[Line]:
    for d in (150, 500, 1500):
        study = write_study(
            f"d{d}", 1000, data={"use": "plugins.py:draw_wide", "d": d}, methods={"A": "plugins.py:ten"}
        )
        seconds = simstudy("run", study, "--jobs", 1).seconds
        yield (
            f"a generator with a full second moment, 1,000 times at 50 x {d:,}",
            f"{duration(seconds)}, {_files(f'd{d}')}",
        )


def _seconds_per_fit(name: str, use: str, n: int, d: int, count: int) -> tuple[float, float]:
    """In all, less start-up; and inside the method."""
    study = write_study(name, count, data=DATA | {"n": n, "d": d}, methods={"A": use})
    words = ("run", study, "--jobs", 1, "--no-checks")
    one, many = (simstudy(*words, "--fresh", "--replications", each).seconds for each in (1, count + 1))
    return (many - one) / count, load_results(f"results/{name}").replications()["seconds"][1:].mean()


def in_r() -> Iterator[Line]:
    if not shutil.which("Rscript"):
        print("Skipped: methods in R, which is not installed.", file=sys.stderr)
        return
    for n, d, count in ((100, 8, 20_000), (200, 5000, 100)):
        seconds, _ = _seconds_per_fit(f"r{d}", "plugins.R:nothing", n, d, count)
        yield f"an R method that does nothing, per fit at {n} x {d:,}, the draw included", duration(seconds)
    yield (
        "`cv.glmnet` inside R, at 200 x 5,000",
        duration(_seconds_per_fit("cv", "plugins.R:lasso", 200, 5000, 3)[1]),
    )


def features() -> Iterator[Line]:
    table = np.random.default_rng(0).normal(size=(500, 11))
    np.savetxt("real.csv", table, "%.5f", ",", header="y,a,b,c,d,e,f,g,h,i,j", comments="")
    two = {"LS": "plugins.py:ols", "Ridge": "plugins.py:ridge"}
    design = {"beta": {"random": 3, "value": "normal"}, "snr": 2, "error_scale": {"formula": "exp(x1 / 2)"}}
    studies: dict[str, dict[str, Any]] = {
        "real data, 500 x 10": {"data": {"file": "real.csv", "response": "y"}},
        "random slopes, `snr` and `error_scale`": {"data": DATA | design},
        "`tune` over 5 values by validation": {
            "data": DATA | {"validation": 100},
            "methods": {
                "A": {"use": "plugins.py:ridge", "alpha": {"tune": [0, 1, 2, 4, 8], "by": "validation"}}
            },
        },
        "`over`, `relative_to` and bold, on 3 levels": {
            "grid": {"k": [1, 2, 3]},
            "data": DATA | {"outliers": {"count": 5, "shift": "$k"}},
            "methods": two,
            "measures": [{"name": "r", "of": "me", "relative_to": "LS"}, "selected"],
            "tables": {"main": {"over": {"k": "max"}, "bold": True}},
        },
    }
    sizes = (1000, 10_000)
    both = "at 1,000 and 10,000 replications"
    for number, (what, keys) in enumerate(studies.items()):
        costs = [simstudy("run", write_study(f"f{number}_{size}", size, **keys)) for size in sizes]
        yield f"{what}, {both}", " and ".join(duration(cost.seconds) for cost in costs)
    commands = {
        "report": "{}",
        "verify": "{}",
        "archive": "{0} {0}.zip",
        "diff": "results/f3_1000 {}",
        "compact": "{} --yes",
    }
    for command, words in commands.items():
        costs = [simstudy(command, *words.format(f"results/f3_{size}").split()) for size in sizes]
        yield (
            f"`{command}` on that last study, {both}",
            " and ".join(duration(cost.seconds) for cost in costs),
        )


SECTIONS: dict[str, Callable[[], Iterator[Line]]] = {
    section.__name__: section for section in (wide, in_r, compiling, scenarios, table1, features, scale)
}


def main(names: list[str]) -> None:
    unknown = set(names) - SECTIONS.keys()
    if unknown:
        sys.exit(f"There is no section {unknown.pop()}. The sections are: {', '.join(SECTIONS)}.")
    rows: list[Line] = []
    with scratch_folder():
        for name in names or SECTIONS:
            print(f"Timing: {name}", file=sys.stderr)
            rows += SECTIONS[name]()
    table = tabulate(rows, ["job", "measured"], "github", disable_numparse=True)
    publish(
        "engine",
        f"# The engine\n\nFrom `python -m benchmarks.engine`. {METHOD}\n\n{table}\n",
        whole=not names,
    )


if __name__ == "__main__":
    main(sys.argv[1:])
