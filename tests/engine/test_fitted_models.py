"""statsmodels' fits and scipy's tests as results, each against what its library reports."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from scipy.optimize import linprog

from simstudy.kinds.estimation.results import result_values
from simstudy.kinds.regression.fits import fit_values
from simstudy.plugins.fitted import method_of_statsmodels, statsmodels_class, with_models_read
from simstudy.plugins.fitted.parameters import check_parameters
from simstudy.plugins.returns import BadReturn

pytestmark = pytest.mark.filterwarnings("ignore")


def trial(n=120):
    rng = np.random.default_rng(1)
    centre = np.arange(n) // 10
    data = pd.DataFrame({"trt": rng.integers(2, size=n), "age": rng.normal(size=n), "centre": centre})
    linear = 0.5 * data.trt + 0.3 * data.age + rng.normal(size=n // 10)[centre] / 2
    return data.assign(
        y=linear + rng.standard_t(5, n),
        cured=rng.binomial(1, 1 / (1 + np.exp(-linear))),
        visits=rng.negative_binomial(2, 2 / (2 + np.exp(linear))),
        time=rng.exponential(np.exp(-linear)),
        died=lambda data: (data.time < 2).astype(int),
        w=rng.uniform(1, 3, n),
        arm=np.where(data.trt, "active", "placebo"),
    )


DATA = trial()
X = DATA[["trt", "age"]].to_numpy(float)
Y = "y ~ trt + age"
CURED = "cured ~ trt + age"
VISITS = "visits ~ trt + age"
TIME = "time ~ trt + age"
BY_CENTRE = {"cov_type": "cluster", "use_t": True}

# What a study file says, and the same model in code.
MODELS = {
    "OLS": (smf.ols, {"formula": Y}, lambda d: smf.ols(Y, d).fit()),
    "a class with a formula": (sm.OLS, {"formula": Y}, lambda d: smf.ols(Y, d).fit()),
    "HC3": (
        smf.ols,
        {"formula": Y, "fit": {"cov_type": "HC3"}},
        lambda d: smf.ols(Y, d).fit(cov_type="HC3"),
    ),
    "HAC": (
        smf.ols,
        {"formula": Y, "fit": {"cov_type": "HAC", "cov_kwds": {"maxlags": 2}}},
        lambda d: smf.ols(Y, d).fit(cov_type="HAC", cov_kwds={"maxlags": 2}),
    ),
    "clusters": (
        smf.ols,
        {"formula": Y, "fit": BY_CENTRE | {"cov_kwds": {"groups": "centre"}}},
        lambda d: smf.ols(Y, d).fit().get_robustcov_results("cluster", groups=d.centre),
    ),
    "WLS of a subset": (
        smf.wls,
        {"formula": Y, "weights": "1 / w", "subset": "centre > 1"},
        lambda d: smf.wls(Y, d[d.centre > 1], weights=1 / d.w[d.centre > 1]).fit(),
    ),
    "GLM": (
        smf.glm,
        {"formula": VISITS, "family": "poisson", "exposure": "w"},
        lambda d: smf.glm(VISITS, d, family=sm.families.Poisson(), exposure=d.w).fit(),
    ),
    "probit GLM": (
        smf.glm,
        {"formula": CURED, "family": {"binomial": {"link": "probit"}}},
        lambda d: smf.glm(CURED, d, family=sm.families.Binomial(sm.families.links.Probit())).fit(),
    ),
    "quasi-Poisson": (
        smf.glm,
        {"formula": VISITS, "family": "poisson", "fit": {"scale": "X2", "use_t": True}},
        lambda d: smf.glm(VISITS, d, family=sm.families.Poisson()).fit(scale="X2", use_t=True),
    ),
    "Logit": (smf.logit, {"formula": CURED}, lambda d: smf.logit(CURED, d).fit(disp=0)),
    "NegativeBinomial": (
        smf.negativebinomial,
        {"formula": VISITS},
        lambda d: smf.negativebinomial(VISITS, d).fit(disp=0),
    ),
    "RLM": (
        smf.rlm,
        {"formula": Y, "M": {"HuberT": {"t": 2}}},
        lambda d: smf.rlm(Y, d, M=sm.robust.norms.HuberT(2)).fit(),
    ),
    "QuantReg": (smf.quantreg, {"formula": Y, "fit": {"q": 0.7}}, lambda d: smf.quantreg(Y, d).fit(q=0.7)),
    "MixedLM": (
        smf.mixedlm,
        {"formula": Y, "groups": "centre", "missing": "drop", "fit": {"method": "nm"}},
        lambda d: smf.mixedlm(Y, d, groups="centre").fit(method="nm"),
    ),
    "GEE": (
        smf.gee,
        {"formula": CURED, "groups": "centre", "family": "binomial", "cov_struct": "exchangeable"},
        lambda d: smf.gee(
            CURED, "centre", d, family=sm.families.Binomial(), cov_struct=sm.cov_struct.Exchangeable()
        ).fit(),
    ),
    "GEE with reduced bias": (
        smf.gee,
        {"formula": Y, "groups": "centre", "fit": {"cov_type": "bias_reduced"}},
        lambda d: smf.gee(Y, "centre", d).fit(cov_type="bias_reduced"),
    ),
    "PHReg": (
        smf.phreg,
        {"formula": TIME, "status": "died", "ties": "efron"},
        lambda d: smf.phreg(TIME, d, status="died", ties="efron").fit(),
    ),
    "robust PHReg": (
        smf.phreg,
        {"formula": TIME, "status": "died", "fit": {"groups": "centre"}},
        lambda d: smf.phreg(TIME, d, status="died").fit(groups=d.centre.to_numpy()),
    ),
}


def stored(result, estimand="trt", terms=None, warned=()):
    values = result_values(with_models_read(result, terms or {}, warned), [estimand])
    return {name.removesuffix(f"[{estimand}]"): value for name, value in values.items()}


def numbers_of(values):
    return [values.get(name, math.nan) for name in ("value", "stderr", "lower", "upper", "p")]


def reported(fit, term="trt"):
    place = fit.model.exog_names.index(term)
    columns = [fit.params, fit.bse, *np.asarray(fit.conf_int()).T, fit.pvalues]
    return [np.asarray(column)[place] for column in columns]


def without_code(target, *data, **parameters):
    check_parameters(statsmodels_class(target), parameters, len(data) == 2)
    return method_of_statsmodels(target, tuple)(*data, **parameters)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_keeps_its_own_inference(name):
    target, parameters, in_code = MODELS[name]
    fit = in_code(DATA)
    for result in (fit, without_code(target, DATA, **parameters)):
        values = stored(result)
        np.testing.assert_allclose(numbers_of(values), reported(fit), rtol=1e-7, equal_nan=False)
        assert values["converged"]

    # Its degrees of freedom give its interval at any other level.
    reach = stats.t.ppf(0.9, values["df"]) * values["stderr"]
    upper = np.asarray(fit.conf_int(0.2))[fit.model.exog_names.index("trt"), 1]
    assert values["value"] + reach == pytest.approx(upper)


@pytest.mark.parametrize("name", MODELS)
def test_weights_and_groups_follow_the_rows_that_a_formula_keeps(name):
    target, parameters, in_code = MODELS[name]
    holed = DATA.assign(age=DATA.age.mask(DATA.index % 7 == 0)).set_axis([0] * len(DATA))
    values = stored(without_code(target, holed, **parameters))
    expected = reported(in_code(holed.dropna().reset_index(drop=True)))
    np.testing.assert_allclose(numbers_of(values), expected, rtol=1e-7)


@pytest.mark.parametrize(
    "fit",
    [
        smf.glm("I(1 * (y > 0)) ~ trt + age", DATA, family=sm.families.Binomial()).fit_constrained("age = 0"),
        smf.glm("visits + I(centre + 1) ~ trt", DATA, family=sm.families.Binomial()).fit(),
    ],
    ids=["constrained", "successes and failures"],
)
def test_other_binomial_fits(fit):
    np.testing.assert_allclose(numbers_of(stored(fit)), reported(fit))
    assert stored(fit)["converged"]


def test_a_correction_that_statsmodels_does_not_make_is_warned_of():
    with pytest.warns(UserWarning, match="computes HC0"):
        fit = without_code(smf.logit, DATA, formula=CURED, fit={"cov_type": "HC3"})
    np.testing.assert_allclose(fit.bse, smf.logit(CURED, DATA).fit(cov_type="HC0").bse)


def test_contrasts():
    fit = smf.ols(Y, DATA).fit()
    contrast = fit.t_test("trt - age = 0")
    expected = np.hstack([contrast.effect, contrast.sd.ravel(), *contrast.conf_int(), contrast.pvalue])
    np.testing.assert_allclose(numbers_of(stored(contrast)), expected)
    joint = fit.f_test("trt = 0, age = 0")
    np.testing.assert_array_equal(numbers_of(stored(joint)), [math.nan] * 4 + [joint.pvalue])


A = DATA.y[DATA.trt == 1].to_numpy()
B = DATA.y[DATA.trt == 0].to_numpy()


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize(
    ("test", "estimate"),
    [
        (lambda **given: stats.ttest_ind(A, B, **given), A.mean() - B.mean()),
        (lambda **given: stats.ttest_ind(A, B, equal_var=False, **given), A.mean() - B.mean()),
        (lambda **given: stats.ttest_rel(A[:9], B[:9], **given), (A[:9] - B[:9]).mean()),
        (lambda **given: stats.ttest_1samp(A, 1, **given), A.mean()),
        (lambda **given: stats.pearsonr(DATA.y, DATA.age, **given), DATA.y.corr(DATA.age)),
    ],
)
def test_a_test_gives_its_estimate_and_not_its_statistic(test, estimate, alternative):
    result = test(alternative=alternative)
    values = stored(result)
    found = [values[name] for name in ("value", "lower", "upper", "p")]
    np.testing.assert_allclose(found, [estimate, *result.confidence_interval(), result.pvalue])
    if alternative != "two-sided":  # a two-sided interval must not be formed for another level
        assert "df" not in values


@pytest.mark.parametrize(
    "test", [stats.mannwhitneyu, stats.ks_2samp, stats.f_oneway, stats.levene, stats.brunnermunzel]
)
def test_a_test_with_no_estimate_gives_only_its_p_value(test):
    result = test(A, B)
    np.testing.assert_array_equal(numbers_of(stored(result)), [math.nan] * 4 + [result.pvalue])


def test_a_proportion_and_a_line():
    test = stats.binomtest(7, 20)
    assert numbers_of(stored(test))[::2] == [0.35, test.proportion_ci().low, test.pvalue]
    line = stored(stats.linregress(DATA.trt, DATA.y), terms={"trt": "slope"})
    np.testing.assert_allclose(numbers_of(line), reported(smf.ols("y ~ trt", DATA).fit()))
    one_sided = stored(stats.linregress(DATA.trt, DATA.y, alternative="less"), "slope")
    assert math.isnan(one_sided["lower"])


@pytest.mark.parametrize(
    ("formula", "estimand", "message"),
    [
        ("y ~ age", "trt", "no term 'trt'. Its terms are: Intercept, age"),
        ("y ~ arm", "arm", r'ambiguous .* terms: \{arm: "arm\[T.placebo\]"\}'),
        ("y ~ C(trt, Treatment(1))", "trt", "ambiguous"),
        ("y ~ C(trt) - 1", "trt", "ambiguous"),
        ("y ~ trt + I(1 - trt) + age", "trt", "'trt' is aliased"),
    ],
)
def test_a_term_in_doubt_is_named(formula, estimand, message):
    with pytest.raises(BadReturn, match=message):
        stored(smf.ols(formula, DATA).fit(), estimand)


def test_terms_beyond_doubt_are_found():
    fit = smf.ols(Y, DATA).fit()
    for formula in ("y ~ C(trt) + age", "y ~ trt + age + I(2 * age)"):
        np.testing.assert_allclose(numbers_of(stored(smf.ols(formula, DATA).fit())), reported(fit))
    assert stored(fit, "intercept")["value"] == fit.params["Intercept"]
    by_arm = stored(smf.ols("y ~ arm + age", DATA).fit(), terms={"trt": "arm[T.placebo]"})
    assert by_arm["value"] == pytest.approx(-fit.params["trt"])


@pytest.mark.parametrize(
    ("result", "estimand", "message"),
    [
        (lambda: smf.ols(Y, DATA), "trt", "not fitted"),
        (lambda: smf.mnlogit("centre ~ trt", DATA).fit(disp=0), "trt", "not one named vector"),
        (lambda: smf.logit(CURED, DATA).fit(disp=0).get_margeff(), "trt", "neither a fit"),
        (lambda: smf.glm("I(y > 0) ~ trt", DATA, family=sm.families.Binomial()).fit(), "trt", r"\[False\]"),
        (lambda: stats.describe(A), "trt", "no test"),
        # Its entry in `params` is the variance over the scale.
        (lambda: smf.mixedlm(Y, DATA, groups="centre").fit(), "centre Var", "no term"),
    ],
)
def test_what_is_no_estimate_is_refused(result, estimand, message):
    with pytest.raises(BadReturn, match=message):
        stored(result(), estimand)


def is_separated(design, y):
    """Konis's linear program: some direction lowers no row's likelihood, and raises one's."""
    signed = design * (2 * y - 1)[:, None]
    return -linprog(-signed.sum(axis=0), -signed, np.zeros(len(y)), bounds=(-1, 1)).fun > 1e-7


