// Zero-inflated Poisson regression, for counts with more zeros than a Poisson model allows.
//   y = 0 with probability inv_logit(eta[2]), and otherwise y ~ poisson(exp(eta[1]))
// Each of the two linear predictors has its own formula.
functions {
#include regression/functions.stan

  // log_mix(inv_logit(logit_zero), log(y == 0), poisson_log_lpmf(y | log_mean)), for every row at
  // once.
  vector row_log_lik(array[] int y, vector log_mean, vector logit_zero) {
    vector[size(y)] poisson = to_vector(y) .* log_mean - exp(log_mean) - lgamma(to_vector(y) + 1);
    vector[size(y)] structural = logit_zero - 1e300 * (1 - is_equal(y, 0));
    return log_sum_exp(structural, poisson) - log1p_exp(logit_zero);
  }
}
data {
#include regression/data.stan
  matrix[N, D] offsets;
  array[N] int<lower=0> y;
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
    target += dot_product(weight, row_log_lik(y, eta[:, 1], eta[:, 2]));
  }
}
generated quantities {
  vector[Q] sd = standard_deviations(L);
  vector[R] cor = correlations(L, pair);
  vector[pointwise * N] log_lik;
  vector[predictive * N] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise || predictive) {
    matrix[N, D] eta = offsets + fixed_terms_by_predictor(X, beta, span);
    if (G > 0) eta += group_terms_by_predictor(Z, member, effect, owner, D);
    if (pointwise) log_lik = row_log_lik(y, eta[:, 1], eta[:, 2]);
    if (predictive) y_mean = exp(eta[:, 1]) .* inv_logit(-eta[:, 2]);
    if (simulate) {
      y_rep = to_vector(bernoulli_logit_rng(-eta[:, 2]))
              .* to_vector(poisson_rng(fmin(exp(eta[:, 1]), 1e9)));
    }
  }
}
