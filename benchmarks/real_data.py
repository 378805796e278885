"""The default MTE's out-of-fold error beside the rivals', on real data from installed packages.

python -m benchmarks.real_data                    every set, written to results/benchmarks/real_data.md
python -m benchmarks.real_data Boston diabetes    some sets, printed only

R's sets need Rscript and the package that ships them. Any that is absent is skipped and named.
"""

import io
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.stats import gmean
from sklearn.datasets import load_diabetes
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.r_peers import r_version
from benchmarks.timing import Fitter, publish
from simstudy.estimators.mte import fit_mte
from simstudy.estimators.rivals.ls_lasso import fit_ls_lasso
from simstudy.estimators.rivals.mm import fit_mm
from simstudy.estimators.rivals.sparse_lts import fit_sparse_lts
from simstudy.records import Floats

Data = tuple[Floats, Floats] | None
REPEATS, FOLDS, TRIMMED = 3, 5, 0.1
RIVALS: dict[str, Fitter] = {
    "lasso": fit_ls_lasso,
    "elastic net": partial(fit_ls_lasso, penalty="elastic_net"),
    "MM": fit_mm,
    "sparse LTS": fit_sparse_lts,
}
METHOD = (
    f"Each figure is MTE's error over the least among {', '.join(RIVALS)}, picked afterwards for each set. "
    f"The error is the root mean square of the best {1 - TRIMMED:.0%} of the out-of-fold residuals, or of "
    f"all where untrimmed, averaged over {REPEATS} splits into {FOLDS} folds. Spoiling moves the response of "
    "a tenth of the training rows by 10 standard deviations, and for leverage also each column by 5."
)


def _from_r(package: str, name: str, formula: str) -> Data:
    if not r_version(package):
        return None
    script = (
        f"data({name}, package = '{package}'); frame <- model.frame({formula}, {name}); "
        f"write.csv(cbind(model.response(frame), model.matrix(terms(frame), frame)[, -1]), row.names = FALSE)"
    )
    table = pd.read_csv(io.BytesIO(subprocess.check_output(["Rscript", "-e", script]))).to_numpy(float)
    return table[:, 1:], table[:, 0]


def _from_statsmodels(name: str) -> Data:
    data = getattr(sm.datasets, name).load_pandas()
    return data.exog.to_numpy(float), data.endog.to_numpy(float)


_IN_R = {
    "MASS": {"Boston": "medv ~ .", "cpus": "perf ~ . - name - estperf", "hills": "time ~ ."}
    | {"UScrime": "y ~ .", "birthwt": "bwt ~ . - low", "gilgais": "e80 ~ .", "road": "deaths ~ ."},
    "robustbase": {"aircraft": "Y ~ .", "toxicity": "toxicity ~ .", "milk": "X8 ~ .", "salinity": "Y ~ ."}
    | {"coleman": "Y ~ .", "wood": "y ~ .", "steamUse": "Steam ~ .", "possumDiv": "Diversity ~ ."},
    "datasets": {"mtcars": "mpg ~ .", "airquality": "Ozone ~ .", "swiss": "Fertility ~ ."}
    | {"LifeCycleSavings": "sr ~ .", "USJudgeRatings": "RTEN ~ .", "quakes": "stations ~ ."},
    "quantreg": {"barro": "y.net ~ ."},
    "pls": {"gasoline": "octane ~ NIR", "yarn": "density ~ NIR", "mayonnaise": "oil.type ~ NIR"},
}
SETS: dict[str, Callable[[], Data]] = {
    "diabetes": partial(load_diabetes, return_X_y=True, scaled=False),
    **{name: partial(_from_statsmodels, name) for name in ("longley", "statecrime", "scotland")},
    **{
        name: partial(_from_r, package, name, formula)
        for package, formulas in _IN_R.items()
        for name, formula in formulas.items()
    },
}


def spoiled(X: Floats, y: Floats, kind: str) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(0)
    rows = (rng.permutation(len(y)) < round(len(y) / 10)) & (kind != "clean")
    moves = np.outer(rows & (kind == "leverage"), 5 * X.std(axis=0) * rng.choice([-1, 1], X.shape[1]))
    return X + moves * rng.normal(1, 0.2, X.shape), y + rows * y.std() * rng.normal(10, 1, len(y))


def errors(fitter: Fitter, X: Floats, y: Floats, kind: str) -> Floats:
    """The trimmed and the plain error on the rows as they were. Infinite if the method refuses the data."""
    (seen_X, seen_y), squares = spoiled(X, y, kind), np.empty((REPEATS, len(y)))
    for repeat in range(REPEATS):
        folds = np.random.default_rng(repeat).permutation(len(y)) % FOLDS
        for held in folds == np.arange(FOLDS)[:, None]:
            try:
                fit = fitter(seen_X[~held], seen_y[~held])
            except ValueError:
                return np.full(2, np.inf)
            squares[repeat, held] = (y[held] - X[held] @ fit.coef - fit.intercept) ** 2
    best = np.sort(squares)[:, : int(np.ceil((1 - TRIMMED) * len(y)))]
    return np.sqrt([best.mean(axis=1), squares.mean(axis=1)]).mean(axis=1)


def ratios(X: Floats, y: Floats) -> dict[str, float]:
    found = {}
    for kind in ("clean", "wild responses", "leverage"):
        least = np.min([errors(rival, X, y, kind) for rival in RIVALS.values()], axis=0)
        found[kind], untrimmed = errors(fit_mte, X, y, kind) / least
        found.setdefault("clean, untrimmed", untrimmed)
    return found


def main() -> None:
    wanted = [name for name in SETS if not sys.argv[1:] or name in sys.argv[1:]]
    if len(wanted) < len(sys.argv[1:]):
        sys.exit(f"The sets are {', '.join(SETS)}.")
    data = {name: each for name in wanted if (each := SETS[name]())}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        table = pd.DataFrame({name: ratios(*each) for name, each in data.items()}).T
    table.loc["geometric mean"] = gmean(table)
    table.insert(0, "n x d", pd.Series({name: "{} x {}".format(*X.shape) for name, (X, _) in data.items()}))
    page = ["# The default on real data", f"From `python -m benchmarks.real_data`. {METHOD}"]
    page.append(tabulate(table.fillna(""), "keys", "github", floatfmt=".2f"))
    if skipped := [name for name in wanted if name not in data]:
        page.append(f"**Skipped, for want of their R packages:** {', '.join(skipped)}.")
    publish("real_data", "\n\n".join(page) + "\n", whole=not sys.argv[1:])


if __name__ == "__main__":
    main()
