# The generators and methods of benchmarks/in_r.py. Every contender calls these same functions.

groups <- function(n = 30) list(a = rnorm(n), b = rnorm(n, 0.5))
student <- function(data) t.test(data$b, data$a, var.equal = TRUE)
welch <- function(data) t.test(data$b, data$a)

trial <- function(n = 300) {
  trt <- rbinom(n, 1, 0.5)
  time <- (rexp(n) / (0.1 * exp(-0.5 * trt)))^(1 / 1.5)
  data.frame(trt = trt, time = pmin(time, 5), died = time <= 5)
}
cox <- function(data) survival::coxph(survival::Surv(time, died) ~ trt, data)
weibull <- function(data) survival::survreg(survival::Surv(time, died) ~ trt, data)
