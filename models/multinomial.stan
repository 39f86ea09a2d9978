// Multinomial logit regression, for unordered categories 1..K with category 1 as the baseline.
//   log(P(y = k + 1) / P(y = 1)) = eta[k],  eta = offset + X beta + group effects
functions {
#include regression/functions.stan

  // categorical_logit_lpmf(y | [0, eta]'), for every row at once. Each category is measured against
  // the row's own, whose place the baseline takes, so exp overflows only where the likelihood is 0.
  vector row_log_lik(array[] int y, matrix eta) {
    vector[rows(eta)] own = rep_vector(0, rows(eta));
    for (k in 1:cols(eta)) own += eta[:, k] .* is_equal(y, k + 1);
    vector[rows(eta)] total = rep_vector(1, rows(eta));
    for (k in 1:cols(eta)) total += exp(eta[:, k] .* (1 - is_equal(y, k + 1)) - own);
    return -log(total);
  }
}
data {
#include regression/data.stan
  matrix[N, D] offsets;
  int<lower=2> K;
  array[N] int<lower=1, upper=K> y;
}
parameters {
  vector<lower=lower_bounds(theta_prior), upper=upper_bounds(theta_prior)>[B] theta;  // see beta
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
  if (G > 0) target += priors_lpdf(group_sd | group_sd_prior) + std_normal_lpdf(z);
  if (R > 0) target += priors_lpdf(partial_cor | partial_cor_prior);
  if (!prior_only) {
    matrix[N, D] eta = offsets + fixed_terms_by_predictor(X, beta, span);
    if (G > 0) eta += group_terms_by_predictor(Z, member, effect, owner, D);
    target += dot_product(weight, row_log_lik(y, eta));
  }
}
generated quantities {
  vector[Q] sd = standard_deviations(L);
  vector[R] cor = correlations(L, pair);
  vector[pointwise * N] log_lik;
  matrix[predictive * N, K] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise || predictive) {
    matrix[N, D] eta = offsets + fixed_terms_by_predictor(X, beta, span);
    if (G > 0) eta += group_terms_by_predictor(Z, member, effect, owner, D);
    if (pointwise) log_lik = row_log_lik(y, eta);
    if (predictive) for (k in 1:K) y_mean[:, k] = exp(row_log_lik(rep_array(k, N), eta));
    if (simulate) for (n in 1:N) y_rep[n] = categorical_rng(y_mean[n]' / sum(y_mean[n]));
  }
}
