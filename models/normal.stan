// Normal measurements (or lognormal ones: see lognormal.stan).
//   y ~ normal(mu, sigma)
functions {
#include priors.stan

  vector row_log_lik(vector z, vector mu, vector sigma, vector log_jacobian) {
    return log_jacobian - 0.5 * square((z - mu) ./ sigma) - log(sqrt(2 * pi()) * sigma);
  }
}
data {
#include sample/data.stan
  vector[N] y;
  int<lower=0, upper=1> logged;
  matrix[G, 8] mu_prior;
  vector<lower=0, upper=1>[G] mu_tied;  // 1 where the prior of mu is in units of sigma
  int<lower=0, upper=1> sigma_known;
  vector<lower=0>[sigma_known * G] sigma_constant;
  matrix[(1 - sigma_known) * G, 8] sigma_prior;
}
transformed data {
  vector[N] z = logged ? log(y) : y;
  vector[N] log_jacobian = -logged * z;
}
parameters {
  vector<lower=mu_prior[:, 5], upper=mu_prior[:, 6]>[G] mu;
  vector<lower=sigma_prior[:, 5], upper=sigma_prior[:, 6]>[(1 - sigma_known) * G] sigma;
}
transformed parameters {
  vector[G] spread = append_row(sigma, sigma_constant);
}
model {
  vector[G] unit = 1 - mu_tied + mu_tied .* spread;
  vector[G] centre = mu_tied .* mu_prior[:, 2];
  vector[G] in_units = centre + (mu - centre) ./ unit;
  target += priors_lpdf(in_units | mu_prior) - sum(log(unit));
  target += priors_lpdf(sigma | sigma_prior);
  if (!prior_only) {
    target += dot_product(weight, row_log_lik(z, mu[group], spread[group], log_jacobian));
  }
}
generated quantities {
#include sample/outputs.stan
  if (pointwise) log_lik = row_log_lik(z, mu[group], spread[group], log_jacobian);
  if (predictive) y_mean = logged ? exp(mu[group] + square(spread[group]) / 2) : mu[group];
  if (simulate) {
    y_rep = to_vector(normal_rng(mu[group], spread[group]));
    if (logged) y_rep = exp(y_rep);
  }
}
