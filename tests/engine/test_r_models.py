"""R's tests and fitted models as results, each against what R itself prints for it."""

import math

import numpy as np
import pytest

from simstudy.plugins.plugin import Plugin
from simstudy.plugins.r import LoadedR, RError, close_sessions
from tests.r_support import need, needs_r

pytestmark = needs_r


@pytest.fixture(scope="module")
def method(tmp_path_factory):
    need("survival", "lme4", "nlme", "MASS")
    folder = tmp_path_factory.mktemp("r")
    (folder / "e.R").write_text("library(survival); e <- function(code) eval(parse(text = code))")
    yield LoadedR(Plugin("e.R:e", "r", str(folder), "e.R", "e"))
    close_sessions()


def returned(method, code):
    method.begin()
    return method.call((), {"code": code})


def numbers_of(estimate):
    found = (estimate.value, estimate.stderr, estimate.lower, estimate.upper, estimate.p, estimate.df)
    return [math.nan if number is None else number for number in found]


BY_T = "cbind(s[, 1:2], confint(m), s[, 4], df.residual(m))"
BY_Z = "cbind(s[, 1:2], confint.default(m), s[, 4], Inf)"
BY_QUASI = "cbind(s[, 1:2], s[, 1] + s[, 2] %o% qt(c(0.025, 0.975), 30), s[, 4], 30)"
SLEEP = "Reaction ~ Days + (1 | Subject), lme4::sleepstudy"
HERDS = "cbind(incidence, size - incidence) ~ period + (1 | herd), lme4::cbpp, binomial"
WALD = "confint(m, 'beta_', method = 'Wald')"

# Each model m, and its estimates, standard errors, intervals, p-values and df, given s = coef(summary(m)).
MODELS = {
    "lm(mpg ~ wt + factor(cyl), mtcars)": BY_T,
    "lm(mpg ~ wt, mtcars, weights = hp)": BY_T,
    "glm(am ~ wt, binomial, mtcars)": BY_Z,
    "glm(carb ~ wt, poisson, mtcars)": BY_Z,
    "glm(carb ~ wt, quasipoisson, mtcars)": BY_QUASI,
    "glm(mpg ~ wt, Gamma, mtcars)": BY_QUASI,
    "MASS::glm.nb(Days ~ Sex, MASS::quine)": BY_Z,
    "coxph(Surv(time, status) ~ age + sex, lung)": "cbind(s[, c(1, 3)], confint(m), s[, 5], Inf)",
    "coxph(Surv(time, status) ~ age + sex, lung, cluster = inst)": (
        "cbind(s[, c('coef', 'robust se')], log(summary(m)$conf.int[, 3:4]), s[, 6], Inf)"
    ),
    "survreg(Surv(time, status) ~ age, lung)": (
        "s <- summary(m)$table[1:2, ]; cbind(s[, 1:2], confint(m), s[, 4], Inf)"
    ),
    f"lme4::lmer({SLEEP})": f"cbind(s[, 1:2], {WALD}, NA, Inf)",
    f"lme4::glmer({HERDS})": f"cbind(s[, 1:2], {WALD}, s[, 4], Inf)",
    "nlme::lme(distance ~ age + Sex, nlme::Orthodont, ~1)": (
        "cbind(s[, 1:2], nlme::intervals(m)$fixed[, c(1, 3)], s[, 5], s[, 3])"
    ),
    "nlme::gls(mpg ~ wt, mtcars)": "cbind(s[, 1:2], nlme::intervals(m)$coef[, c(1, 3)], s[, 4], 30)",
}


@pytest.mark.parametrize("fit", MODELS)
def test_a_model_keeps_the_inference_of_its_own_summary(method, fit):
    model = returned(method, fit)
    assert model.converged
    assert not method.warnings
    code = f"m <- {fit}; s <- coef(summary(m)); table <- {{{MODELS[fit]}}}; list(table, rownames(table))"
    table, terms = returned(method, code)
    assert model.terms == terms
    assert model.intercept == ("(Intercept)" if "coxph" not in fit else None)
    np.testing.assert_allclose(list(map(numbers_of, model.estimates)), table, rtol=1e-7)


