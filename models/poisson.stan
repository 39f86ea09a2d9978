// Poisson regression with a log link.
//   y ~ poisson(exp(eta)),  eta = offset + X beta + group effects
functions {
#include regression/functions.stan

  vector row_log_lik(vector eta, vector count, vector log_factorial) {
    return count .* eta - exp(eta) - log_factorial;
  }
}
data {
#include rows.stan
#include regression/data.stan
  array[N] int<lower=0> y;
}
transformed data {
  vector[N] count = to_vector(y);
  vector[N] log_factorial = lgamma(count + 1);
}
parameters {
#include regression/parameters.stan
}
transformed parameters {
#include regression/coefficients.stan
}
model {
  target += priors_lpdf(loading | theta_prior);
#include regression/group_priors.stan
  if (!prior_only) {
    vector[N] eta = linear_predictor(offsets, X, beta, Z, member, effect);
    target += dot_product(weight, row_log_lik(eta, count, log_factorial));
  }
}
generated quantities {
#include regression/outputs.stan
  vector[predictive * N] y_mean;
  if (pointwise || predictive) {
    vector[N] eta = linear_predictor(offsets, X, beta, Z, member, effect);
    if (pointwise) log_lik = row_log_lik(eta, count, log_factorial);
    if (predictive) y_mean = exp(eta);
    if (simulate) y_rep = to_vector(poisson_rng(fmin(y_mean, 1e9)));
  }
}
