import numpy as np
import pytest
from scipy import stats

from simstudy.errors import InputError

NOISELESS = {"n": 50, "d": 3, "beta": [1, 2], "intercept": 5, "error": {"constant": 0}}


def test_the_response_follows_the_model(draw):
    data = draw(NOISELESS)
    assert list(data.beta) == [1, 2, 0]
    np.testing.assert_allclose(data.y, 5 + data.X @ data.beta)


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        ({"x": {"constant": 9}}, lambda before, X: before),
        ({"y": {"constant": -1}}, lambda before, X: -1),
        ({"shift": 4}, lambda before, X: before + 4),
        ({"x": {"constant": 9}, "shift": {"constant": 4}}, lambda before, X: before + 4),
        ({"x": "normal", "beta": [0, 0, 4], "error": {"constant": 1}}, lambda before, X: 5 + 4 * X[:, 2] + 1),
        ({"beta": [0, 0, 4], "intercept": 0}, lambda before, X: 4 * X[:, 2]),
    ],
)
def test_outliers_spoil_exactly_their_rows(contexts, spoil, expected):
    design = NOISELESS | {"outliers": {"count": "$k", **spoil}}
    before, after = (each(1).training() for each in contexts(design, grid={"k": [0, 7]}, same_draws=["k"]))
    spoiled = ~after.clean
    assert spoiled.sum() == 7
    assert np.array_equal((before.X != after.X).any(axis=1), spoiled & ("x" in spoil))
    assert np.array_equal(after.y[~spoiled], before.y[~spoiled])
    np.testing.assert_allclose(after.y[spoiled], expected(before.y[spoiled], after.X[spoiled]))
    assert np.array_equal(after.second_moment, np.eye(3))


def test_cells_are_replaced_singly_and_y_stays(draw):
    data = draw(NOISELESS | {"outliers": {"cells": 0.1, "x": {"constant": 99}}})
    assert (data.X == 99).sum() == 15
    assert np.array_equal(data.clean, (data.X != 99).all(axis=1))
    assert np.abs(data.y).max() < 20


def test_levels_with_the_same_draws_spoil_nested_rows(contexts):
    design = NOISELESS | {"error": "normal", "outliers": {"fraction": "$f", "shift": 9}}
    few, many = (each(3).training() for each in contexts(design, grid={"f": [0.1, 0.3]}, same_draws="f"))
    assert (many.clean <= few.clean).all()
    assert np.array_equal(few.y[many.clean], many.y[many.clean])
    apart = [each(3).training() for each in contexts(design, grid={"f": [0.1, 0.3]})]
    assert not (apart[0].X == apart[1].X).any()


def test_a_row_is_clean_only_if_its_covariates_and_its_error_are(draw):
    law = {"mixture": [{"weight": 0.7, "constant": 0}, {"weight": 0.3, "constant": 1, "contaminant": True}]}
    data = draw(NOISELESS | {"x": law, "error": law})
    assert np.array_equal(data.clean, data.y == 5)


@pytest.mark.parametrize(
    ("beta", "expected"),
    [
        ({"at": {1: 3, 5: 2}}, [3, 0, 0, 0, 2]),
        ({"first": 2, "value": 0.5}, [0.5, 0.5, 0, 0, 0]),
        ({"spaced": 3}, [1, 0, 1, 0, 1]),
        ({"formula": "1 / j"}, [1, 1 / 2, 1 / 3, 1 / 4, 1 / 5]),
        ({"formula": "(j <= 2) * d + (-1)^j"}, [4, 6, -1, 1, -1]),
        ({"first": {"formula": "d - 4"}, "value": {"formula": "sqrt(n)"}}, [3, 0, 0, 0, 0]),
    ],
)
def test_the_ways_to_write_slopes(draw, beta, expected):
    np.testing.assert_allclose(draw({"n": 9, "d": 5, "beta": beta}).beta, expected)


def test_random_slopes_are_drawn_anew_and_every_part_of_the_data_has_them(contexts):
    beta = {"random": 2, "value": {"uniform": {"loc": 1}}}
    [design] = contexts(NOISELESS | {"d": 6, "beta": beta, "test": 5, "validation": 5})
    slopes = np.array([design(r).training().beta for r in range(1, 301)])
    assert ((slopes != 0).sum(axis=1) == 2).all()
    assert stats.chisquare((slopes != 0).sum(axis=0)).pvalue > 1e-3
    assert stats.kstest(slopes[slopes != 0], stats.uniform(1).cdf).pvalue > 1e-3
    for part in ("test", "validation"):
        X, y = design(7).supply(part)
        np.testing.assert_allclose(y, 5 + X @ slopes[6])


@pytest.mark.parametrize(
    "more",
    [
        {"x": {"normal": {"mean": 3, "cov": {"ar1": 0.7}}}, "error": {"t": {"df": 9, "scale": 4}}},
        {"x": {"blocks": [{"size": 1, "bernoulli": {"p": 0.3}}, {"expon": {}}]}, "error": {"expon": {}}},
        {"error_scale": {"formula": "exp(x1 / 2)"}},
        {"beta": {"random": 2, "value": "normal"}, "d": 3},
    ],
)
def test_snr_is_the_ratio_of_the_variances(draw, more):
    data = draw({"n": 400_000, "beta": [1, 2, 0], "snr": 3} | more)
    signal = data.X @ data.beta
    assert signal.var() / (data.y - signal).var() == pytest.approx(3, rel=0.02)


