"""The rivals against their standard software: Debian's R packages live, and stored fits of the others."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simstudy.estimators.criteria import shuffled_folds
from simstudy.estimators.design import design_of
from simstudy.estimators.rivals.ls_lasso import fit_ls_lasso
from simstudy.estimators.rivals.mm import fit_mm
from simstudy.estimators.rivals.sparse_lts import fit_sparse_lts

DATA = Path(__file__).parent / "data"
STORED = json.loads((DATA / "rivals.json").read_text())


def shaped(n, d):
    """The first n rows of the first data set, with further columns from the next ones."""
    sets = [rows.to_numpy()[:n, 1:] for _, rows in pd.read_csv(DATA / "datasets.csv").groupby("dataset")]
    return np.hstack([rows[:, :-1] for rows in sets])[:, :d], sets[0][:, -1]


def parameters(fit):
    return np.append(fit.intercept, fit.coef)


@pytest.fixture
def in_r(tmp_path):
    """Runs R code that calls show(...), and returns what each call showed. Arrays become matrices."""

    def run(package, code, **arrays):
        if not shutil.which("Rscript"):
            pytest.skip("needs R")
        lines = [f"if (!suppressMessages(require({package}))) quit(status = 3)"]
        for name, values in arrays.items():
            np.savetxt(tmp_path / name, values)
            lines.append(f'{name} <- as.matrix(read.table("{name}"))')
        lines += ['show <- function(...) cat(sprintf("%.17g", c(...)), "\\n"); set.seed(1)', code]
        (tmp_path / "script.R").write_text("\n".join(lines))
        done = subprocess.run(["Rscript", "script.R"], cwd=tmp_path, capture_output=True, text=True)
        if done.returncode == 3:
            pytest.skip(f"needs R's {package}")
        assert done.returncode == 0, done.stderr
        return [np.array(line.split(), float) for line in done.stdout.splitlines()]

    return run


@pytest.mark.parametrize(("n", "d"), [(100, 8), (40, 96)])
def test_glmnet_at_a_given_lam_and_by_cross_validation(in_r, n, d):
    X, y = shaped(n, d)
    folds = np.zeros(n)
    for label, (_, held) in enumerate(shuffled_folds(design_of(X, y, True), 10), 1):
        folds[held] = label
    code = """
    for (alpha in c(1, 0.4, 0)) {
      for (intercept in c(TRUE, FALSE))
        show(coef(glmnet(X, y, alpha = alpha, lambda = 0.5, intercept = intercept, thresh = 1e-22))[, 1])
      least <- if (alpha == 0) 1e-7 else if (ncol(X) > nrow(X)) 0.01 else 1e-4
      lams <- max(glmnet(X, y, alpha = alpha)$lambda) * least^(0:99 / 99)
      tuned <- cv.glmnet(X, y, alpha = alpha, foldid = c(folds), lambda = lams, thresh = 1e-16)
      show(tuned$lambda.min)
      show(tuned$lambda.1se)
    }"""
    theirs = iter(in_r("glmnet", code, X=X, y=y, folds=folds))
    for given in ({}, {"penalty": "elastic_net", "l1_ratio": 0.4}, {"penalty": "ridge"}):
        for intercept in (True, False):
            ours = fit_ls_lasso(X, y, lam=0.5, fit_intercept=intercept, **given)
            np.testing.assert_allclose(parameters(ours), next(theirs), atol=1e-6)
        for rule in ("cv", "cv_1se"):
            assert fit_ls_lasso(X, y, lam=rule, **given).extras["lam"] == pytest.approx(next(theirs).item())


def test_mm_is_lmrob_on_textbook_data_and_dummies(in_r):
    code = """
    # With its default search, lmrob misses the least S-scale of hbk and education for some seeds.
    fit <- function(formula, data) lmrob(formula, data, nResample = 3000, best.r.s = 30, k.max = 1000)
    models <- list(
      fit(Calls ~ Year, telef), fit(log.light ~ log.Te, starsCYG), fit(y ~ ., wood), fit(Y ~ ., hbk),
      fit(Y ~ ., coleman), fit(stack.loss ~ ., stackloss), fit(Y ~ factor(Region) + X1 + X2 + X3, education)
    )
    for (model in models) {
      x <- model.matrix(model); y <- model.response(model$model)
      # For some seeds lmrob keeps the residuals of another of its candidates, which spoils its covariance.
      model$init.S$residuals <- drop(y - x %*% coef(model$init.S))
      show(y); show(x[, -1]); show(coef(model), sqrt(diag(robustbase:::.vcov.avar1(model, x))), model$scale)
    }"""
    shown = in_r("robustbase", code)
    assert len(shown) == 21
    for y, X, theirs in zip(shown[::3], shown[1::3], shown[2::3], strict=True):
        fit = fit_mm(X.reshape(-1, len(y)).T, y)
        ours = [*parameters(fit), fit.intercept_stderr, *fit.stderr, fit.extras["scale"]]
        np.testing.assert_allclose(ours, theirs, rtol=2e-3)


@pytest.mark.parametrize("kind", ["wild responses", "near leverage"])
def test_mm_holds_where_a_few_hundred_random_planes_often_fail(rng, kind):
    for _ in range(20):
        X = rng.normal(size=(200, 8))
        y = X.sum(axis=1) + rng.normal(size=200)
        if kind == "wild responses":
            y[:90] += rng.normal(100, 20, 90)
        else:
            X[:76, :2] += 3
            y[:76] -= 8 * X[:76, 0]
        assert np.sum((fit_mm(X, y).coef - 1) ** 2) < 1


@pytest.mark.parametrize("case", STORED["skglm"], ids=lambda case: f"{case['penalty']} {case['lam']}")
def test_scad_and_mcp_are_skglms(case):
    fit = fit_ls_lasso(*shaped(100, 8), penalty=case["penalty"], lam=case["lam"])
    np.testing.assert_allclose(parameters(fit), case["coef"], atol=1e-6)


@pytest.mark.parametrize(
    "case", STORED["robustHD"], ids=lambda case: f"{case['n']}x{case['d']} {case['lam']}"
)
def test_sparse_lts_is_no_worse_than_robusthd(case):
    X, y = shaped(case["n"], case["d"])
    raw, h = fit_sparse_lts(X, y, lam=case["lam"], reweight=False), case["n"] * 3 // 4
    squares = (y - raw.intercept - X @ raw.coef) ** 2
    rows = squares.argsort()[:h]
    objective = squares[rows].sum() + h * case["lam"] * np.abs(raw.coef) @ X[rows].std(axis=0) * np.sqrt(h)
    assert objective <= 1.01 * case["objective"]
    if objective == pytest.approx(case["objective"]):
        fit = fit_sparse_lts(X, y, lam=case["lam"])
        np.testing.assert_allclose([*parameters(fit), fit.extras["scale"]], case["reweighted"], atol=1e-6)
