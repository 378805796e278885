"""Methods written in R."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import QuantileRegressor

from simstudy import run_study
from simstudy.errors import InputError
from simstudy.plugins.r.installed import find_rscript
from tests.r_support import fits_of, need, needs_r, run_r

EXAMPLE = Path(__file__).parents[2] / "examples/r_rivals"


def test_without_r_the_message_says_how_to_get_it(project, monkeypatch):
    project.write("m.R", "f <- function(X, y) 0")
    project.study(methods={"R": "m.R:f"})
    monkeypatch.setenv("PATH", str(project.folder))
    monkeypatch.delenv("R_HOME", raising=False)
    with pytest.raises(InputError, match="needs R, which was not found"):
        project.run()


def test_r_is_found_where_its_installer_for_windows_puts_it(tmp_path, monkeypatch):
    program = "Rscript.exe" if sys.platform == "win32" else "Rscript"
    for version in ("4.9.1", "4.10.0", "3.6.3"):
        folder = tmp_path / f"Program Files/R/R-{version}/bin"
        folder.mkdir(parents=True)
        (folder / program).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("R_HOME", raising=False)
    monkeypatch.setenv("ProgramFiles", str(tmp_path / "Program Files"))
    assert Path(find_rscript()).parents[1].name == "R-4.10.0"
    monkeypatch.setenv("R_HOME", str(tmp_path / "Program Files/R/R-3.6.3"))
    assert Path(find_rscript()).parents[1].name == "R-3.6.3"


@needs_r
def test_an_r_method_gets_the_same_data_its_parameters_as_data_and_a_seed(project):
    project.write("code/m.R", """
        ridge <- function(X, y, lam, words = NULL, options = NULL) {
          cat("noise\\n"); print(X)
          list(coef = solve(crossprod(X) + lam * diag(ncol(X)), crossprod(X, y)), intercept = runif(1),
               outliers = y > 0,
               extras = list(words = words, sum = sum(options$sizes), pid = format(Sys.getpid())))
        }
    """)  # fmt: skip
    words = '"); quit() # é'
    tuned = {"tune": [1e6, 0], "by": {"cv": 2}}
    ridge = {"use": "code/m.R:ridge", "lam": tuned, "words": words, "options": {"sizes": [1, 2]}}
    project.study(methods={"OLS": "own.py:ols", "R": ridge}, replications=6)
    assert "noise" not in project.cli_run().out
    python, r = (own for _, own in project.fits().groupby("method"))
    np.testing.assert_allclose(np.stack(r["coef"]), np.stack(python["coef"]))
    assert r["intercept"].nunique() == 6
    assert {(each["words"], each["sum"], each["lam"]) for each in r["extras"]} == {(words, 3, 0)}
    assert len({each["pid"] for each in r["extras"]}) == 1
    assert project.cli("verify", "out", "--sample", 2, "--jobs", 1).status == 0
    assert "It agrees" in project.cli("replay", "out", "--method", "R", "--replication", 5).out


@needs_r
def test_errors_warnings_hangs_and_crashes_are_counted(project):
    project.study(methods={"Any": "oracle"})
    firsts = ", ".join(repr(float(project.data(r).training().y[0])) for r in range(1, 8))
    project.write("m.R", f"""
        wild <- function(X, y) switch(which.min(abs(c({firsts}) - y[1])),
          stop("singular"), {{ warning("close"); 1:3 }}, quit("no"), Sys.sleep(60), c(1, NA, 3), 1:4, 1:3)
    """)  # fmt: skip
    project.study(methods={"R": "m.R:wild"}, replications=7, timeout=1)
    fits = project.run().replications()
    assert " ".join(fits["status"]) == "error ok crash timeout error error ok"
    assert (fits["message"][0], fits["warnings"][1]) == ("singular", "Warning: close")


@needs_r
def test_sourced_files_files_read_and_packages_are_dependencies(project):
    project.write(
        "code/m.R", 'source("lib/k.R")\nf <- function(X, y) c(K, read.csv("t.csv")$k, stats::sd(0:2))'
    )
    project.write("lib/k.R", "K <- 1")
    project.write("t.csv", "k\n1\n")
    project.study(methods={"R": "code/m.R:f"}, replications=1)
    store = project.run().analysis.store
    assert "R stats" in store.surroundings(store.index["surroundings"][-1])
    project.write("lib/k.R", "K <- 2  # edited")
    project.write("t.csv", "k\n2\n")
    assert "because lib/k.R changed and t.csv changed" in project.cli_run().err
    assert list(project.fits()["coef"][0]) == [2, 2, 1]


@needs_r
@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("f <- function(X, y, alpha = 1) 0", "Did you mean 'alpha'"),
        ("g <- function(X, y) 0", "It defines: g"),
        ("library(nosuchpackage)", "there is no package called"),
    ],
)
def test_a_bad_call_is_refused_before_any_fit(project, source, complaint):
    project.write("m.R", source)
    project.study(methods={"R": {"use": "m.R:f", "alpah": 1}})
    with pytest.raises(InputError, match=complaint):
        project.run()


@needs_r
def test_an_r_method_may_estimate_anything(project):
    project.code("def draw(rng):\n    return Sample({'a': np.arange(5.0)}, {'centre': 1})")
    project.write("m.R", "f <- function(data) list(centre = list(value = mean(data$a), stderr = 0.1))")
    project.study(data={"use": "own.py:draw"}, methods={"R": "m.R:f"}, replications=2)
    assert project.run().summary()["value"].tolist() == pytest.approx([1, 0, 0.1, 1, 0])


@needs_r
def test_the_example_with_glmnet_lmrob_and_quantreg(project):
    need("glmnet", "robustbase", "quantreg")
    results = run_study(EXAMPLE / "study.yaml", "out", replications=2, jobs=1, checks=False)
    fits = results.replications(coefficients=True).set_index(["method", "replication"])
    assert set(fits["status"]) == {"ok"}
    assert fits["me"]["lmrob"].max() < 1 < fits["me"]["glmnet"].min()
    project.write("study.yaml", (EXAMPLE / "study.yaml").read_text().split("  glmnet")[0])
    expected = QuantileRegressor(alpha=0).fit(*project.data(1).arguments()).coef_
    np.testing.assert_allclose(fits["coef"]["quantreg", 1], expected, atol=1e-6)


@needs_r
def test_the_examples_sparse_lts(project):
    need("robustHD")
    project.study(methods={"LTS": f"{EXAMPLE}/rivals.R:sparse_lts"}, replications=1)
    assert project.run().replications()["me"][0] < 2


@needs_r
def test_an_r_method_keeps_its_released_seeds(project):
    fits = fits_of(project, "f <- function(X, y) c(sample(1000, 2), 1)", "f", replications=2)
    assert np.stack(fits["f"]["coef"]).tolist() == [[284, 839, 1], [648, 441, 1]]


@needs_r
def test_a_factor_keeps_its_reference_level(project):
    project.code("""
        import pandas as pd
        def draw(rng):
            arm = pd.Categorical(["placebo", "active"] * 3, ["placebo", "active"])
            return Sample(pd.DataFrame({"arm": arm, "y": [0, 2] * 3}), {"effect": 2})
    """)
    source = "f <- function(data) coef(lm(y ~ arm, data))[[2]]"
    fits = fits_of(project, source, "f", data={"use": "own.py:draw"})
    assert fits["f"]["estimate[effect]"].tolist() == pytest.approx([2] * 3)


@needs_r
def test_masked_entries_of_a_generator_are_missing_in_r(project):
    project.code("def draw(rng):\n    return np.ma.masked_all(3), np.ma.masked_equal([1, 9, 3], 9)")
    source = "f <- function(data) sum(unlist(data), na.rm = TRUE)"
    fits = fits_of(project, source, "f", data={"use": "own.py:draw", "truth": {"total": 4}})
    assert fits["f"]["estimate[total]"].tolist() == [4] * 3


@needs_r
def test_a_file_is_read_whole_in_any_locale_and_under_any_path(project, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    folder = project.folder / "mes études"
    folder.mkdir()
    source = '\ufeff# σ²\r\nf <- function(X, y, word) c(nchar("Ωé"), word == "é", K)\r\nsource("clé.R")\r\n'
    (folder / "à lire.R").write_bytes(source.encode())
    (folder / "clé.R").write_text("K <- 5")
    project.study(methods={"R": {"use": "à lire.R:f", "word": "é"}}, replications=1)
    (project.folder / "study.yaml").rename(folder / "study.yaml")
    results = run_study(folder / "study.yaml", "out", jobs=1, checks=False)
    assert results.replications(coefficients=True)["coef"][0].tolist() == [2, 1, 5]


@needs_r
def test_a_file_that_is_not_utf8_is_refused_and_never_read_in_part(project):
    (project.folder / "m.R").write_bytes(
        "f <- function(X, y) 1:3\n# é\nf <- function(X, y) 4:6\n".encode("latin-1")
    )
    project.study(methods={"R": "m.R:f"})
    with pytest.raises(InputError, match=r"line 2 of m\.R is not UTF-8"):
        project.run()
    project.write("outer.R", 'source("m.R", encoding = "UTF-8-BOM")')
    project.study(methods={"R": "outer.R:f"})
    with pytest.raises(InputError, match=r"m\.R.*Save that file as UTF-8"):
        project.run()


@needs_r
def test_ordinary_habits_of_r_users_work(project):
    fits = fits_of(project, """
        rm(list = ls()); closeAllConnections()
        format <- c <- lapply <- serialize <- function(...) stop("the user's own")
        named_extras <- function(X, y) list(coef = 1:3, extras = base::c(lambda = 0.1))
        optional <- function(X, y, weights) if (missing(weights)) 1:3 else weights
        passed_on <- function(X, y, weights) optional(X, y, weights)
        unused <- function(X, y, fixed_objects) 1:3
        sinks <- function(X, y) { sink(tempfile()); 1:3 }
    """, "named_extras", "optional", "passed_on", "unused", "sinks")  # fmt: skip
    for own in fits.values():
        assert np.stack(own["coef"]).tolist() == [[1, 2, 3]] * 3
    assert list(fits["named_extras"]["extras"]) == [{"lambda": 0.1}] * 3


@needs_r
def test_a_parameter_that_is_needed_is_asked_for_before_any_fit(project):
    with pytest.raises(InputError, match="needs the parameter 'lam'"):
        fits_of(project, "f <- function(X, y, lam) lam * 1:3", "f")


@needs_r
def test_a_message_of_a_singular_fit_counts_as_a_warning_and_others_do_not(project):
    need("lme4")
    fits = fits_of(project, """
        f <- function(X, y) {
          message("fitting")
          lme4::lmer(y ~ (1 | g), data.frame(y = rep(1:4, 3), g = gl(3, 4)))
          1:3
        }
    """, "f")  # fmt: skip
    assert all(text.startswith("Message: boundary (singular) fit") for text in fits["f"]["warnings"])


NOTES_ITS_CALLS = 'note <- function() cat("fit\\n", file = Sys.getenv("CALLS"), append = TRUE)\n'


@needs_r
def test_a_package_in_the_studys_own_library_is_reused_until_it_changes(project):
    def install(value):
        project.write("source/mine/DESCRIPTION", "Package: mine\nVersion: 1.0\n")
        project.write("source/mine/NAMESPACE", "export(K)\n")
        project.write("source/mine/R/k.R", f"K <- {value}\n")
        run_r('install.packages("source/mine", "rlib", repos = NULL, type = "source")')

    (project.folder / "rlib").mkdir()
    install(1)
    source = NOTES_ITS_CALLS + '.libPaths("rlib"); library(mine)\nf <- function(X, y) { note(); c(K, 0, 0) }'
    fits_of(project, source, "f")
    assert len(project.calls()) == 3
    project.run()
    assert not project.calls()
    install(2)
    project.checks = True
    project.run()
    assert project.fits()["coef"][0][0] == 2


@needs_r
@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_code_compiled_by_rcpp_is_reused(project):
    need("Rcpp")
    project.write("est.cpp", "// [[Rcpp::export]]\ndouble k() { return 7; }\n")
    source = NOTES_ITS_CALLS + 'Rcpp::sourceCpp("est.cpp")\nf <- function(X, y) { note(); c(k(), 0, 0) }'
    assert fits_of(project, source, "f")["f"]["coef"][0][0] == 7
    assert len(project.calls()) == 3
    project.run()
    assert not project.calls()


@needs_r
def test_slopes_from_lm_go_to_the_right_columns_whatever_those_are_called(project):
    X = np.random.default_rng(0).normal(size=(20, 3))
    table = np.column_stack([X @ [1, 2, 3], X])
    np.savetxt("d.csv", table, delimiter=",", header="y,X2,X1,X3", comments="")
    source = "f <- function(X, y) coef(lm(y ~ X))[-1]"
    fits = fits_of(project, source, "f", data={"file": "d.csv", "response": "y"})
    np.testing.assert_allclose(np.stack(fits["f"]["coef"]), [[1, 2, 3]] * 3)


@needs_r
def test_converged_must_be_true_or_false(project):
    fits = fits_of(project, """
        code <- function(X, y) list(coef = 1:3, converged = optim(1:2, function(b) sum(b^2))$convergence)
        named <- function(X, y) list(coef = 1:3, converged = c(gradient = 1) < 0)
        unknown <- function(X, y) list(coef = 1:3, converged = NA)
    """, "code", "named", "unknown")  # fmt: skip
    assert set(fits["named"]["status"]) == {"ok"}
    assert not fits["named"]["converged"].any()
    for refused in ("code", "unknown"):
        assert all("as converged, not true or false" in message for message in fits[refused]["message"])


@needs_r
def test_a_name_that_r_leaves_on_the_one_estimate_is_passed_over(project):
    project.code("def draw(rng):\n    return Sample(np.arange(5.0), {'centre': 1})")
    fits = fits_of(project, "f <- function(data) t.test(data)$estimate", "f", data={"use": "own.py:draw"})
    assert fits["f"]["estimate[centre]"].tolist() == [2] * 3
