# Times R's fitters for benchmarks/r_peers.py, which sends one request per line:
#   peer, file of samples, number of samples, n, d, least seconds to run
# It answers "ready" and its CPU time once the data is loaded, then
# the seconds per fit and each sample's intercept and slopes.

lad <- list(
  br = function(x, y) quantreg::rq.fit.br(x, y)$coefficients,
  fn = function(x, y) quantreg::rq.fit.fnb(x, y)$coefficients,
  pfn = function(x, y) quantreg::rq.fit.pfn(x, y)$coefficients
)

# The penalty ln(n) |b_j| / |current b_j| enters as extra rows, and is recomputed until the estimate settles.
iterated <- function(solve) function(x, y) {
  b <- solve(x, y)
  for (pass in 1:100) {
    kept <- c(1, 1 + which(abs(b[-1]) > 1e-6))
    penalty <- diag(log(nrow(x)) / abs(b[kept]), length(kept))[-1, , drop = FALSE]
    previous <- b
    b[] <- 0
    b[kept] <- solve(rbind(x[, kept, drop = FALSE], penalty), c(y, numeric(nrow(penalty))))
    if (max(abs(b - previous)) < 1e-6) break
  }
  replace(b, abs(b) <= 1e-6, 0)
}

peers <- c(lad, setNames(lapply(lad, iterated), paste0("iterated_", names(lad))), list(
  lmrob = function(x, y) robustbase::lmrob.fit(x, y, robustbase::lmrob.control())$coefficients,
  cv.glmnet = function(x, y) as.numeric(coef(glmnet::cv.glmnet(x, y), s = "lambda.min"))
))

read_samples <- function(path, count, n, d, ones) {
  source <- file(path, "rb")
  on.exit(close(source))
  lapply(seq_len(count), function(i) {
    x <- matrix(readBin(source, "double", n * d), n, d)
    list(x = if (ones) cbind(1, x) else x, y = readBin(source, "double", n))
  })
}

cpu <- function() sum(proc.time()[1:2])
answer <- function(...) {
  cat("@", ..., "\n")
  flush(stdout())
}

serve <- function(name, path, count, n, d, least) {
  peer <- peers[[name]]
  x <- cbind(1, matrix(rnorm(400), 100))
  for (warm_up in 1:3) peer(x, 3 * rowSums(x) + rnorm(100))
  samples <- read_samples(path, count, n, d, ones = name != "cv.glmnet")
  set.seed(1)
  start <- cpu()
  answer("ready", start)
  done <- 0
  while (cpu() - start < least) {
    fits <- lapply(samples, function(sample) peer(sample$x, sample$y))
    done <- done + count
  }
  answer((cpu() - start) / done, sprintf("%.17g", unlist(fits)))
}

options(warn = -1)
requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
  words <- strsplit(line, "\t")[[1]]
  tryCatch(
    do.call(serve, c(as.list(words[1:2]), as.numeric(words[-(1:2)]))),
    error = function(error) answer("failed:", gsub("\\s+", " ", conditionMessage(error)))
  )
}
