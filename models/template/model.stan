// Regression with Student-t errors, which outliers cannot drag about.
//   y ~ student_t(df, offset + X beta, sigma)
// To make it your own: change row_log_lik, the parameters and y_rep, then run `bayeszoo check`.
functions {
#include priors.stan

  // The likelihood is written once, for sampling, LOO and the marginal likelihood.
  // Keep every constant: use _lpdf and _lpmf functions.
  vector row_log_lik(vector y, vector eta, real df, real sigma) {
    vector[rows(y)] result;
    for (n in 1:rows(y)) result[n] = student_t_lpdf(y[n] | df, eta[n], sigma);
    return result;
  }
}
data {
// N, weight, and the flags prior_only, pointwise, predictive and simulate.
#include rows.stan
  // From the formula.
  int<lower=1> P;
  matrix[N, P] X;
  vector[N] offsets;
  vector[N] y;
  // The coefficients are basis * theta, so that default and stated priors both work.
  matrix[P, P] basis;
  matrix[P, 8] theta_prior;
  // One of these for each entry under [priors] in the declaration.
  matrix[1, 8] sigma_prior;
  matrix[1, 8] df_prior;
}
parameters {
  // Columns 5 and 6 of a prior are its bounds.
  vector<lower=theta_prior[:, 5], upper=theta_prior[:, 6]>[P] theta;
  vector<lower=sigma_prior[:, 5], upper=sigma_prior[:, 6]>[1] sigma;
  vector<lower=df_prior[:, 5], upper=df_prior[:, 6]>[1] df;
}
transformed parameters {
  vector[P] beta = basis * theta;
}
model {
  target += priors_lpdf(theta | theta_prior);
  target += priors_lpdf(sigma | sigma_prior) + priors_lpdf(df | df_prior);
  if (!prior_only) {
    target += dot_product(weight, row_log_lik(y, offsets + X * beta, df[1], sigma[1]));
  }
}
generated quantities {
  // Each has size zero until it is asked for.
  vector[pointwise * N] log_lik;
  vector[predictive * N] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise) log_lik = row_log_lik(y, offsets + X * beta, df[1], sigma[1]);
  if (predictive) y_mean = offsets + X * beta;
  if (simulate) y_rep = to_vector(student_t_rng(df[1], y_mean, sigma[1]));
}
