// Negative binomial regression with a log link, for counts that vary more than a Poisson's.
//   y ~ neg_binomial_2(mu, shape),  log(mu) = offset + X beta + group effects
// The variance is mu + mu^2 / shape.
functions {
#include regression/functions.stan

  // The gamma functions are costly, so they are evaluated once for each distinct count.
  vector row_log_lik(vector eta, vector counts, array[] int which, real shape) {
    vector[rows(counts)] coefficient = -log(counts + shape) - lbeta(shape, counts + 1);
    vector[rows(eta)] log_odds = eta - log(shape);
    return coefficient[which] + counts[which] .* log_odds
           - (counts[which] + shape) .* log1p(exp(log_odds));
  }
}
data {
#include rows.stan
#include regression/data.stan
  int<lower=1> V;
  vector<lower=0>[V] counts;                // the distinct counts
  array[N] int<lower=1, upper=V> which;     // each row's count among them
  matrix[1, 8] shape_prior;
}
parameters {
  vector<lower=shape_prior[:, 5], upper=shape_prior[:, 6]>[1] shape;
#include regression/parameters.stan
}
transformed parameters {
#include regression/coefficients.stan
}
model {
  target += priors_lpdf(loading | theta_prior) + priors_lpdf(shape | shape_prior);
#include regression/group_priors.stan
  if (!prior_only) {
    vector[N] eta = linear_predictor(offsets, X, beta, Z, member, effect);
    target += dot_product(weight, row_log_lik(eta, counts, which, shape[1]));
  }
}
generated quantities {
#include regression/outputs.stan
  vector[predictive * N] y_mean;
  if (pointwise || predictive) {
    vector[N] eta = linear_predictor(offsets, X, beta, Z, member, effect);
    if (pointwise) log_lik = row_log_lik(eta, counts, which, shape[1]);
    if (predictive) y_mean = exp(eta);
    if (simulate) y_rep = to_vector(poisson_rng(fmin(
      y_mean .* to_vector(gamma_rng(rep_vector(shape[1], N), shape[1])) + 1e-300, 1e9)));
  }
}
