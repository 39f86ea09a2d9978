// Linear regression with normal errors.
//   y ~ normal(eta, sigma),  eta = offset + X beta + group effects
functions {
#include regression/functions.stan

  // normal_lpdf(y | eta, sigma), for every row at once.
  vector row_log_lik(vector y, vector eta, real sigma) {
    return -0.5 / square(sigma) * square(y - eta) - log(sqrt(2 * pi()) * sigma);
  }
}
data {
#include regression/data.stan
  vector[N] offsets;
  vector[N] y;
  matrix[1, 8] sigma_prior;
  int<lower=0, upper=1> conjugate;   // some priors on theta are in units of sigma
  vector<lower=0, upper=1>[B] tied;  // which ones
}
parameters {
  vector<lower=lower_bounds(theta_prior), upper=upper_bounds(theta_prior)>[B] theta;  // see beta
  vector<lower=lower_bounds(sigma_prior), upper=upper_bounds(sigma_prior)>[1] sigma;
  vector<lower=lower_bounds(group_sd_prior), upper=upper_bounds(group_sd_prior)>[Q] group_sd;
  vector<lower=0, upper=1>[R] partial_cor;
  vector[U] z;  // the group effects, standardised
}
transformed parameters {
  vector[B] beta = basis * theta;  // the coefficients
  if (M > 0) beta = basis * monotonic(theta, steps);
  matrix[Q, Q] L = recentre * covariance_factor(group_sd, partial_cor, pair);
  vector[U] effect = group_effects(z, L, levels, width);
}
model {
  if (conjugate) target += priors_in_units_lpdf(theta | theta_prior, tied, sigma[1]);
  else target += priors_lpdf(theta | theta_prior);
  target += priors_lpdf(sigma | sigma_prior);
  if (G > 0) target += priors_lpdf(group_sd | group_sd_prior) + std_normal_lpdf(z);
  if (R > 0) target += priors_lpdf(partial_cor | partial_cor_prior);
  if (!prior_only) {
    vector[N] eta = offsets + X * beta;
    if (G > 0) eta += group_terms(Z, member, effect);
    target += dot_product(weight, row_log_lik(y, eta, sigma[1]));
  }
}
generated quantities {
  vector[Q] sd = standard_deviations(L);
  vector[R] cor = correlations(L, pair);
  vector[pointwise * N] log_lik;
  vector[predictive * N] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise || predictive) {
    vector[N] eta = offsets + X * beta;
    if (G > 0) eta += group_terms(Z, member, effect);
    if (pointwise) log_lik = row_log_lik(y, eta, sigma[1]);
    if (predictive) y_mean = eta;
    if (simulate) y_rep = to_vector(normal_rng(eta, sigma[1]));
  }
}
