// A proportion for each group.
//   y ~ binomial(trials, p)
functions {
#include priors.stan

  // binomial_lpmf(y[n] | trials[n], p[n]) for each row n
  vector row_log_lik(vector y, vector trials, vector p) {
    return lchoose(trials, y) + y .* log(p) + (trials - y) .* log1m(p);
  }
}
data {
#include sample/data.stan
  vector<lower=0>[N] y;  // successes
  array[N] int<lower=0> trials;
  matrix[G, 8] p_prior;
}
transformed data {
  vector[N] total = to_vector(trials);
}
parameters {
  vector<lower=lower_bounds(p_prior), upper=upper_bounds(p_prior)>[G] p;
}
model {
  target += priors_lpdf(p | p_prior);
  if (!prior_only) target += dot_product(weight, row_log_lik(y, total, p[group]));
}
generated quantities {
  vector[pointwise * N] log_lik;
  vector[predictive * N] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise) log_lik = row_log_lik(y, total, p[group]);
  if (predictive) y_mean = p[group];
  if (simulate) y_rep = to_vector(binomial_rng(trials, y_mean));
}
