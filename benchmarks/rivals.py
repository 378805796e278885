"""Time each built-in rival beside its standard software in R, tuning included.

python -m benchmarks.rivals                       everything, written to results/benchmarks/rivals.md
python -m benchmarks.rivals mm --size 400x8       one race at one size, printed only

The first Rscript on the PATH is used. conda-forge's has OpenBLAS, robustHD and leaps.
"""

import argparse
import math
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass, field
from os import environ
from pathlib import Path
from typing import Any

from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.problems import DESCRIPTION, Problem
from benchmarks.r_peers import ONE_THREAD, RSession, r_blas, r_version
from benchmarks.races import accuracy
from benchmarks.timing import publish, time_fits
from simstudy.estimators.catalog import method_function
from simstudy.records import Fit, Floats

TALL = [Problem(40, 4), Problem(100, 8), Problem(200, 14, "dummy"), Problem(1000, 40), Problem(10_000, 20)]
WIDE = [Problem(60, 120), Problem(200, 2000)]
CAP = 5.0  # seconds a fit, or 12 times ours if that is more


@dataclass(frozen=True)
class Race:
    """`fitter` is a name in rivals.R or peers.R, and `peer` says what it is."""

    method: str
    package: str
    fitter: str
    peer: str
    problems: list[Problem]
    parameters: dict[str, Any] = field(default_factory=dict)

    def fit(self, X: Floats, y: Floats) -> Fit:
        given = {"lam": 0.3 / math.sqrt(len(y))} if self.fitter == "one_sparseLTS" else self.parameters
        return method_function(self.method)(X, y, **given)


def _least_squares(penalty: str, fitter: str, peer: str = "cv.glmnet") -> Race:
    return Race("ls_lasso", "glmnet", fitter, peer, TALL + WIDE, {"penalty": penalty})


RACES = {
    "lasso": _least_squares("lasso", "lasso"),
    "elastic_net": _least_squares("elastic_net", "elastic_net"),
    "ridge": _least_squares("ridge", "ridge"),
    "scad": _least_squares("scad", "lasso", "cv.glmnet's lasso, in place of cv.ncvreg"),
    "mcp": _least_squares("mcp", "lasso", "cv.glmnet's lasso, in place of cv.ncvreg"),
    "relaxed_lasso": Race("relaxed_lasso", "glmnet", "relaxed", "cv.glmnet(relax = TRUE)", TALL + WIDE),
    "forward_stepwise": Race(
        "forward_stepwise", "leaps", "forward", "regsubsets with BIC", TALL, {"size": "bic"}
    ),
    "huber_lasso": Race(
        "huber_lasso", "glmnet", "lasso", "cv.glmnet's lasso, in place of cv.hqreg", TALL + WIDE
    ),
    "esl_lasso": Race("esl_lasso", "MASS", "rlm_mm", "rlm's MM, which is only robustlm's first step", TALL),
    "sparse_lts": Race(
        "sparse_lts", "robustHD", "sparseLTS", "sparseLTS on 5 values of lambda, to our 40", TALL + WIDE
    ),
    "sparse_lts_at_one_lam": Race(
        "sparse_lts", "robustHD", "one_sparseLTS", "sparseLTS at the same", TALL + WIDE
    ),
    "m": Race("m", "MASS", "rlm", "rlm", TALL),
    "mm": Race("mm", "robustbase", "lmrob", "lmrob.fit", TALL),
}


class RivalsSession(RSession):
    def _send(self, *words: object) -> None:
        scripts = [Path(__file__).with_name(name) for name in ("rivals.R", "peers.R")]
        self._process = self._process or subprocess.Popen(
            ["Rscript", *scripts],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environ | ONE_THREAD,
        )
        super()._send(*words)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("races", nargs="*", help=f"any of: {', '.join(RACES)}")
    parser.add_argument("--size", nargs="+", default=[], metavar="NxD", help="in place of a race's own sizes")
    options = parser.parse_args()
    for name in set(options.races) - set(RACES):
        parser.error(f"there is no race {name!r}")
    problems = [Problem(int(n), int(d)) for n, d in (size.split("x") for size in options.size)]
    with (
        threadpool_limits(1),
        tempfile.TemporaryDirectory() as folder,
        closing(RivalsSession(Path(folder))) as r,
    ):
        sections = [_section(name, problems, r) for name in options.races or RACES]
    preamble = [
        "# The rivals beside their standard software",
        f"From `python -m benchmarks.rivals`. CPU time per fit, one thread. R's BLAS: {r_blas() or 'none'}.",
        DESCRIPTION,
        "Accuracy is model error as a multiple of the oracle's, then in how many data sets exactly the true "
        "variables were selected. Where R was stopped, the ratio is a lower bound.",
    ]
    publish("rivals", "\n\n".join([*preamble, *sections]) + "\n", whole=not sys.argv[1:])


def _section(name: str, problems: list[Problem], r: RSession) -> str:
    race = RACES[name]
    if not r_version(race.package):
        return f"## {name}\n\n**Skipped:** needs R's {race.package}."
    table = tabulate(
        [_row(race, each, r) for each in problems or race.problems], "keys", "github", disable_numparse=True
    )
    return f"## {name}\n\nAgainst {race.peer} ({race.package} {r_version(race.package)}).\n\n{table}"


def _row(race: Race, problem: Problem, r: RSession) -> dict[str, str]:
    ours = time_fits(race.fit, problem)
    theirs = r.time_fits(race.fitter, problem, max(CAP, 12 * ours.seconds))
    ratio = (
        f"{'' if theirs.fits else '> '}{math.floor(theirs.seconds / ours.seconds * 10) / 10}x"
        if not theirs.failure
        else ""
    )
    return {
        "n x d": problem.size,
        "data": problem.kind,
        "ours": str(ours),
        "R": str(theirs),
        "ratio": ratio,
        "our accuracy": accuracy(problem, ours),
        "R's accuracy": accuracy(problem, theirs),
    }


if __name__ == "__main__":
    main()
