# Reads tests and fitted models, each with its own inference. See `_models` in results.py.

# The numbers of each field of an Estimate in turn, for every term. Fields that are NULL are left out.
# The rows' linear `predictors` follow them. `about` has what else is known of the model, as text.
fitted_model <- function(terms, fields, about = NULL, predictors = NULL) {
  numbers <- as.double(c(fields, list(predictors), recursive = TRUE, use.names = FALSE))
  attributes(numbers) <- list(terms = terms, fields = names(fields)[lengths(fields) > 0], about = about)
  numbers
}

read_test <- function(test) {
  test <- unclass(test)
  value <- test[["estimate"]]
  interval <- test[["conf.int"]]
  if (length(value) > 1) {
    # t.test and prop.test give each group's estimate, and an interval for the first less the second.
    is_of_groups <- any(startsWith(as.character(names(value)[1]), c("mean ", "prop ")))
    value <- if (length(value) == 2 && is_of_groups && !is.null(interval)) value[[1]] - value[[2]]
  }
  stderr <- if (length(test[["stderr"]]) == 1) test[["stderr"]]
  is_t_test <- !is.null(stderr) && identical(names(test[["parameter"]]), "df")
  fitted_model(terms = character(), list(
    value = value,
    stderr = stderr,
    lower = interval[1],
    upper = interval[2],
    level = attr(interval, "conf.level"),
    p = if (length(test[["p.value"]]) == 1) test[["p.value"]] else NA,
    df = if (is_t_test) test[["parameter"]]
  ))
}

# The p-value that survdiff prints. Older versions of survival do not keep it.
read_log_rank <- function(test) {
  df <- max(sum(rowSums(as.matrix(test$exp)) > 0) - 1, 1)
  read_test(list(p.value = stats::pchisq(test$chisq, df, lower.tail = FALSE)))
}

is_model <- function(x) {
  if (inherits(x, "Matrix")) return(FALSE) # as glmnet's coefficients are
  has_method <- function(class) !is.null(utils::getS3method("vcov", class, TRUE, asNamespace("stats")))
  for (class in .class2(x)) if (has_method(class)) return(TRUE)
  isS4(x) && methods::hasMethod(stats4::vcov, class(x))
}

read_model <- function(fit, warnings) {
  value <- coefficients_of(fit)
  terms <- names(value)
  table <- coefficient_table(fit)
  column <- function(pattern) {
    place <- grep(pattern, colnames(table))[1]
    if (!is.na(place)) as.vector(table[match(terms, rownames(table)), place])
  }

  stderr <- column("^Std\\. ?Error$")
  if (is.null(stderr)) stderr <- standard_errors(fit, terms)
  stderr[is.na(value)] <- NA
  p <- column("^Pr\\(|^p$|^p.value$")
  df <- column("^(df|DF)$")
  if (is.null(df)) df <- residual_df(fit, colnames(table))

  # Where the p-values do not follow from these degrees of freedom, the model's inference is of another sort.
  wald_p <- 2 * stats::pt(-abs(value / stderr), df)
  if (is.null(p) || all(abs(p - wald_p) < 1e-6, na.rm = TRUE)) {
    reach <- stats::qt(0.975, df) * stderr
    interval <- cbind(value - reach, value + reach)
  } else {
    df <- NULL
    interval <- stats::confint(fit)
    interval <- interval[match(terms, rownames(interval)), , drop = FALSE]
  }

  converged <- has_converged(fit, warnings) && !is_separated(fit)
  link <- if (inherits(fit, c("lm", "merMod"))) stats::family(fit)$link
  about <- as.list(c(link = link, about_formula(fit)))
  fitted_model(terms, about = about, predictors = linear_predictors(fit), list(
    value = value,
    stderr = stderr,
    lower = interval[, 1],
    upper = interval[, 2],
    p = p,
    df = if (!is.null(df)) rep_len(df, length(terms)),
    converged = rep_len(converged, length(terms))
  ))
}

about_formula <- function(fit) {
  if_any <- function(value) tryCatch(value, error = function(error) NULL)
  formula <- if_any(stats::formula(fit))
  if (!inherits(formula, "formula") || length(formula) < 3) return(NULL)
  has_offset <- "offset" %in% c(all.names(formula), names(if_any(stats::getCall(fit))))
  c(response = as.character(unclass(formula))[2], offset = if (has_offset) "yes")
}

# Of the fixed effects alone. NULL for a model that is not known to keep them.
linear_predictors <- function(fit) {
  if (inherits(fit, "merMod")) return(lme4::getME(fit, "X") %*% nlme::fixef(fit))
  if (inherits(fit, "lme")) return(fit$fitted[, "fixed"])
  if (inherits(fit, "gls")) return(fit$fitted)
  if (inherits(fit, "glm")) return(fit$linear.predictors)
  if (inherits(fit, c("lm", "lmrob"))) fit$fitted.values
}

