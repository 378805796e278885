"""What one fit in R changes does not reach the others."""

import numpy as np

from tests.r_support import fits_of, need, needs_r


@needs_r
def test_warnings_become_errors_as_in_plain_r_and_only_in_that_fit(project):
    fits = fits_of(project, """
        guarded <- function(X, y) {
          before <- getOption("warn")
          options(warn = 2)
          fit <- try(glm(c(0, 0, 0, 1, 1, 1) ~ I(1:6), binomial), silent = TRUE)
          c(inherits(fit, "try-error"), before, 1)
        }
        unguarded <- function(X, y) { options(warn = 2); warning("stop here"); 1:3 }
        other <- function(X, y) { warning("go on"); 1:3 }
    """, "guarded", "unguarded", "other", replications=8)  # fmt: skip
    assert np.stack(fits["guarded"]["coef"]).tolist() == [[1, 0, 1]] * 8
    assert set(fits["unguarded"]["message"]) == {"(converted from warning) stop here"}
    assert set(fits["other"]["warnings"]) == {"Warning: go on"}


@needs_r
def test_no_fit_inherits_a_generator_a_folder_or_another_methods_variables(project):
    source = """
        K <- 1
        box <- new.env()
        box$k <- 1
        meddles <- function(X, y) {
          first <- c(rnorm(1), sample(1e6, 1), file.exists("m.R"))
          K <<- 2; box$k <- 2; extra <<- 2
          suppressWarnings(RNGkind("Wichmann-Hill", "Box-Muller", "Rounding"))
          setwd(tempdir())
          options(survey.lonely.psu = "adjust")
          first
        }
        quiet <- function(X, y) c(K, box$k, !exists("extra") && is.null(getOption("survey.lonely.psu")))
    """
    fits = fits_of(project, source, "meddles", "quiet", replications=8)
    assert (np.stack(fits["quiet"]["coef"]) == 1).all()
    harmless = "meddles <- function(X, y) c(rnorm(1), sample(1e6, 1), 1)"
    expected = fits_of(project, harmless, "meddles", replications=8)
    np.testing.assert_array_equal(np.stack(fits["meddles"]["coef"]), np.stack(expected["meddles"]["coef"]))


@needs_r
def test_a_package_that_a_fit_attaches_is_that_functions_own(project):
    source = """
        library(splines)
        place <- function(package) match(package, .packages(), nomatch = 0)
        places <- function() c(place("tools"), place("parallel"), place("splines"))
        tools_first <- function(X, y) { library(parallel); library(tools); places() }
        parallel_first <- function(X, y) { library(tools); library(parallel); places() }
        only_once <- function(X, y) {
          if (!exists("is_ready")) is_ready <<- require(tools)
          places()
        }
        detaches <- function(X, y) { if (place("splines")) detach("package:splines"); places() }
        quiet <- function(X, y) places()
    """
    expected = {
        "tools_first": [1, 2, 3],
        "parallel_first": [2, 1, 3],
        "only_once": [1, 0, 2],
        "detaches": [0, 0, 0],
        "quiet": [0, 0, 1],
    }
    fits = fits_of(project, source, *expected, replications=8)
    for name, places in expected.items():
        assert np.stack(fits[name]["coef"]).tolist() == [places] * 8


@needs_r
def test_data_that_a_fit_attaches_hide_nothing_from_later_fits(project):
    source = """
        settings <- list(k = 1)
        attach(settings)
        attaches <- function(X, y) {
          before <- k
          settings <- list(k = 2, pi = 3)
          attach(settings, warn.conflicts = FALSE)
          c(before, k, pi)
        }
        quiet <- function(X, y) c(k, k, pi)
    """
    fits = fits_of(project, source, "attaches", "quiet", replications=8)
    assert np.stack(fits["attaches"]["coef"]).tolist() == [[1, 2, 3]] * 8
    assert np.stack(fits["quiet"]["coef"]).tolist() == [[1, 1, np.pi]] * 8


@needs_r
def test_options_that_a_package_sets_on_loading_stay(project):
    need("data.table")
    source = (
        'f <- function(X, y) { loadNamespace("data.table"); c(getOption("datatable.print.nrows"), 0, 0) }'
    )
    assert np.stack(fits_of(project, source, "f")["f"]["coef"])[:, 0].tolist() == [100] * 3


@needs_r
def test_what_the_file_itself_sets_holds_for_every_fit(project):
    fits = fits_of(project, """
        RNGkind("L'Ecuyer-CMRG"); options(digits = 3)
        f <- function(X, y) c(RNGkind()[1] == "L'Ecuyer-CMRG", getOption("digits"), 1)
    """, "f")  # fmt: skip
    assert np.stack(fits["f"]["coef"]).tolist() == [[1, 3, 1]] * 3
