// Regression with Student-t errors, which outliers cannot drag about.
//   y ~ student_t(df, eta, sigma),  eta = offset + X beta + group effects
// To make it your own: change row_log_lik, the parameters and y_rep, then run `bayeszoo check`.
functions {
#include regression/functions.stan

  // The likelihood is written once, for sampling, LOO and the marginal likelihood.
  // Keep every constant: use _lpdf and _lpmf functions.
  vector row_log_lik(vector y, vector eta, real df, real sigma) {
    vector[rows(y)] result;
    for (n in 1:rows(y)) result[n] = student_t_lpdf(y[n] | df, eta[n], sigma);
    return result;
  }
}
data {
#include regression/data.stan
  vector[N] offsets;
  vector[N] y;
  // One of these for each entry under [priors] in the declaration.
  matrix[1, 8] sigma_prior;
  matrix[1, 8] df_prior;
}
parameters {
  vector<lower=lower_bounds(theta_prior), upper=upper_bounds(theta_prior)>[B] theta;  // see beta
  vector<lower=lower_bounds(sigma_prior), upper=upper_bounds(sigma_prior)>[1] sigma;
  vector<lower=lower_bounds(df_prior), upper=upper_bounds(df_prior)>[1] df;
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
  target += priors_lpdf(sigma | sigma_prior) + priors_lpdf(df | df_prior);
  if (G > 0) target += priors_lpdf(group_sd | group_sd_prior) + std_normal_lpdf(z);
  if (R > 0) target += priors_lpdf(partial_cor | partial_cor_prior);
  if (!prior_only) {
    vector[N] eta = offsets + X * beta;
    if (G > 0) eta += group_terms(Z, member, effect);
    target += dot_product(weight, row_log_lik(y, eta, df[1], sigma[1]));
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
    if (pointwise) log_lik = row_log_lik(y, eta, df[1], sigma[1]);
    if (predictive) y_mean = eta;
    if (simulate) y_rep = to_vector(student_t_rng(df[1], eta, sigma[1]));
  }
}
