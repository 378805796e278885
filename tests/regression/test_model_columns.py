"""A fitted model's slopes are read only if it was fitted to the columns of X as they were given."""

import numpy as np
import pytest
import statsmodels.api as sm

from simstudy.kinds.regression.models import fit_of_model
from simstudy.plugins.fitted.from_statsmodels import read_fit
from simstudy.plugins.returns import BadReturn

N = 1000
COLUMNS = {
    "normal": lambda rng: rng.normal(size=(N, 2)),
    "binary": lambda rng: rng.integers(2, size=(N, 2)).astype(float),
    "years": lambda rng: rng.normal(2000, 5, size=(N, 2)),
}
ROWS = {
    "all": lambda rng: np.arange(N),
    "subset": lambda rng: rng.permutation(N)[:700],
    "bootstrap": lambda rng: rng.integers(N, size=N),
}
every_scale = pytest.mark.parametrize(("intercept", "unit"), [(0, 1), (1000, 1), (0, 1e-7), (5, 1e9)])


def read(seed, columns, rows, intercept, unit, order):
    rng = np.random.default_rng(seed)
    X = COLUMNS[columns](rng)
    y = unit * (intercept + X @ [1, 0.3] + rng.normal(size=N))
    used = ROWS[rows](rng)
    result = sm.OLS(y[used], sm.add_constant(X[used][:, order])).fit()
    return fit_of_model(read_fit(result, ()), X, (), "gaussian"), result


@every_scale
@pytest.mark.parametrize(
    ("columns", "rows"),
    [*((columns, "all") for columns in COLUMNS), ("normal", "subset"), ("years", "subset")],
)
def test_swapped_columns_are_refused(columns, rows, intercept, unit):
    for seed in range(10):
        with pytest.raises(BadReturn, match="as after scaling or reordering"):
            read(seed, columns, rows, intercept, unit, order=[1, 0])


@every_scale
@pytest.mark.parametrize("columns", COLUMNS)
@pytest.mark.parametrize("rows", ["all", "subset"])
def test_the_given_columns_are_read_on_all_rows_or_some(columns, rows, intercept, unit):
    for seed in range(10):
        fit, result = read(seed, columns, rows, intercept, unit, order=[0, 1])
        assert fit.coef == pytest.approx(result.params[1:])


def test_rows_in_another_order_are_refused_since_swapped_dummies_look_the_same():
    with pytest.raises(BadReturn, match="columns or rows"):
        read(0, "binary", "bootstrap", intercept=0, unit=1, order=[0, 1])