@pytest.mark.parametrize("model", [sm.Logit, lambda y, x: sm.GLM(y, x, sm.families.Binomial())])
def test_a_logistic_fit_has_converged_just_where_the_data_are_not_separated(model):
    rng = np.random.default_rng(2)
    verdicts = []
    for _ in range(100):
        design = np.column_stack([np.ones(20), np.arange(20) % 2, rng.normal(size=20)])
        y = rng.binomial(1, 1 / (1 + np.exp(-design @ [0, 2, 2])))
        try:
            fit = model(y, design).fit(disp=0)
        except np.linalg.LinAlgError:
            continue
        verdicts.append(is_separated(design, y))
        assert with_models_read(fit, {}, ()).converged != verdicts[-1]
    assert 10 < sum(verdicts) < 90


@pytest.mark.parametrize(
    "model",
    [
        sm.NegativeBinomial,
        sm.NegativeBinomialP,
        lambda y, x: sm.GLM(y, x, sm.families.NegativeBinomial(alpha=1)),
    ],
)
def test_a_count_model_has_no_finite_estimate_where_an_arm_is_all_zeros(model):
    rng = np.random.default_rng(0)
    arm = np.arange(16) % 2
    design = np.column_stack([np.ones(16), arm])
    empty_arms = 0
    for _ in range(60):
        y = rng.negative_binomial(1, 1 / (1 + np.exp(1 - 2.5 * arm)))
        fit = model(y, design).fit(disp=0, maxiter=200)
        says_so = getattr(fit, "mle_retvals", {}).get("converged", getattr(fit, "converged", True))
        is_empty = not y[arm == 1].any()
        empty_arms += is_empty
        assert with_models_read(fit, {}, ()).converged == (says_so and not is_empty)
    assert empty_arms > 5


