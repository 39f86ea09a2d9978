// Log-linear models for a table of any dimension, with a row for each cell that can occur.
//   y ~ poisson(exp(X beta)),  with main effects and interactions in sum-to-zero coding
functions {
#include priors.stan

  // poisson_log_lpmf(y | eta), for every cell at once.
  vector row_log_lik(vector y, vector eta) {
    return y .* eta - exp(eta) - lgamma(y + 1);
  }
}
data {
#include regression/data.stan
  vector[N] offsets;
  array[N] int<lower=0> y;
}
parameters {
  vector<lower=lower_bounds(theta_prior), upper=upper_bounds(theta_prior)>[B] theta;  // see beta
}
transformed parameters {
  vector[B] beta = basis * theta;  // the coefficients
}
model {
  target += priors_lpdf(theta | theta_prior);
  if (!prior_only) target += dot_product(weight, row_log_lik(to_vector(y), offsets + X * beta));
}
generated quantities {
  vector[pointwise * N] log_lik;
  vector[predictive * N] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise) log_lik = row_log_lik(to_vector(y), offsets + X * beta);
  if (predictive) y_mean = exp(offsets + X * beta);
  if (simulate) y_rep = to_vector(poisson_rng(fmin(y_mean, 1e9)));
}
