least_squares <- function(X, y, shrink = 1) {
  fit <- lm(y ~ X)
  list(coef = shrink * unname(coef(fit)[-1]), intercept = unname(coef(fit)[1]))
}
