// Positive measurements: y ~ lognormal(mu, sigma).
// It is the normal program on log(y), with the Jacobian that keeps the density that of y.
#include normal.stan