# The fixed effects by name, with NA for an aliased term.
coefficients_of <- function(fit) {
  value <- if (inherits(fit, "merMod")) {
    nlme::fixef(fit, add.dropped = TRUE)
  } else if (inherits(fit, "glmmTMB")) {
    nlme::fixef(fit)$cond
  } else if (inherits(fit, c("lme", "coxme", "MixMod"))) {
    nlme::fixef(fit)
  } else if (isS4(fit)) {
    stats4::coef(fit)
  } else {
    stats::coef(fit)
  }
  if (!is.numeric(value) || is.matrix(value) || is.null(names(value))) {
    stop("returned a ", class(fit)[1], ", whose coefficients are not one named vector. Return the estimates")
  }
  value
}

# The table that summary() prints, or NULL. Packages keep it under various names.
coefficient_table <- function(fit) {
  if (inherits(fit, "coeftest")) return(unclass(fit))
  # lme4 would spend longer on its summary than on the fit, and the table adds nothing to vcov.
  if (identical(class(fit)[1], "lmerMod")) return(NULL)
  overview <- if (inherits(fit, "aov")) stats::summary.lm(fit) else summary(fit)
  if (!is.list(overview)) return(NULL)
  for (name in c("tTable", "p.table", "table", "coefficients")) {
    table <- .subset2(overview, name)
    if (length(dim(table)) == 2) return(as.matrix(table))
  }
}

standard_errors <- function(fit, terms) {
  covariance <- if (isS4(fit) && !inherits(fit, "merMod")) stats4::vcov(fit) else stats::vcov(fit)
  if (inherits(fit, "glmmTMB")) covariance <- covariance$cond
  covariance <- as.matrix(covariance)
  variances <- diag(covariance)
  if (!is.null(rownames(covariance))) return(sqrt(variances[match(terms, rownames(covariance))]))
  if (length(variances) != length(terms)) stop("returned a ", class(fit)[1], " whose vcov has no names")
  sqrt(variances)
}

# Infinity stands for the normal law.
residual_df <- function(fit, headings) {
  if (inherits(fit, "gls")) return(fit$dims$N - fit$dims$p)
  if (!"Pr(>|t|)" %in% headings) return(Inf)
  df <- stats::df.residual(fit)
  if (length(df) == 1 && isTRUE(df > 0)) df else NA
}

# `warnings` are those of the call that made the fit.
has_converged <- function(fit, warnings) {
  if (inherits(fit, "merMod")) {
    # A singular fit has a message, and no negative code. It is a proper optimum.
    checks <- fit@optinfo$conv
    has_failed <- any(unlist(checks$lme4$code) < 0, grepl("failed to converge", unlist(checks$lme4$messages)))
    return(all(checks$opt == 0) && !has_failed)
  }
  if (inherits(fit, c("coxph", "survreg"))) { # these keep no record
    # The warning of an infinite coefficient is also given, wrongly, for some that are close to 0.
    is_infinite <- any(grepl("may be infinite", warnings)) && diff(range(fit$linear.predictors)) > 10
    return(!is_infinite && !any(grepl("Ran out of iterations", warnings)))
  }
  if (inherits(fit, "mle")) return(fit@details$convergence == 0)
  if (!is.list(fit)) return(TRUE)
  fit <- unclass(fit)
  flags <- c(fit[["converged"]], fit[["convInfo"]][["isConv"]])
  # As optim counts, 0 is success.
  code <- switch(class(fit[["convergence"]])[1], integer = , numeric = fit[["convergence"]], 0)
  all(as.logical(flags), code == 0, na.rm = TRUE)
}

# Under separation no estimate exists, yet glm mostly stops without a word once the deviance has settled.
# One more scoring step then still moves some linear predictor by a percent or more, unlike at a true maximum.
is_separated <- function(fit) {
  is_plain_glm <- class(fit)[1] %in% c("glm", "negbin") && identical(fit$method, "glm.fit")
  if (!is_plain_glm || !grepl("binomial|poisson", fit$family$family, ignore.case = TRUE)) return(FALSE)
  if (!fit$converged || !fit$rank) return(FALSE)
  used <- fit$weights > 0
  roots <- sqrt(fit$weights[used])
  step <- qr.fitted(fit$qr, roots * fit$residuals[used]) / roots
  if (all(abs(step) < 0.005 * (1 + abs(fit$linear.predictors[used])))) return(FALSE)
  warning("the data are separated, so some coefficient is infinite", call. = FALSE)
  TRUE
}
