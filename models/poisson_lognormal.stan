// A rate of events for each group. By default its log has a normal prior.
//   y ~ poisson(rate * exp(offset))
functions {
#include priors.stan

  // poisson_log_lpmf(y[n] | log_mean[n]) for each row n
  vector row_log_lik(vector y, vector log_mean) {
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
  vector<lower=lower_bounds(rate_prior), upper=upper_bounds(rate_prior)>[G] rate;
}
model {
  target += priors_lpdf(rate | rate_prior);
  if (!prior_only) target += dot_product(weight, row_log_lik(y, log(rate[group]) + offsets));
}
generated quantities {
  vector[pointwise * N] log_lik;
  vector[predictive * N] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise) log_lik = row_log_lik(y, log(rate[group]) + offsets);
  if (predictive) y_mean = rate[group] .* exp(offsets);
  if (simulate) y_rep = to_vector(poisson_rng(fmin(y_mean, 1e9)));
}