def test_error_scale_multiplies_each_rows_error(draw):
    data = draw({"n": 9, "beta": [0, 0], "error": {"constant": 2}, "error_scale": {"formula": "1 + abs(x2)"}})
    np.testing.assert_allclose(data.y, 2 * (1 + np.abs(data.X[:, 1])))


def test_further_rows_leave_the_training_rows_alone_and_only_validation_is_spoiled(contexts):
    design = NOISELESS | {"outliers": {"fraction": 0.2, "shift": 100}}
    [plain], [further] = contexts(design), contexts(design | {"validation": 30, "test": 40})
    assert np.array_equal(plain(2).training().y, further(2).training().y)
    validation, test = further(2).supply("validation"), further(2).supply("test")
    assert ((validation.y > 50).sum(), (test.y > 50).sum()) == (6, 0)
    assert len(np.unique(np.vstack([validation.X, test.X, plain(2).training().X]))) == 120 * 3


@pytest.mark.parametrize(
    ("more", "complaint"),
    [
        ({"snr": 2, "error": "cauchy"}, "snr needs errors with a variance"),
        ({"snr": 2, "beta": [0]}, "does not vary"),
        ({"beta": {"first": 2}}, "Add d"),
        ({"beta": {"at": {0: 1}}, "d": 2}, "from 1 to d"),
        ({"beta": {"formula": "1 / (j - 2)"}, "d": 3}, "comes to inf at j = 2"),
        ({"error_scale": {"formula": "x3"}}, "Here d is 2"),
        ({"n": {"formula": "4 * m"}}, "no number called 'm'"),
        ({"n": {"formula": "4 d"}, "d": 2}, r"Write every product with \*"),
        ({"n": {"formula": "log(or)"}}, "'or' is an operator"),
        ({"n": {"formula": "9 ** 9 ** 9 ** 9"}}, "comes to inf"),
        ({"n": {"formula": "__import__('os').getpid()"}}, "formula"),
        ({"n": {"formula": "[0] * 10**9"}}, "is not arithmetic"),
        ({"n": {"formula": "1" + "+1" * 300}}, "limit of 500 characters"),
        ({"n": {"formula": "n + 1"}}, "in terms of itself"),
        ({"x": {"blocks": [{"size": 3, "normal": {}}, {"normal": {}}]}}, "sizes sum to 3, and d is 2"),
        ({"outliers": {"cells": 0.1, "y": "normal"}}, "cells goes with x alone"),
        ({"test": 10**9}, "the limit is 200,000,000"),
    ],
)
def test_a_design_that_cannot_be_is_refused(draw, more, complaint):
    with pytest.raises(InputError, match=complaint):
        draw({"n": 9, "beta": [1, 2]} | more)


@pytest.mark.parametrize("x", [{"normal": {"mean": [2, -1]}}, "expon"])
def test_the_variance_explained_is_refused_where_the_intercept_would_count(contexts, x):
    with pytest.raises(InputError, match="x must have mean 0"):
        contexts({"n": 9, "beta": [1, 2], "x": x}, measures=["pve"])


@pytest.mark.parametrize("fixed", [[], "x", ["beta"], ["x", "beta"]])
def test_what_is_fixed_is_drawn_once_for_each_scenario(contexts, fixed):
    design = {"n": "$n", "d": 9, "beta": {"random": 3, "value": "normal"}, "fixed": fixed, "test": 20}
    source, other = contexts(design, grid={"n": [20, 21]})
    in_another_worker = contexts(design, grid={"n": [20, 21]})[0]
    first, second = source(1).training(), in_another_worker(2).training()
    assert np.array_equal(first.X, second.X) == ("x" in fixed)
    assert np.array_equal(first.beta, second.beta) == ("beta" in fixed)
    assert not np.isin(first.y - first.X @ first.beta, second.y - second.X @ second.beta).any()
    assert not np.isin(first.X, source(1).supply("test").X).any()
    assert not np.isin(first.X, other(1).training().X).any()
    assert np.array_equal(source(2).record()["beta"], second.beta)


def test_outliers_spoil_a_fixed_x_anew_in_each_replication(contexts):
    [source] = contexts(NOISELESS | {"fixed": "x", "outliers": {"count": 5, "x": {"constant": 99}}})
    first, second = source(1).training(), source(2).training()
    assert [(data.X == 99).sum() for data in (first, second)] == [15, 15]
    assert not np.array_equal(first.clean, second.clean)
    both = first.clean & second.clean
    assert np.array_equal(first.X[both], second.X[both])


def test_fixing_slopes_that_never_vary_changes_no_draw(draw):
    assert np.array_equal(draw(NOISELESS | {"fixed": ["beta"]}).X, draw(NOISELESS).X)
