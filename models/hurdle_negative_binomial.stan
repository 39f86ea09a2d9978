// Hurdle negative binomial regression, for overdispersed counts with zeros of another origin.
//   y = 0 with probability inv_logit(eta[2]), else y ~ neg_binomial_2(exp(eta[1]), shape) T[1, ]
// Each of the two linear predictors has its own formula.
functions {
#include regression/functions.stan

  // bernoulli_logit_lpmf(y == 0 | eta[2]), plus for a positive count neg_binomial_2_log_lpmf(y |
  // eta[1], shape) less neg_binomial_2_lccdf(0 | exp(eta[1]), shape), for every row at once.
  vector row_log_lik(vector y, matrix eta, real shape, vector coefficient) {
    vector[rows(y)] positive = fmin(y, 1);
    vector[rows(y)] log_odds = positive .* eta[:, 1] - log(shape);
    vector[rows(y)] log_total = log1p(exp(log_odds));
    vector[rows(y)] truncated = coefficient + y .* log_odds - (y + shape) .* log_total
                                - log(-expm1(-shape * log_total));
    return log(inv_logit((1 - 2 * positive) .* eta[:, 2])) + positive .* truncated;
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
    vector[N] rate = exp(eta[:, 1]);
    // The chance that an untruncated count is positive.
    vector[N] some = -expm1(-shape[1] * log1p(rate / shape[1]));
    if (predictive) y_mean = inv_logit(-eta[:, 2]) .* rate ./ some;
    if (simulate) {
      // Past the hurdle, a first event comes within the unit of time. It updates the gamma
      // distribution of the rate, which then gives the events after it.
      vector[N] chance = to_vector(uniform_rng(rep_vector(0, N), 1)) .* some;
      vector[N] first = shape[1] * expm1(-log1m(chance) / shape[1]) ./ rate;
      vector[N] frailty = to_vector(gamma_rng(shape[1] + 1, shape[1] + rate .* first));
      vector[N] later = frailty .* rate .* fmax(1 - first, 0);
      y_rep = to_vector(bernoulli_logit_rng(-eta[:, 2]))
              .* (1 + to_vector(poisson_rng(fmin(later + 1e-300, 1e9))));
    }
  }
}
