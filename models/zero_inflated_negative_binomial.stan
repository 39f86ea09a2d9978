// Zero-inflated negative binomial regression, for overdispersed counts with extra zeros.
//   y = 0 with probability inv_logit(eta[2]), and otherwise y ~ neg_binomial_2(exp(eta[1]), shape)
// Each of the two linear predictors has its own formula.
functions {
#include regression/functions.stan

  // log_mix(inv_logit(eta[2]), log(y == 0), neg_binomial_2_log_lpmf(y | eta[1], shape)), for every
  // row at once.
  vector row_log_lik(vector y, matrix eta, real shape, vector coefficient) {
    vector[rows(y)] log_odds = eta[:, 1] - log(shape);
    vector[rows(y)] counted = coefficient + y .* log_odds - (y + shape) .* log1p(exp(log_odds));
    return with_extra_zeros(y, counted, eta[:, 2]);
  }
}
data {
#include regression/data.stan
  matrix[N, D] offsets;
  array[N] int<lower=0> y;
  // y is counts[which]. Gamma functions are costly, so each distinct count is evaluated once.
  int<lower=1> V;
  vector<lower=0>[V] counts;
  array[N] int<lower=1, upper=V> which;
  matrix[1, 8] shape_prior;
}
parameters {
  vector<lower=lower_bounds(theta_prior), upper=upper_bounds(theta_prior)>[B] theta;  // see beta
  vector<lower=lower_bounds(shape_prior), upper=upper_bounds(shape_prior)>[1] shape;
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
  target += priors_lpdf(theta | theta_prior) + priors_lpdf(shape | shape_prior);
  if (G > 0) target += priors_lpdf(group_sd | group_sd_prior) + std_normal_lpdf(z);
  if (R > 0) target += priors_lpdf(partial_cor | partial_cor_prior);
  if (!prior_only) {
    matrix[N, D] eta = offsets + fixed_terms_by_predictor(X, beta, span);
    if (G > 0) eta += group_terms_by_predictor(Z, member, effect, owner, D);
    vector[N] coefficient = negative_binomial_coefficient(counts, shape[1])[which];
    target += dot_product(weight, row_log_lik(to_vector(y), eta, shape[1], coefficient));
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
    vector[N] coefficient = negative_binomial_coefficient(counts, shape[1])[which];
    if (pointwise) log_lik = row_log_lik(to_vector(y), eta, shape[1], coefficient);
    if (predictive) y_mean = exp(eta[:, 1]) .* inv_logit(-eta[:, 2]);
    if (simulate) {
      vector[N] frailty = to_vector(gamma_rng(rep_vector(shape[1], N), shape[1]));
      y_rep = to_vector(bernoulli_logit_rng(-eta[:, 2]))
              .* to_vector(poisson_rng(fmin(exp(eta[:, 1]) .* frailty + 1e-300, 1e9)));
    }
  }
}
