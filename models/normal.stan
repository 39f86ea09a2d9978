// Measurements, with a mean and a standard deviation for each group.
//   y ~ normal(mu, sigma)
functions {
#include priors.stan
#include sample/functions.stan

  // normal_lpdf(y[n] | mu[n], sigma[n]) for each row n
  vector row_log_lik(vector y, vector mu, vector sigma) {
    return -0.5 * square((y - mu) ./ sigma) - log(sqrt(2 * pi()) * sigma);
  }
}
data {
#include sample/data.stan
  vector[N] y;
  matrix[G, 8] mu_prior;
  vector<lower=0, upper=1>[G] mu_tied;  // 1 where the prior of mu is in units of sigma
  int<lower=0, upper=1> sigma_known;
  vector<lower=0>[sigma_known * G] sigma_constant;
  matrix[(1 - sigma_known) * G, 8] sigma_prior;
}
parameters {
  vector<lower=lower_bounds(mu_prior), upper=upper_bounds(mu_prior)>[G] mu;
  vector<lower=lower_bounds(sigma_prior), upper=upper_bounds(sigma_prior)>[(1 - sigma_known) * G]
    sigma;
}
transformed parameters {
  vector[G] spread = append_row(sigma, sigma_constant);  // sigma, whether estimated or known
}
model {
  target += scaled_priors_lpdf(mu | mu_prior, mu_tied, spread);
  target += priors_lpdf(sigma | sigma_prior);
  if (!prior_only) target += dot_product(weight, row_log_lik(y, mu[group], spread[group]));
}
generated quantities {
  vector[pointwise * N] log_lik;
  vector[predictive * N] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise) log_lik = row_log_lik(y, mu[group], spread[group]);
  if (predictive) y_mean = mu[group];
  if (simulate) y_rep = to_vector(normal_rng(mu[group], spread[group]));
}