@pytest.mark.parametrize(
    ("test", "value"),
    [
        ("t.test(mtcars$mpg, conf.level = 0.9)", "mean(mtcars$mpg)"),
        ("t.test(mpg ~ am, mtcars)", "-coef(lm(mpg ~ am, mtcars))[[2]]"),
        ("t.test(mtcars$drat, mtcars$wt, alternative = 'greater')", "mean(mtcars$drat - mtcars$wt)"),
        ("t.test(mtcars$drat, mtcars$wt, paired = TRUE)", "mean(mtcars$drat - mtcars$wt)"),
        ("prop.test(c(30, 10), c(50, 40))", "30 / 50 - 10 / 40"),
        ("cor.test(mtcars$mpg, mtcars$wt)", "cor(mtcars$mpg, mtcars$wt)"),
        ("prop.test(c(30, 10, 20), c(50, 40, 40))", "NA"),
        ("shapiro.test(mtcars$mpg)", "NA"),
    ],
)
def test_a_test_keeps_its_own_interval_and_p_value(method, test, value):
    estimate = returned(method, test)
    own = returned(method, f"test <- {test}; c(unclass(test), level = attr(test$conf.int, 'conf.level'))")
    interval = [math.nan] * 2 if own.get("conf.int") is None else own["conf.int"]
    df = own["parameter"].tolist() if "stderr" in own else math.nan
    expected = [returned(method, value), own.get("stderr", math.nan), *interval, own["p.value"], df]
    np.testing.assert_allclose(numbers_of(estimate), expected)
    assert estimate.level == own.get("level", 0.95)


@pytest.mark.parametrize("groups", ["sex", "ph.ecog", "ph.ecog + strata(sex)"])
def test_a_log_rank_test_gives_its_p_value(method, groups):
    test = f"survdiff(Surv(time, status) ~ {groups}, lung)"
    assert returned(method, test).p == pytest.approx(returned(method, f"{test}$pvalue"))


@pytest.mark.parametrize(
    "fit",
    [
        "lm(y ~ a + b, d)",
        "glm(y > 30 ~ a + b, binomial, d)",
        "coxph(Surv(y) ~ a + b, d)",
        "lme4::lmer(y ~ a + b + (1 | g), d)",
    ],
)
def test_an_aliased_term_is_marked(method, fit):
    data = "d <- with(warpbreaks, data.frame(y = breaks, a = 1:2, b = c(2, 4), g = tension))"
    model = returned(method, f"{data}; {fit}")
    assert model.aliased == ["b"]
    assert model.estimates[model.terms.index("a")].stderr > 0


@pytest.mark.parametrize(
    ("fit", "converged", "warning"),
    [
        ("glm(am ~ wt, binomial, mtcars, maxit = 1)", False, "did not converge"),
        ("glm(1:8 > 4 ~ I(1:8), binomial)", False, "separated"),
        # R itself says nothing of these two.
        ("glm(c(0, 1, 0, 1, 1, 1) ~ gl(2, 3), binomial)", False, "separated"),
        ("glm(c(0, 0, 0, 1, 4, 2) ~ gl(2, 3), poisson)", False, "separated"),
        ("coxph(Surv(time, status) ~ ph.karno + sex, lung, iter.max = 2)", False, "Ran out of iterations"),
        (
            "coxph(Surv(time, status == 2 & sex == 1) ~ sex, lung[1:9, ], iter.max = 50)",
            False,
            "may be infinite",
        ),
        ("lme4::lmer(y ~ (1 | g), data.frame(y = rep(1:4, 3), g = gl(3, 4)))", True, "singular"),
        (f"lme4::glmer({HERDS}, lme4::glmerControl(optCtrl = list(maxfun = 12)))", False, "converge"),
    ],
)
def test_trouble_in_fitting_is_counted(method, fit, converged, warning):
    assert returned(method, fit).converged is converged
    assert warning in " ".join(method.warnings)


def test_a_model_that_cannot_be_read_is_named(method):
    with pytest.raises(RError, match="class loess, which has no vcov"):
        returned(method, "loess(mpg ~ wt, mtcars)")
    with pytest.raises(RError, match="mlm, whose coefficients are not one named vector"):
        returned(method, "lm(cbind(mpg, hp) ~ wt, mtcars)")


def test_models_and_tests_in_a_study_with_terms_and_gives(project):
    project.write("m.R", """
        draw <- function() data.frame(arm = gl(2, 4, labels = c("placebo", "active")), y = rnorm(8))
        both <- function(data) list(
          OLS = lm(y ~ arm, data),
          Student = with(data, t.test(y[5:8], y[1:4], var.equal = TRUE))
        )
    """)  # fmt: skip
    both = {"use": "m.R:both", "gives": ["OLS", "Student"], "terms": {"trt": "armactive"}}
    project.study(data={"use": "m.R:draw", "truth": {"trt": 0}}, methods={"Both": both}, replications=20)
    fits = project.run().replications().set_index("method")
    columns = [f"{field}[trt]" for field in ("estimate", "stderr", "lower", "upper", "p")]
    assert np.isfinite(fits[columns].to_numpy()).all()
    np.testing.assert_allclose(fits.loc["OLS", columns], fits.loc["Student", columns])


