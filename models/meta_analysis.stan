// Meta-analysis of estimates whose standard errors are known.
//   y ~ normal(true effect, se),  true effect ~ normal(eta, tau)
//   eta = offset + X beta + group effects
// Each study's true effect integrates out. With a common effect, tau is zero.
functions {
#include regression/functions.stan

  // normal_lpdf(y | eta, sqrt(variance)), for every row at once.
  vector row_log_lik(vector y, vector eta, vector variance) {
    return -0.5 * (square(y - eta) ./ variance + log(variance) + log(2 * pi()));
  }
}
data {
#include regression/data.stan
  vector[N] offsets;
  vector[N] y;
  vector<lower=0>[N] se;  // zero predicts a study's true effect
  int<lower=0, upper=1> heterogeneous;
  matrix[heterogeneous, 8] tau_prior;
}
parameters {
  vector<lower=lower_bounds(theta_prior), upper=upper_bounds(theta_prior)>[B] theta;  // see beta
  vector<lower=lower_bounds(tau_prior), upper=upper_bounds(tau_prior)>[heterogeneous] tau;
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
  target += priors_lpdf(theta | theta_prior);
  if (heterogeneous) target += priors_lpdf(tau | tau_prior);
  if (G > 0) target += priors_lpdf(group_sd | group_sd_prior) + std_normal_lpdf(z);
  if (R > 0) target += priors_lpdf(partial_cor | partial_cor_prior);
  if (!prior_only) {
    vector[N] eta = offsets + X * beta;
    if (G > 0) eta += group_terms(Z, member, effect);
    target += dot_product(weight, row_log_lik(y, eta, square(se) + dot_self(tau)));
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
    vector[N] variance = square(se) + dot_self(tau);
    if (pointwise) log_lik = row_log_lik(y, eta, variance);
    if (predictive) y_mean = eta;
    if (simulate) y_rep = eta + sqrt(variance) .* to_vector(normal_rng(rep_vector(0, N), 1));
  }
}
