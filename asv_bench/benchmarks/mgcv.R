# The R side of the calibration-curve comparisons: Rscript mgcv.R FUNCTION DIRECTORY
# FUNCTION reads its tables from DIRECTORY, and its result goes to standard output, one number a line.
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
read_matrix <- function(name) unname(as.matrix(read.table(file.path(arguments[2], name))))

predict_coverage <- function(claimed, covered, new_claimed) {
  if (all(covered == covered[1]) || length(unique(claimed)) < 10) {
    return(rep(mean(covered), length(new_claimed)))
  }
  fit <- suppressWarnings(gam(covered ~ s(claimed), family = binomial))
  as.vector(predict(fit, data.frame(claimed = new_claimed), type = "response"))
}

# Seconds and value of `procedure()`, with R's start-up, the reading and mgcv's first call left out.
time_call <- function(procedure) {
  predict_coverage(1:50 / 50, rep(0:1, 25), 0.5)
  seconds <- system.time(value <- procedure())[["elapsed"]]
  c(seconds, value)
}

# Each column of the tables is one sample.
predict_samples <- function() {
  claimed <- read_matrix("claimed")
  covered <- read_matrix("covered")
  new_claimed <- read_matrix("new_claimed")
  unlist(lapply(seq_len(ncol(new_claimed)), function(i) predict_coverage(claimed[, i], covered[, i], new_claimed[, i])))
}

leave_one_out <- function() {
  claimed <- read_matrix("claimed")[, 1]
  covered <- read_matrix("covered")[, 1]
  time_call(function() mean(sapply(seq_along(claimed), function(i) predict_coverage(claimed[-i], covered[-i], claimed[i]))))
}

estimate_unknown_variant <- function() {
  z <- read_matrix("z")[, 1]
  af <- read_matrix("af")[, 1]
  ld <- read_matrix("ld")
  n_sims <- read_matrix("n_sims")[1]
  shrinkage <- 0.2^2 / (0.2^2 + 1 / (read_matrix("n_each")[1] * af * (1 - af)))
  compute_posteriors <- function(z) {
    log_abf <- (log1p(-shrinkage) + shrinkage * z^2) / 2
    abf <- exp(log_abf - max(log_abf))
    abf / sum(abf)
  }
  build_credible_set <- function(z, causal) {
    pp <- compute_posteriors(z)
    ranked <- order(pp, decreasing = TRUE)
    mass <- cumsum(pp[ranked])
    size <- which.max(mass > 0.95)
    c(claimed = mass[size], covered = causal %in% ranked[seq_len(size)])
  }
  set.seed(0)
  time_call(function() {
    root <- mroot(ld, method = "svd")
    observed <- build_credible_set(z, 1)[["claimed"]]
    coverage <- sapply(seq_along(z), function(causal) {
      repeats <- z[causal] * ld[, causal] + root %*% matrix(rnorm(ncol(root) * n_sims), ncol = n_sims)
      sets <- apply(repeats, 2, build_credible_set, causal)
      predict_coverage(sets["claimed", ], sets["covered", ], observed)
    })
    sum(compute_posteriors(z) * coverage)
  })
}

cat(sprintf("%.17g", match.fun(arguments[1])()), sep = "\n")