def test_on_a_regression_design_the_intercept_is_told_from_the_slopes(project):
    project.code("""
        import statsmodels.api as sm
        def exact(X, y):
            fit = sm.OLS(y, sm.add_constant(X)).fit()
            return Fit(fit.params[1:], fit.params[0], fit.bse[1:], df=fit.df_resid)
    """)
    project.write("m.R", "f <- function(X, y) lm(y ~ X)")
    project.study(methods={"R": "m.R:f", "Python": "own.py:exact"}, measures=["ci_length"])
    project.run()
    fits = project.fits().set_index("method")
    for column in ("coef", "intercept", "ci_length"):
        np.testing.assert_allclose(np.stack(fits[column]["R"]), np.stack(fits[column]["Python"]))


def test_a_model_is_read_as_a_regression_only_if_it_is_linear_in_x_and_of_y_itself(project):
    refused = ["y ~ poly(X[, 1], 2)", "y ~ I(X^2)", "y ~ scale(X)", "exp(y) ~ X", "y / 2 ~ X"]
    refused += ["y ~ X + offset(X[, 1])", "y ~ X, offset = X[, 1]", "y ~ X[, 2:1]", "y ~ Z, list(Z = 2 * X)"]
    read = ["y ~ X", "y ~ as.matrix(X)", "y[-1] ~ X[-1, ]", "y ~ ., data.frame(X, y)", "y ~ X[, 1] + X[, 2]"]
    code = [f"f{place} <- function(X, y) lm({call})" for place, call in enumerate(refused + read)]
    project.write("m.R", "\n".join(code))
    methods = {f"f{place}": f"m.R:f{place}" for place in range(len(code))}
    project.study(data={"n": 20, "beta": [1, 2]}, methods=methods, replications=1)
    assert project.run().replications()["status"].tolist() == ["error"] * len(refused) + ["ok"] * len(read)


def test_a_measure_may_take_the_truth_of_a_logistic_generator_that_gives_no_second_moment(project):
    source = """
        draw <- function() {
            X <- matrix(rnorm(80), 40)
            list(X = X, y = rbinom(40, 1, plogis(X[, 1])), beta = c(1, 0), family = "binomial")
        }
        fit <- function(X, y) glm(y ~ X, binomial)
        first <- function(fit, truth) truth$beta[1] + is.null(truth$second_moment)
    """
    project.write("m.R", source)
    project.study(data={"use": "m.R:draw"}, methods={"A": "m.R:fit"}, measures=["m.R:first"], replications=2)
    assert project.run().replications()["first"].tolist() == [2, 2]


def test_a_sparse_column_of_slopes_is_no_model(project):
    need("glmnet")
    source = """
        slopes <- function(X, y) coef(glmnet::glmnet(X, y, lambda = 0.5))[-1, , drop = FALSE]
        plain <- function(X, y) as.vector(slopes(X, y))
    """
    project.write("m.R", source)
    project.study(methods={"Sparse": "m.R:slopes", "Plain": "m.R:plain"}, replications=1)
    project.run()
    sparse, plain = project.fits()["coef"]
    assert sparse.tolist() == plain.tolist()


@pytest.mark.parametrize(
    "call",
    [
        "lm(y ~ Z)",
        "lm(y ~ Z, subset = abs(y - median(y)) < 2, weights = rep(0:3, 15))",
        "glm(y ~ Z)",
        "MASS::rlm(y ~ Z)",
        "robustbase::lmrob(y ~ Z)",
        "nlme::gls(y ~ x1 + x2, data, nlme::corCompSymm(form = ~ 1 | group))",
        "nlme::lme(y ~ x1 + x2, data, ~ 1 | group)",
        "lme4::lmer(y ~ x1 + x2 + (1 | group), data)",
    ],
)
def test_each_sort_of_model_is_refused_on_scaled_columns_and_read_on_the_given_ones(project, call):
    need("lme4", "nlme", "MASS", "robustbase")
    source = f"""
        fit <- function(X, y, unit) {{
            Z <- X / unit
            data <- data.frame(y, x1 = Z[, 1], x2 = Z[, 2], group = factor(rep(1:6, 10)))
            {call}
        }}
    """
    project.write("m.R", source)
    methods = {"given": {"use": "m.R:fit", "unit": 1}, "scaled": {"use": "m.R:fit", "unit": 2}}
    project.study(data={"n": 60, "beta": [1, 2]}, methods=methods, replications=8)
    fits = project.run().replications().set_index("method")
    assert (fits["status"]["given"] == "ok").all()
    assert fits["message"]["scaled"].str.contains("as after scaling").all()
