// Ordinal regression, for ordered categories 1..K. With F the inverse of the link,
//   cumulative:  P(y <= k)              = F(cutpoints[k] - eta)
//   adjacent:    P(y = k | k or k + 1)  = F(cutpoints[k] - eta)
//   sequential:  P(y = k | y >= k)      = F(cutpoints[k] - eta)
// where eta = offset + X beta + group effects, and cs() terms add a part for each cutpoint.
// A positive coefficient moves the answers towards the higher categories.
functions {
#include regression/functions.stan
#include regression/links.stan

  // What F is applied to at cutpoint k. Any later columns of eta hold the cs() terms.
  vector gap(matrix eta, vector cutpoints, int k) {
    if (cols(eta) == 1) return cutpoints[k] - eta[:, 1];
    else return cutpoints[k] - eta[:, 1] - eta[:, k + 1];
  }

  // With the logit link and no cs(), this is ordered_logistic_lpmf(y | eta, cutpoints).
  vector cumulative_log_lik(array[] int y, matrix eta, vector cutpoints, int link) {
    vector[rows(eta)] below = append_row(-1e10, cutpoints)[y] - eta[:, 1];
    vector[rows(eta)] above = append_row(cutpoints, 1e10)[y] - eta[:, 1];
    // Where cs() would make two curves cross, the later one stops at the earlier.
    vector[rows(eta)] reached = rep_vector(-1e10, rows(eta));
    for (k in 1:(cols(eta) - 1)) {
      reached = fmax(reached + 1e-9, gap(eta, cutpoints, k));
      below += is_equal(y, k + 1) .* (reached - below);
      above += is_equal(y, k) .* (reached - above);
    }
    return log_between(below, above, link);
  }

  vector adjacent_log_lik(array[] int y, matrix eta, vector cutpoints, int link) {
    vector[rows(eta)] score = rep_vector(0, rows(eta));  // log(P(k + 1) / P(1))
    vector[rows(eta)] own = score;
    vector[rows(eta)] log_total = score;
    for (k in 1:rows(cutpoints)) {
      score -= log_odds_below(gap(eta, cutpoints, k), link);
      own += is_equal(y, k + 1) .* score;
      log_total = log_sum_exp(log_total, score);
    }
    return own - log_total;
  }

  vector sequential_log_lik(array[] int y, matrix eta, vector cutpoints, int link) {
    vector[rows(eta)] total = rep_vector(0, rows(eta));
    for (k in 1:rows(cutpoints)) {
      vector[rows(eta)] at_risk = fmin(fmax(to_vector(y) - k + 1, 0), 1);
      total += at_risk .* log_side(at_risk .* gap(eta, cutpoints, k), is_equal(y, k), link);
    }
    return total;
  }

  vector row_log_lik(array[] int y, matrix eta, vector cutpoints, int kind, int link) {
    if (kind == 1) return cumulative_log_lik(y, eta, cutpoints, link);
    else if (kind == 2) return adjacent_log_lik(y, eta, cutpoints, link);
    else return sequential_log_lik(y, eta, cutpoints, link);
  }
}
data {
#include regression/data.stan
  matrix[N, D] offsets;
  int<lower=2> K;
  array[N] int<lower=1, upper=K> y;
  int<lower=1, upper=3> kind;  // cumulative, adjacent or sequential
  int<lower=1, upper=3> link;  // logit, probit or cloglog
  // The default prior holds at the mean of X. Under a stated prior, `anchor` is zero.
  matrix[K - 1, 8] cutpoints_prior;
  matrix[K - 1, B] anchor;
}
parameters {
  vector<lower=lower_bounds(theta_prior), upper=upper_bounds(theta_prior)>[B] theta;  // see beta
  // The cutpoints at the anchor. Only the cumulative form needs them in order.
  ordered[(kind == 1) * (K - 1)] ordered_cutpoints;
  vector[(kind > 1) * (K - 1)] free_cutpoints;
  vector<lower=lower_bounds(group_sd_prior), upper=upper_bounds(group_sd_prior)>[Q] group_sd;
  vector<lower=0, upper=1>[R] partial_cor;
  vector[U] z;  // the group effects, standardised
}
transformed parameters {
  vector[B] beta = basis * theta;  // the coefficients
  if (M > 0) beta = basis * monotonic(theta, steps);
  vector[K - 1] cutpoints = append_row(ordered_cutpoints, free_cutpoints);
  if (B > 0) cutpoints += anchor * beta;
  matrix[Q, Q] L = recentre * covariance_factor(group_sd, partial_cor, pair);
  vector[U] effect = group_effects(z, L, levels, width);
}
model {
  target += priors_lpdf(theta | theta_prior);
  // Independent draws fall in order with probability 1 / (K - 1)!.
  if (kind == 1) target += priors_lpdf(ordered_cutpoints | cutpoints_prior) + lgamma(K);
  else target += priors_lpdf(free_cutpoints | cutpoints_prior);
  if (G > 0) target += priors_lpdf(group_sd | group_sd_prior) + std_normal_lpdf(z);
  if (R > 0) target += priors_lpdf(partial_cor | partial_cor_prior);
  if (!prior_only) {
    matrix[N, D] eta = offsets + fixed_terms_by_predictor(X, beta, span);
    if (G > 0) eta += group_terms_by_predictor(Z, member, effect, owner, D);
    target += dot_product(weight, row_log_lik(y, eta, cutpoints, kind, link));
  }
}
generated quantities {
  vector[Q] sd = standard_deviations(L);
  vector[R] cor = correlations(L, pair);
  vector[pointwise * N] log_lik;
  matrix[predictive * N, K] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise || predictive) {
    matrix[N, D] eta = offsets + fixed_terms_by_predictor(X, beta, span);
    if (G > 0) eta += group_terms_by_predictor(Z, member, effect, owner, D);
    if (pointwise) log_lik = row_log_lik(y, eta, cutpoints, kind, link);
    if (predictive) {
      for (k in 1:K) y_mean[:, k] = exp(row_log_lik(rep_array(k, N), eta, cutpoints, kind, link));
    }
    if (simulate) for (n in 1:N) y_rep[n] = categorical_rng(y_mean[n]' / sum(y_mean[n]));
  }
}