@pytest.mark.parametrize(
    "fit",
    [
        lambda: smf.rlm(Y, DATA).fit(maxiter=2),
        lambda: smf.quantreg(Y, DATA).fit(max_iter=3),
        lambda: smf.logit(CURED, DATA).fit(maxiter=1, disp=0),
        lambda: smf.glm(VISITS, DATA, family=sm.families.Poisson()).fit(maxiter=1),
        lambda: smf.gee(Y, "centre", DATA, cov_struct=sm.cov_struct.Exchangeable()).fit(maxiter=2),
        lambda: smf.mixedlm(Y, DATA, groups="centre").fit(maxiter=1, method="nm"),
        lambda: smf.phreg(TIME, DATA, status=DATA.died * DATA.trt).fit(),
        lambda: smf.glm("I(visits * trt) ~ trt", DATA, family=sm.families.Poisson()).fit(),
    ],
)
def test_a_fit_that_stops_early_or_has_no_finite_estimate_has_not_converged(fit):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = fit()
    warned = [f"{each.category.__name__}: {each.message}" for each in caught]
    assert not stored(result, warned=warned)["converged"]


def regression(result, family="gaussian", columns=X):
    return fit_values(with_models_read(result, {}, ()), columns, (), lambda: None, family)


@pytest.mark.parametrize(
    ("model", "response", "family"),
    [
        *[(model, "y", "gaussian") for model in (sm.OLS, sm.RLM, sm.QuantReg, sm.GLM)],
        (sm.Logit, "cured", "binomial"),
        (sm.Poisson, "visits", "poisson"),
        (sm.NegativeBinomial, "visits", "poisson"),
    ],
)
def test_on_a_regression_design_the_intercept_is_told_from_the_slopes(model, response, family):
    y = DATA[response].to_numpy(float)
    fit = model(y, sm.add_constant(X)).fit()
    last = model(y, sm.add_constant(X, prepend=False)).fit()
    for result in (fit, last, without_code(model, X, y)):
        values = regression(result, family)
        np.testing.assert_allclose([values["intercept"], *values["coef"]], fit.params[:3], rtol=1e-4)
        np.testing.assert_allclose(values["stderr"], fit.bse[1:3], rtol=1e-4)
        assert values["df"] == (fit.df_resid if fit.use_t else math.inf)
    bare = regression(without_code(model, X, y, fit_intercept=False), family)
    np.testing.assert_allclose([bare["intercept"], *bare["coef"]], [0, *model(y, X).fit().params[:2]])


