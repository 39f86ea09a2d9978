// Proportional-odds regression, for ordered categories 1..K.
//   logit P(y <= k) = cutpoints[k] - eta,  eta = offset + X beta + group effects
// A positive coefficient moves the answers towards the higher categories.
functions {
#include regression/functions.stan

  // ordered_logistic_lpmf(y | eta, cutpoints), for every row at once: the log of
  // inv_logit(above - eta) - inv_logit(below - eta), factorised so that nothing cancels.
  vector row_log_lik(array[] int y, vector eta, vector cutpoints) {
    vector[rows(cutpoints) + 1] below = append_row(-1e10, cutpoints);
    vector[rows(cutpoints) + 1] above = append_row(cutpoints, 1e10);
    return log1m_exp(below - above)[y]
           - log((1 + exp(eta - above[y])) .* (1 + exp(below[y] - eta)));
  }
}
data {
#include regression/data.stan
  vector[N] offsets;
  int<lower=2> K;
  array[N] int<lower=1, upper=K> y;
  // The default prior is logistic at the mean of X, which makes the category probabilities there
  // Dirichlet(1, ..., 1). Under a stated prior, `anchor` is zero.
  matrix[K - 1, 8] cutpoints_prior;
  vector[B] anchor;
}
parameters {
  vector<lower=lower_bounds(theta_prior), upper=upper_bounds(theta_prior)>[B] theta;  // see beta
  ordered[K - 1] centred_cutpoints;
  vector<lower=lower_bounds(group_sd_prior), upper=upper_bounds(group_sd_prior)>[Q] group_sd;
  vector<lower=0, upper=1>[R] partial_cor;
  vector[U] z;  // the group effects, standardised
}
transformed parameters {
  vector[B] beta = basis * theta;  // the coefficients
  if (M > 0) beta = basis * monotonic(theta, steps);
  vector[K - 1] cutpoints = centred_cutpoints + dot_product(anchor, beta);
  matrix[Q, Q] L = recentre * covariance_factor(group_sd, partial_cor, pair);
  vector[U] effect = group_effects(z, L, levels, width);
}
model {
  target += priors_lpdf(theta | theta_prior);
  // Independent draws fall in order with probability 1 / (K - 1)!.
  target += priors_lpdf(centred_cutpoints | cutpoints_prior) + lgamma(K);
  if (G > 0) target += priors_lpdf(group_sd | group_sd_prior) + std_normal_lpdf(z);
  if (R > 0) target += priors_lpdf(partial_cor | partial_cor_prior);
  if (!prior_only) {
    vector[N] eta = offsets + X * beta;
    if (G > 0) eta += group_terms(Z, member, effect);
    target += dot_product(weight, row_log_lik(y, eta, cutpoints));
  }
}
generated quantities {
  vector[Q] sd = standard_deviations(L);
  vector[R] cor = correlations(L, pair);
  vector[pointwise * N] log_lik;
  matrix[predictive * N, K] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise || predictive) {
    vector[N] eta = offsets + X * beta;
    if (G > 0) eta += group_terms(Z, member, effect);
    if (pointwise) log_lik = row_log_lik(y, eta, cutpoints);
    if (predictive) for (k in 1:K) y_mean[:, k] = exp(row_log_lik(rep_array(k, N), eta, cutpoints));
    if (simulate) for (n in 1:N) y_rep[n] = categorical_rng(y_mean[n]' / sum(y_mean[n]));
  }
}
