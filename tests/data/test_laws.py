import numpy as np
import pytest
from scipy import stats

from simstudy.data.laws import build_law
from simstudy.data.moments import SecondMoment
from simstudy.data.streams import stream

ROWS = [[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 1]]
COVARIATES = [
    {"normal": {}},
    {"normal": {"mean": [1, -2, 0], "cov": ROWS}},
    {"normal": {"mean": 2, "sd": 0.5, "cov": {"ar1": -0.7}}},
    {"normal": {"cov": {"equicorrelated": -0.4}}},
    {"t": {"df": 9, "mean": 1, "scatter": {"equicorrelated": 0.6}}},
    {"constant": [1, 2, 3]},
    {"uniform": {"loc": -1, "scale": 3}},
    {"bernoulli": {"p": 0.3}},
    {"mixture": [{"weight": 0.7, "normal": {}}, {"weight": 0.3, "t": {"df": 12, "mean": 2}}]},
]


def draws(spec, shape, n):
    return build_law(spec, shape).draw(stream("laws", 1), n)


@pytest.mark.parametrize("spec", COVARIATES, ids=str)
def test_the_stated_second_moment_is_that_of_the_draws(spec):
    X, _ = draws(spec, (3,), 100_000)
    products = X[:, :, None] * X[:, None, :]
    stated = np.asarray(SecondMoment(build_law(spec, (3,)).moment_terms()))
    assert np.all(np.abs(products.mean(axis=0) - stated) <= 4.5 * stats.sem(products) + 1e-12)


@pytest.mark.parametrize(
    ("spec", "cdf"),
    [
        ({"normal": {"mean": 10, "sd": 6}}, stats.norm(10, 6).cdf),
        ({"t": {"df": 3}}, stats.t(3).cdf),
        ({"cauchy": {}}, stats.cauchy().cdf),
        ({"laplace": {"scale": 2}}, stats.laplace(scale=2).cdf),
        (
            {"mixture": [{"weight": 0.8, "normal": {}}, {"weight": 0.2, "normal": {"mean": 10, "sd": 6}}]},
            lambda y: 0.8 * stats.norm.cdf(y) + 0.2 * stats.norm.cdf(y, 10, 6),
        ),
    ],
)
def test_errors_follow_their_law(spec, cdf):
    assert stats.kstest(draws(spec, (), 20_000)[0], cdf).pvalue > 1e-3


def test_a_multivariate_t_shares_one_divisor_across_its_row():
    X, _ = draws({"t": {"df": 4}}, (5,), 20_000)
    assert stats.kstest((X**2).mean(axis=1), stats.f(5, 4).cdf).pvalue > 1e-3


def test_marks_pass_through_nested_mixtures():
    inner = [{"weight": 0.5, "constant": 1}, {"weight": 0.5, "constant": 2, "contaminant": True}]
    values, clean = draws(
        {"mixture": [{"weight": 0.5, "constant": 0}, {"weight": 0.5, "mixture": inner}]}, (), 200
    )
    assert set(values) == {0, 1, 2}
    assert np.array_equal(clean, values != 2)


@pytest.mark.parametrize("spec", COVARIATES, ids=str)
def test_a_component_may_get_no_rows(spec):
    assert draws(spec, (3,), 0)[0].shape == (0, 3)
