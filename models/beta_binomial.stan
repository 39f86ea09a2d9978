// A proportion.
//   y ~ binomial(trials, p)
functions {
#include priors.stan

  vector row_log_lik(vector p, vector successes, vector trials) {
    return lchoose(trials, successes) + successes .* log(p) + (trials - successes) .* log1m(p);
  }
}
data {
#include sample/data.stan
  vector<lower=0>[N] y;
  array[N] int<lower=0> trials;
  matrix[G, 8] p_prior;
}
transformed data {
  vector[N] total = to_vector(trials);
}
parameters {
  vector<lower=p_prior[:, 5], upper=p_prior[:, 6]>[G] p;
}
model {
  target += priors_lpdf(p | p_prior);
  if (!prior_only) target += dot_product(weight, row_log_lik(p[group], y, total));
}
generated quantities {
#include sample/outputs.stan
  if (pointwise) log_lik = row_log_lik(p[group], y, total);
  if (predictive) y_mean = p[group];
  if (simulate) y_rep = to_vector(binomial_rng(trials, y_mean));
}
