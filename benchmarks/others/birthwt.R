# A whole job, start-up included: fit, LOO and evidence. The arguments are a CSV and a formula.
library(rstanarm)
given <- commandArgs(TRUE)
fit <- do.call("stan_glm", list(
  as.formula(given[2]), binomial(), read.csv(given[1]), QR = TRUE, refresh = 0, seed = 1,
  prior = normal(0, 2, autoscale = TRUE), diagnostic_file = tempfile(fileext = ".csv")
))
print(fit)
print(loo(fit))
print(bridgesampling::bridge_sampler(fit, silent = TRUE))
