// Positive, skewed measurements, with a shape and a rate for each group.
//   y ~ gamma(shape, rate)
functions {
#include priors.stan

  // gamma_lpdf(y[n] | shape[group[n]], rate[group[n]]) for each row n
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
  vector<lower=lower_bounds(shape_prior), upper=upper_bounds(shape_prior)>[G] shape;
  vector<lower=lower_bounds(rate_prior), upper=upper_bounds(rate_prior)>[G] rate;
}
model {
  target += priors_lpdf(shape | shape_prior);
  target += priors_lpdf(rate | rate_prior);
  if (!prior_only) target += dot_product(weight, row_log_lik(y, shape, rate, group));
}
generated quantities {
  vector[pointwise * N] log_lik;
  vector[predictive * N] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise) log_lik = row_log_lik(y, shape, rate, group);
  if (predictive) y_mean = shape[group] ./ rate[group];
  if (simulate) y_rep = to_vector(gamma_rng(shape[group], rate[group]));
}
