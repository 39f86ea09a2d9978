# Seconds to score every submodel. The arguments are a method, a family, a CSV and a formula.
# The loop of rstanarm and bridgesampling is timed on a few models of middling size, and scaled.
given <- commandArgs(TRUE)
family <- get(given[2])()
data <- read.csv(given[3])
formula <- as.formula(given[4])
terms <- attr(terms(formula), "term.labels")
score <- function() {
  chosen <- reformulate(sample(terms, length(terms) %/% 2), formula[[2]])
  fit <- do.call("stan_glm", list(chosen, family, data, QR = TRUE, refresh = 0,
                                  diagnostic_file = tempfile(fileext = ".csv")))
  bridgesampling::bridge_sampler(fit, silent = TRUE)
}
set.seed(1)
if (given[1] == "BAS") {
  library(BAS)
  seconds <- system.time(
    if (given[2] == "gaussian") bas.lm(formula, data, prior = "g-prior", modelprior = uniform())
    else bas.glm(formula, family, data, betaprior = g.prior(nrow(data)), modelprior = uniform(),
                 method = "BAS", force.heredity = TRUE)
  )[["elapsed"]]
} else {
  library(rstanarm)
  invisible(score())
  # Two such loops can run side by side on two cores.
  seconds <- system.time(for (model in 1:4) score())[["elapsed"]] / 4 * 2^length(terms) / 2
}
cat('\n@@{"seconds":', seconds, "}\n")
