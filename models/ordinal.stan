// Proportional-odds regression for ordered categories 1..K.
//   logit P(y <= k) = cutpoints[k] - eta,  eta = offset + X beta + group effects
// A positive coefficient moves the answers towards the higher categories.
functions {
#include regression/functions.stan

  // log(inv_logit(above - eta) - inv_logit(below - eta)), factorised so that nothing cancels.
  vector row_log_lik(vector eta, array[] int y, vector cutpoints) {
    vector[rows(cutpoints) + 1] below = append_row(-1e10, cutpoints);
    vector[rows(cutpoints) + 1] above = append_row(cutpoints, 1e10);
    return log1m_exp(below - above)[y]
           - log((1 + exp(eta - above[y])) .* (1 + exp(below[y] - eta)));
  }
}
data {
#include rows.stan
#include regression/data.stan
  int<lower=2> K;
  array[N] int<lower=1, upper=K> y;
  // The default prior is logistic(0, 1) at the mean of X, which makes the category probabilities
  // there Dirichlet(1, ..., 1). Under a stated prior, `anchor` is zero.
  matrix[K - 1, 8] cutpoints_prior;
  vector[P] anchor;
}
parameters {
  ordered[K - 1] anchored;
#include regression/parameters.stan
}
transformed parameters {
#include regression/coefficients.stan
  vector[K - 1] cutpoints = anchored + dot_product(anchor, beta);
}
model {
  target += priors_lpdf(loading | theta_prior);
  // Independent draws fall in order with probability 1 / (K - 1)!.
  target += priors_lpdf(anchored | cutpoints_prior) + lgamma(K);
#include regression/group_priors.stan
  if (!prior_only) {
    vector[N] eta = linear_predictor(offsets, X, beta, Z, member, effect);
    target += dot_product(weight, row_log_lik(eta, y, cutpoints));
  }
}
generated quantities {
#include regression/outputs.stan
  matrix[predictive * N, K] y_mean;
  if (pointwise || predictive) {
    vector[N] eta = linear_predictor(offsets, X, beta, Z, member, effect);
    if (pointwise) log_lik = row_log_lik(eta, y, cutpoints);
    if (predictive) for (k in 1:K) y_mean[:, k] = exp(row_log_lik(eta, rep_array(k, N), cutpoints));
    if (simulate) for (n in 1:N) y_rep[n] = categorical_rng(y_mean[n]' / sum(y_mean[n]));
  }
}
