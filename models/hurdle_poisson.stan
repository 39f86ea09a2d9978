// Hurdle Poisson regression, for counts whose zeros have causes of their own.
//   y = 0 with probability inv_logit(eta[2]), and otherwise y ~ poisson(exp(eta[1])) T[1, ]
// Each of the two linear predictors has its own formula.
functions {
#include regression/functions.stan

  // bernoulli_logit_lpmf(y == 0 | eta[2]), plus for a positive count poisson_log_lpmf(y | eta[1])
  // less poisson_lccdf(0 | exp(eta[1])), for every row at once.
  vector row_log_lik(vector y, matrix eta) {
    vector[rows(y)] positive = fmin(y, 1);
    vector[rows(y)] log_rate = positive .* eta[:, 1];
    vector[rows(y)] rate = exp(log_rate);
    vector[rows(y)] truncated = y .* log_rate - rate - lgamma(y + 1) - log(-expm1(-rate));
    return log(inv_logit((1 - 2 * positive) .* eta[:, 2])) + positive .* truncated;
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
    vector[N] rate = exp(eta[:, 1]);
    vector[N] some = -expm1(-rate);  // the chance that an untruncated count is positive
    if (predictive) y_mean = inv_logit(-eta[:, 2]) .* rate ./ some;
    if (simulate) {
      // Past the hurdle, a first event comes within the unit of time, and any others after it.
      vector[N] first = -log1m(to_vector(uniform_rng(rep_vector(0, N), 1)) .* some) ./ rate;
      y_rep = to_vector(bernoulli_logit_rng(-eta[:, 2]))
              .* (1 + to_vector(poisson_rng(fmin(rate .* fmax(1 - first, 0) + 1e-300, 1e9))));
    }
  }
}
