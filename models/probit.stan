// Probit regression: y ~ binomial(trials, Phi(eta)).
// It is the logistic program with the other link, which probit.toml selects.
#include logistic.stan
