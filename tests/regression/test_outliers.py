"""What the report calls each kind of outlier, and what the oracle makes of spoiled cells."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from simstudy.estimators.catalog import method_function
from simstudy.kinds.regression.description import describe_parts

DESIGN = {"n": 50, "beta": [1, 2, 0], "intercept": 3, "error": {"constant": 0}}
FAR = {"normal": {"mean": 10}}


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        ({"shift": 9}, "vertical"),
        ({"y": "cauchy"}, "vertical"),
        ({"beta": [5]}, "vertical"),
        ({"x": FAR}, "bad leverage"),
        ({"x": FAR, "y": "normal"}, "bad leverage"),
        ({"x": FAR, "beta": [5]}, "bad leverage"),
        ({"x": FAR, "intercept": 0}, "bad leverage"),
        ({"x": FAR, "error": {"constant": 0}, "shift": 9}, "bad leverage"),
        ({"x": FAR, "error": {"normal": {"sd": 1e-9}}}, "good leverage"),
        ({"x": FAR, "beta": [1, 2]}, "good leverage"),
        ({"x": FAR, "intercept": 3}, "good leverage"),
    ],
)
def test_the_report_names_the_kind_of_outlier_that_is_drawn(contexts, spoil, kind):
    [source] = contexts(DESIGN | {"outliers": {"count": 10, **spoil}})
    assert describe_parts(source.section)["Kind of outlier"].startswith(kind)
    data = source(1).training()
    X, y = data.X[~data.clean], data.y[~data.clean]
    assert (X.mean() > 5) == ("leverage" in kind)
    assert np.allclose(y, 3 + X @ data.beta) == (kind == "good leverage")


def test_a_fraction_of_the_rows_is_rounded_as_on_paper(draw):
    for fraction, n, count in [(0.07, 150, 10), (0.35, 90, 32), (0.25, 10, 2)]:
        data = draw(DESIGN | {"n": n, "outliers": {"fraction": fraction, "shift": 9}})
        assert (~data.clean).sum() == count


def test_under_spoiled_cells_the_oracle_is_given_the_unspoiled_data(contexts):
    errors = {"mixture": ["normal", {"weight": 0.2, "cauchy": {}, "contaminant": True}]}
    design = DESIGN | {"d": 20, "error": errors, "outliers": {"cells": "$share", "x": FAR}}
    unspoiled, spoiled = (each(1) for each in contexts(design, grid={"share": [0, 0.1]}, same_draws="share"))
    oracle = method_function("oracle")
    fit = oracle(*spoiled.arguments(), truth=spoiled.supply("truth"))
    data = unspoiled.training()
    expected = LinearRegression().fit(data.X[data.clean, :2], data.y[data.clean])
    np.testing.assert_allclose(fit.coef[:2], expected.coef_)
    assert np.array_equal(fit.outliers, ~spoiled.training().clean)

    X, y = spoiled.arguments()
    fit = oracle(X, y, truth=spoiled.supply("truth"), clean_rows=False)
    np.testing.assert_allclose(fit.coef[:2], LinearRegression().fit(X[:, :2], y).coef_)
