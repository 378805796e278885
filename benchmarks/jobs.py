"""The jobs: our fitter, the peers that do the same, and the speed-up that we aim for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LassoCV

from benchmarks.problems import KINDS, Problem, Sample
from benchmarks.timing import Fitter
from simstudy import LADLasso, MTELasso
from simstudy.estimators.lad_lasso import fit_lad_lasso
from simstudy.estimators.mte import fit_mte
from simstudy.records import Fit, Floats

CLASSES_FROM_ROWS = 1000
TALL = [
    (50, 5),
    (100, 8),
    (400, 8),
    (1000, 20),
    (5000, 20),
    (2000, 100),
    (10**4, 20),
    (10**5, 20),
    (10**6, 10),
    (10**6, 100),
]
WIDE = [(50, 100), (200, 500), (200, 5000), (100, 20_000), (1000, 5000), (5000, 20_000)]


@dataclass(frozen=True)
class RPeer:
    """The fastest of `fitters` counts. Their names are those in peers.R."""

    name: str
    package: str
    fitters: Sequence[str]
    target: Callable[[int], float]


@dataclass(frozen=True)
class PythonPeer:
    name: str
    fitter: Fitter
    target: Callable[[int], float]


def through_class(model: Any) -> Fitter:
    def fit(X: Floats, y: Floats) -> Fit:
        model.fit(X, y)
        return Fit(model.coef_, model.intercept_, converged=getattr(model, "converged_", True))

    return fit


def _abess(X: Floats, y: Floats) -> Fit:
    try:
        from abess import LinearRegression
    except ImportError:
        raise ValueError("needs `pip install abess`") from None
    return through_class(LinearRegression(path_type="gs"))(X, y)


def _through_statsmodels(model: Any) -> Fitter:
    def fit(X: Floats, y: Floats) -> Fit:
        params = model(y, np.column_stack([np.ones(len(y)), X])).fit().params
        return Fit(params[1:], params[0])

    return fit


@dataclass(frozen=True)
class Job:
    """Where `same_objective` holds, the peers solve the very same problem, and accuracy is its objective."""

    title: str
    function: Callable[..., Fit]
    regressor: type
    sizes: Sequence[tuple[int, int]]
    peers: Sequence[RPeer | PythonPeer]
    parameters: dict[str, Any] = field(default_factory=dict)
    same_objective: bool = False
    kinds: Sequence[str] = KINDS
    class_from_rows: int = CLASSES_FROM_ROWS

    def fitter(self, problem: Problem) -> Fitter:
        if problem.n >= self.class_from_rows:
            return through_class(self.regressor(**self.parameters))
        return lambda X, y: self.function(X, y, **self.parameters)


def absolute_loss(samples: Sequence[Sample], fits: Sequence[Fit]) -> float:
    return sum(
        np.abs(s.y - s.X @ fit.coef - fit.intercept).sum() for s, fit in zip(samples, fits, strict=True)
    )


_QUANTREG = ("pfn", "fn", "br")
JOBS = {
    "lad": Job(
        "Plain LAD",
        fit_lad_lasso,
        LADLasso,
        [*TALL, (2000, 300), (10**4, 1000)],
        [
            RPeer("quantreg", "quantreg", _QUANTREG, lambda n: 2),
            PythonPeer("QuantReg", _through_statsmodels(sm.QuantReg), lambda n: 5),
        ],
        parameters={"penalty": "none"},
        same_objective=True,
    ),
    "lad_lasso": Job(
        "LAD adaptive lasso, iterated",
        fit_lad_lasso,
        LADLasso,
        TALL[:-1],
        [RPeer("quantreg", "quantreg", [f"iterated_{name}" for name in _QUANTREG], lambda n: 5)],
        parameters={"scale": 1.0, "lam": "log_n"},
    ),
    "mte": Job(
        "Default MTE, d < n",
        fit_mte,
        MTELasso,
        TALL,
        [
            RPeer("lmrob", "robustbase", ["lmrob"], lambda n: 10 if n <= 10_000 else 3),
            PythonPeer("RLM", _through_statsmodels(sm.RLM), lambda n: 1 if n <= 5000 else 2),
        ],
    ),
    "mte_wide": Job(
        "Default MTE, d > n",
        fit_mte,
        MTELasso,
        WIDE,
        [
            RPeer("cv.glmnet", "glmnet", ["cv.glmnet"], lambda n: 5),
            PythonPeer("LassoCV", through_class(LassoCV()), lambda n: 5),
        ],
    ),
    "mte_clean": Job(
        "Default MTE on clean data, against best subsets, which are not robust",
        fit_mte,
        MTELasso,
        [(80, 10), (100, 30), (500, 50), (2000, 100), (20_000, 100), (100, 200), (200, 500), (200, 5000)],
        [PythonPeer("abess", _abess, lambda n: 2)],
        kinds=["clean"],
        class_from_rows=0,
    ),
    "mte_shrunken": Job(
        "Default MTE where it cross-validates",
        fit_mte,
        MTELasso,
        [(30, 5), (100, 10), (200, 50), (500, 100), (5000, 100), (2000, 500), *WIDE[:-1]],
        [
            RPeer("cv.glmnet", "glmnet", ["cv.glmnet"], lambda n: 2),
            RPeer("sparseLTS", "robustHD", ["sparseLTS"], lambda n: 10),
        ],
        kinds=["diffuse"],
    ),
}