def test_a_column_of_ones_is_a_slope_without_fit_intercept():
    design = sm.add_constant(X)
    values = regression(without_code(sm.OLS, design, DATA.y.to_numpy(), fit_intercept=False), columns=design)
    np.testing.assert_allclose(values["coef"], sm.OLS(DATA.y, design).fit().params)


def test_a_formula_on_a_regression_design_may_leave_columns_out():
    y = DATA.y.to_numpy()
    values = regression(without_code(smf.ols, X, y, formula="y ~ x2"))
    slope, intercept = np.polyfit(X[:, 1], y, 1)
    np.testing.assert_allclose([values["intercept"], *values["coef"]], [intercept, 0, slope])
    with pytest.raises(BadReturn, match="'x1:x2' is no column's slope"):
        regression(without_code(smf.ols, X, y, formula="y ~ x1 * x2"))


@pytest.mark.parametrize(
    ("model", "family"), [(sm.OLS, "binomial"), (sm.Probit, "binomial"), (sm.Poisson, "gaussian")]
)
def test_coefficients_on_another_scale_are_refused(model, family):
    with pytest.raises(BadReturn, match=f"link, and these data's family is {family}"):
        regression(without_code(model, X, DATA.cured.to_numpy(float)), family)


@pytest.mark.parametrize(
    ("model", "parameters", "message"),
    [
        (sm.OLS, {"cov_type": "HC3"}, "belongs to the model's fit"),
        (sm.OLS, {"weights": "w"}, "no parameter of OLS called 'weights'"),
        (sm.OLS, {"fit": {"covtype": "HC3"}}, "Did you mean 'cov_type'"),
        (sm.OLS, {"fit": {"use_t": "no"}}, "true or false"),
        (sm.OLS, {"fit": {"cov_kwds": {"groups": "centre"}}}, "cov_type: cluster"),
        (sm.QuantReg, {"fit": {"cov_type": "HC3"}}, "no parameter of QuantReg.fit"),
        (sm.GLM, {"family": "binomal"}, "Did you mean 'Binomial'"),
        (sm.GLM, {"link": "probit"}, "belongs to the family"),
        (sm.MixedLM, {}, "needs the parameter 'groups'"),
        (sm.OLS, {"formula": "y ~ trt + (1 | centre)"}, "random effects"),
        (sm.OLS, {"formula": "y ~ I(centre^2)"}, "writes a power"),
        (sm.OLS, {"fit_intercept": False}, "Remove fit_intercept"),
    ],
)
def test_parameters_that_statsmodels_would_ignore_or_misread_are_refused(model, parameters, message):
    with pytest.raises(ValueError, match=message):
        check_parameters(model, {"formula": Y} | parameters, is_regression=False)
