# The studies of benchmarks/in_r.py without simstudy: Rscript in_r_peers.R loop|SimDesign STUDY REPLICATIONS
words <- commandArgs(TRUE)
replications <- as.integer(words[3])
source("in_r.R")

# Each keeps an estimate, its standard error and a p-value.
of_test <- function(test) c(test$estimate[[1]] - test$estimate[[2]], test$stderr, test$p.value)
of_model <- function(fit) {
  value <- coef(fit)[["trt"]]
  stderr <- sqrt(vcov(fit)["trt", "trt"])
  c(value, stderr, 2 * pnorm(-abs(value / stderr)))
}
if (words[2] == "tests") {
  generate <- groups
  analyse <- function(data) c(of_test(student(data)), of_test(welch(data)))
} else {
  generate <- trial
  analyse <- function(data) c(of_model(cox(data)), of_model(weibull(data)))
}

if (words[1] == "loop") {
  results <- matrix(NA_real_, replications, 6)
  for (replication in seq_len(replications)) results[replication, ] <- analyse(generate())
  found <- colMeans(results)
} else {
  found <- SimDesign::runSimulation(
    SimDesign::createDesign(unused = 1), replications,
    generate = function(condition, fixed_objects) generate(),
    analyse = function(condition, dat, fixed_objects) setNames(analyse(dat), letters[1:6]),
    summarise = function(condition, results, fixed_objects) colMeans(results),
    save = FALSE, verbose = FALSE, progress = FALSE
  )
}
