// The rate of events, with a normal prior on its log.
// It is the poisson_gamma program with the default prior that poisson_lognormal.toml selects.
#include poisson_gamma.stan
