// The rate of events.
//   y ~ poisson(rate * exp(offset))
functions {
#include priors.stan

  vector row_log_lik(vector log_mean, vector y) {
    return y .* log_mean - exp(log_mean) - lgamma(y + 1);
  }
}
data {
#include sample/data.stan
  vector<lower=0>[N] y;
  vector[N] offsets;  // log exposure
  matrix[G, 8] rate_prior;
}
parameters {
  vector<lower=rate_prior[:, 5], upper=rate_prior[:, 6]>[G] rate;
}
model {
  target += priors_lpdf(rate | rate_prior);
  if (!prior_only) target += dot_product(weight, row_log_lik(log(rate[group]) + offsets, y));
}
generated quantities {
#include sample/outputs.stan
  if (pointwise) log_lik = row_log_lik(log(rate[group]) + offsets, y);
  if (predictive) y_mean = rate[group] .* exp(offsets);
  if (simulate) y_rep = to_vector(poisson_rng(fmin(y_mean, 1e9)));
}
