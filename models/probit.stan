// Probit regression, for a yes/no outcome or successes out of trials.
//   y ~ binomial(trials, Phi(eta)),  eta = offset + X beta + group effects
functions {
#include regression/functions.stan

  // binomial_lpmf(y | trials, Phi(eta)), for every row at once.
  vector row_log_lik(vector y, vector trials, vector eta) {
    if (min(trials) == 1 && max(trials) == 1) return log(Phi((2 * y - 1) .* eta));
    // fmin keeps log(0) out of a term whose count is zero.
    else return lchoose(trials, y) + y .* log(Phi(fmin(y, 1) .* eta))
                + (trials - y) .* log(Phi(-fmin(trials - y, 1) .* eta));
  }
}
data {
#include regression/data.stan
  vector[N] offsets;
  array[N] int<lower=0> y;
  array[N] int<lower=0> trials;
}
parameters {
  vector<lower=lower_bounds(theta_prior), upper=upper_bounds(theta_prior)>[B] theta;  // see beta
  vector<lower=lower_bounds(group_sd_prior), upper=upper_bounds(group_sd_prior)>[Q] group_sd;
  vector<lower=0, upper=1>[R] partial_cor;
  vector[U] z;  // the group effects, standardised
}
transformed parameters {
  vector[B] beta = basis * theta;  // the coefficients
  if (M > 0) beta = basis * monotonic(theta, steps);
  matrix[Q, Q] L = recentre * covariance_factor(group_sd, partial_cor, pair);
  vector[U] effect = group_effects(z, L, levels, width);
}
model {
  target += priors_lpdf(theta | theta_prior);
  if (G > 0) target += priors_lpdf(group_sd | group_sd_prior) + std_normal_lpdf(z);
  if (R > 0) target += priors_lpdf(partial_cor | partial_cor_prior);
  if (!prior_only) {
    vector[N] eta = offsets + X * beta;
    if (G > 0) eta += group_terms(Z, member, effect);
    target += dot_product(weight, row_log_lik(to_vector(y), to_vector(trials), eta));
  }
}
generated quantities {
  vector[Q] sd = standard_deviations(L);
  vector[R] cor = correlations(L, pair);
  vector[pointwise * N] log_lik;
  vector[predictive * N] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise || predictive) {
    vector[N] eta = offsets + X * beta;
    if (G > 0) eta += group_terms(Z, member, effect);
    if (pointwise) log_lik = row_log_lik(to_vector(y), to_vector(trials), eta);
    if (predictive) y_mean = Phi(eta);
    if (simulate) y_rep = to_vector(binomial_rng(trials, y_mean));
  }
}
