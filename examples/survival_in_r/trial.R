# A trial with Weibull survival times, and three models that estimate its log hazard ratio.
library(survival)

generate <- function(n, shape, log_hazard_ratio, lambda = 0.1, follow_up = 5) {
  trt <- rbinom(n, 1, 0.5)
  time <- (rexp(n) / (lambda * exp(log_hazard_ratio * trt)))^(1 / shape)
  data.frame(trt = trt, outcome = Surv(pmin(time, follow_up), time <= follow_up))
}

# A fitted model is a result as it stands. Its term `trt` has the estimand's name.
cox <- function(data) coxph(outcome ~ trt, data)

# survreg models the log of time, so its slope is converted, with the delta method for the standard error.
parametric <- function(data, dist) {
  fit <- survreg(outcome ~ trt, data, dist = dist)
  value <- -coef(fit)[["trt"]] / fit$scale
  gradient <- c("(Intercept)" = 0, trt = -1 / fit$scale, "Log(scale)" = -value)[rownames(vcov(fit))]
  list(value = value, stderr = sqrt(drop(gradient %*% vcov(fit) %*% gradient)))
}
