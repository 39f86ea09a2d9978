// Positive measurements.
//   y ~ gamma(shape, rate)
functions {
#include priors.stan

  vector row_log_lik(vector y, vector shape, vector rate, array[] int group) {
    return (shape .* log(rate) - lgamma(shape))[group] + (shape[group] - 1) .* log(y)
           - rate[group] .* y;
  }
}
data {
#include sample/data.stan
  vector<lower=0>[N] y;
  matrix[G, 8] shape_prior;
  matrix[G, 8] rate_prior;
}
parameters {
  vector<lower=shape_prior[:, 5], upper=shape_prior[:, 6]>[G] shape;
  vector<lower=rate_prior[:, 5], upper=rate_prior[:, 6]>[G] rate;
}
model {
  target += priors_lpdf(shape | shape_prior) + priors_lpdf(rate | rate_prior);
  if (!prior_only) target += dot_product(weight, row_log_lik(y, shape, rate, group));
}
generated quantities {
#include sample/outputs.stan
  if (pointwise) log_lik = row_log_lik(y, shape, rate, group);
  if (predictive) y_mean = shape[group] ./ rate[group];
  if (simulate) y_rep = to_vector(gamma_rng(shape[group], rate[group]));
}
