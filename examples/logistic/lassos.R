# Logistic lassos from glmnet. Each returns its coefficients on the scale of the log odds.

lasso <- function(X, y, penalty.factor = rep(1, ncol(X))) {
  fit <- glmnet::cv.glmnet(X, y, family = "binomial", nfolds = 5, penalty.factor = penalty.factor)
  b <- as.vector(coef(fit, s = "lambda.min"))
  list(coef = b[-1], intercept = b[1])
}

# Each slope's penalty is divided by its maximum likelihood estimate, to the power gamma.
# glmnet penalises the slopes of standardised columns, so the estimates are standardised too.
adaptive_lasso <- function(X, y, gamma = 1) {
  initial <- coef(glm(y ~ X, family = binomial))[-1] * apply(X, 2, sd)
  lasso(X, y, penalty.factor = 1 / abs(initial)^gamma)
}
