// Linear regression with normal errors.
//   y ~ normal(eta, sigma),  eta = offset + X beta + group effects
functions {
#include regression/functions.stan

  vector row_log_lik(vector eta, vector y, real sigma) {
    return -0.5 / square(sigma) * square(y - eta) - log(sqrt(2 * pi()) * sigma);
  }
}
data {
#include rows.stan
#include regression/data.stan
  vector[N] y;
  matrix[1, 8] sigma_prior;
  vector<lower=0, upper=1>[P] tied;  // 1 where the prior of theta is in units of sigma
}
parameters {
  vector<lower=sigma_prior[:, 5], upper=sigma_prior[:, 6]>[1] sigma;
#include regression/parameters.stan
}
transformed parameters {
#include regression/coefficients.stan
}
model {
  vector[P] unit = 1 - tied + tied * sigma[1];
  vector[P] centre = tied .* theta_prior[:, 2];
  target += priors_lpdf(append_row(sigma, centre + (loading - centre) ./ unit)
                        | append_row(sigma_prior, theta_prior)) - sum(log(unit));
#include regression/group_priors.stan
  if (!prior_only) {
    vector[N] eta = linear_predictor(offsets, X, beta, Z, member, effect);
    target += dot_product(weight, row_log_lik(eta, y, sigma[1]));
  }
}
generated quantities {
#include regression/outputs.stan
  vector[predictive * N] y_mean;
  if (pointwise || predictive) {
    vector[N] eta = linear_predictor(offsets, X, beta, Z, member, effect);
    if (pointwise) log_lik = row_log_lik(eta, y, sigma[1]);
    if (predictive) y_mean = eta;
    if (simulate) y_rep = to_vector(normal_rng(eta, sigma[1]));
  }
}
