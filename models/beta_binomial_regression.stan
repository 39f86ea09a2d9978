// Beta-binomial regression, for successes out of trials that vary more than a binomial's.
//   y ~ beta_binomial(trials, p * precision, (1 - p) * precision),  logit(p) = eta
//   eta = offset + X beta + group effects
// Two trials of one row are correlated by 1 / (1 + precision).
functions {
#include regression/functions.stan

  // log choose(y + shape - 1, y). In this form a huge shape loses no digits.
  vector log_multichoose(vector shape, vector y) {
    return -log(y + shape) - lbeta(shape, y + 1);
  }

  // beta_binomial_lpmf(y | trials, inv_logit(eta) * precision, inv_logit(-eta) * precision), for
  // every row at once.
  vector row_log_lik(vector y, vector trials, vector eta, real precision) {
    return log_multichoose(precision * inv_logit(eta), y)
           + log_multichoose(precision * inv_logit(-eta), trials - y)
           - log_multichoose(rep_vector(precision, rows(y)), trials);
  }
}
data {
#include regression/data.stan
  vector[N] offsets;
  array[N] int<lower=0> y;
  array[N] int<lower=0> trials;
  matrix[1, 8] precision_prior;
}
parameters {
  vector<lower=lower_bounds(theta_prior), upper=upper_bounds(theta_prior)>[B] theta;  // see beta
  vector<lower=lower_bounds(precision_prior), upper=upper_bounds(precision_prior)>[1] precision;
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
  target += priors_lpdf(theta | theta_prior) + priors_lpdf(precision | precision_prior);
  if (G > 0) target += priors_lpdf(group_sd | group_sd_prior) + std_normal_lpdf(z);
  if (R > 0) target += priors_lpdf(partial_cor | partial_cor_prior);
  if (!prior_only) {
    vector[N] eta = offsets + X * beta;
    if (G > 0) eta += group_terms(Z, member, effect);
    target += dot_product(weight, row_log_lik(to_vector(y), to_vector(trials), eta, precision[1]));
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
    if (pointwise) log_lik = row_log_lik(to_vector(y), to_vector(trials), eta, precision[1]);
    if (predictive) y_mean = inv_logit(eta);
    if (simulate) {
      vector[N] p = to_vector(beta_rng(precision[1] * y_mean + 1e-300,
                                       precision[1] * inv_logit(-eta) + 1e-300));
      y_rep = to_vector(binomial_rng(trials, p));
    }
  }
}
