import numpy as np
import pytest
from scipy import stats
from scipy.stats._distr_params import distcont, distdiscrete

from simstudy.errors import InputError
from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws import build_law, read_law
from simstudy.records.streams import stream
from simstudy.study.problems import Problem

ROWS = [[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 1]]
COVARIATES = [
    {"normal": {}},
    {"normal": {"mean": [1, -2, 0], "cov": ROWS}},
    {"normal": {"mean": 2, "sd": 0.5, "cov": {"ar1": -0.7}}},
    {"normal": {"cov": {"equicorrelated": -0.4}}},
    {"t": {"df": 9, "mean": 1, "scatter": {"equicorrelated": 0.6}}},
    {"constant": [1, 2, 3]},
    {"uniform": {"loc": -1, "scale": 3}},
    {"bernoulli": {"p": 0.3, "loc": -0.3}},
    {"blocks": [{"size": 2, "normal": {"mean": 1, "cov": {"equicorrelated": 0.9}}}, {"poisson": {"mu": 2}}]},
    {"mixture": [{"weight": 0.7, "normal": {}}, {"weight": 0.3, "t": {"df": 12, "mean": 2}}]},
]


# Their samplers or moments are numerical, and take seconds.
SLOW = {"kstwo", "studentized_range", "levy_stable", "gausshyper", "ksone", "irwinhall", "genhyperbolic"}
SLOW |= {"rel_breitwigner"}
SCIPY = {
    name: dict(zip((getattr(stats, name).shapes or "").replace(" ", "").split(","), shapes, strict=False))
    for name, shapes in [*distcont, *distdiscrete]
    if isinstance(name, str) and name not in SLOW and np.ndim(shapes) == 1 and name != "t"
}


def law(spec, d=None):
    return build_law(read_law(spec, d, (), Files()), d, Files())


def draws(spec, shape, n):
    return law(spec, *shape).draw(stream("laws", 1), n)


@pytest.mark.parametrize("spec", COVARIATES, ids=str)
def test_the_stated_second_moment_is_that_of_the_draws(spec):
    X, _ = draws(spec, (3,), 100_000)
    products = X[:, :, None] * X[:, None, :]
    stated = np.asarray(law(spec, 3).second_moment)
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


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SCIPY)
def test_every_scipy_law_draws_what_its_moments_describe(name):
    place = {"loc": -0.25} | ({"scale": 1.5} if hasattr(getattr(stats, name), "pdf") else {})
    try:
        ours = law({name: SCIPY[name] | place})
    except Problem as refusal:
        assert "around a circle" in refusal.message
        return
    values, _ = ours.draw(stream("laws", 1), 1000)
    standard = getattr(stats, name)(**SCIPY[name]).rvs(1000, random_state=stream("laws", 1))
    np.testing.assert_allclose(values, standard * place.get("scale", 1) - 0.25)
    if np.isfinite(ours.variance):
        assert abs(values.mean() - ours.mean[0]) < 5 * np.sqrt(ours.variance / 1000)
        assert 0.25 < values.var() / ours.variance < 5


@pytest.mark.parametrize(
    "x", [{"invweibull": {"c": 1.5}}, {"fisk": {"c": 1.5}}, {"vonmises": {"kappa": 1, "scale": 5}}], ids=str
)
def test_covariates_whose_moments_scipy_misstates_are_refused(draw, x):
    with pytest.raises(InputError, match=r"no finite second moment|around a circle"):
        draw({"n": 5, "beta": [1], "x": x})
