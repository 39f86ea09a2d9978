// Regression for successes out of trials, with a logit link (or a probit link: see probit.stan).
//   y ~ binomial(trials, inv_logit(eta)),  eta = offset + X beta + group effects
functions {
#include regression/functions.stan

  // Each row is turned so that it counts its rarer outcome, whose linear predictor is `toward`.
  // The fast forms below then overflow only where the likelihood is already zero in effect.
  vector row_log_lik(vector toward, vector rarer, vector trials, int probit) {
    vector[rows(trials)] result;
    if (probit) result = trials .* log(Phi(-toward));
    else result = -trials .* log(1 + exp(toward));
    if (max(rarer) > 0) {
      if (probit) {
        vector[rows(trials)] mixed = toward .* fmin(rarer, 1);
        result += rarer .* log(Phi(mixed) ./ Phi(-mixed));
      } else {
        result += rarer .* toward;
      }
      result += lchoose(trials, rarer);
    }
    return result;
  }
}
data {
#include rows.stan
#include regression/data.stan
  array[N] int<lower=0> y;
  array[N] int<lower=0> trials;
  int<lower=0, upper=1> probit;
}
transformed data {
  vector[N] total = to_vector(trials);
  vector[N] rarer = fmin(to_vector(y), total - to_vector(y));
  vector[N] side = 1 - 2 * fmin(to_vector(y) - rarer, 1);  // -1 where failures are rarer
}
parameters {
#include regression/parameters.stan
}
transformed parameters {
#include regression/coefficients.stan
}
model {
  target += priors_lpdf(loading | theta_prior);
#include regression/group_priors.stan
  if (!prior_only) {
    vector[N] eta = linear_predictor(offsets, X, beta, Z, member, effect);
    target += dot_product(weight, row_log_lik(side .* eta, rarer, total, probit));
  }
}
generated quantities {
#include regression/outputs.stan
  vector[predictive * N] y_mean;
  if (pointwise || predictive) {
    vector[N] eta = linear_predictor(offsets, X, beta, Z, member, effect);
    if (pointwise) log_lik = row_log_lik(side .* eta, rarer, total, probit);
    if (predictive) y_mean = probit ? Phi(eta) : inv_logit(eta);
    if (simulate) y_rep = to_vector(binomial_rng(trials, y_mean));
  }
}
