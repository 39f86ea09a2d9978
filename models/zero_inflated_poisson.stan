// Zero-inflated Poisson regression, for counts with more zeros than a Poisson model allows.
//   y = 0 with probability inv_logit(eta[2]), and otherwise y ~ poisson(exp(eta[1]))
// Each of the two linear predictors has its own formula.
functions {
#include regression/functions.stan

  // log_mix(inv_logit(eta[2]), log(y == 0), poisson_log_lpmf(y | eta[1])), for every row at once.
  vector row_log_lik(vector y, matrix eta) {
    return with_extra_zeros(y, y .* eta[:, 1] - exp(eta[:, 1]) - lgamma(y + 1), eta[:, 2]);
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
    target += dot_product(weight, row_log_lik(to_vector(y), eta));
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
    if (pointwise) log_lik = row_log_lik(to_vector(y), eta);
    if (predictive) y_mean = exp(eta[:, 1]) .* inv_logit(-eta[:, 2]);
    if (simulate) {
      y_rep = to_vector(bernoulli_logit_rng(-eta[:, 2]))
              .* to_vector(poisson_rng(fmin(exp(eta[:, 1]), 1e9)));
    }
  }
}
